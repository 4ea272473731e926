"""The one place that says how kernels are compiled."""

import inspect
import logging
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, UserProvidedCacheLocator
from numba.core.runtime import rtsys

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise, but infinity must keep its meaning: it marks empty lanes.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_COMPILING = "d3cas is compiling the kernels for this job. It takes up to a minute, and only the first time."
_NOT_KEPT = (
    "d3cas cannot keep its kernels, so each start compiles them: set NUMBA_CACHE_DIR to a writable folder."
)


class _NamedFolder(UserProvidedCacheLocator):  # type: ignore[misc]
    """NUMBA_CACHE_DIR. Numba would pass over one that it cannot write, as in a read-only container."""

    def ensure_cache_path(self) -> None:
        with suppress(OSError):
            super().ensure_cache_path()


class _Files(CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_NamedFolder, *CompileResultCacheImpl._locator_classes)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba watches only a kernel's own file, but kernels inline those of their folder, and of `bag`."""

    _impl_class = _Files

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own would first import all that it can compile, which is a fifth of a short job's time."""
        rtsys.initialize(context)
        with suppress(OSError):
            if (compiled := self._load_overload(signature, context)) is not None:
                return compiled
        _say_once(_COMPILING)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:  # the kernel still runs
            _say_once(_NOT_KEPT)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        folders = Path(__file__).with_name("bag"), Path(inspect.getfile(self._py_func)).parent
        return *super()._index_key(signature, codegen), *map(_checksum, folders)


@cache
def _say_once(text: str) -> None:
    log.warning(text)  # the lowest level that Python shows in a program that has not set up logging


@cache
def _checksum(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def kernel(function: Function) -> Function:
    """Compile on first use and keep the machine code on disk."""
    return _compile(function)


def hot_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so runs without reference counting."""
    return _compile(function, _nrt=False)


def step(function: Function) -> Function:
    """A small part of a hot kernel, inlined where it is called."""
    return cast(
        Function,
        numba.njit(_nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(
            function
        ),
    )


def _compile(function: Function, **options: bool) -> Function:
    compiled = numba.njit(no_cfunc_wrapper=True, **options, **_OPTIONS)(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:  # there is no folder to keep it in
        _say_once(_NOT_KEPT)
    return cast(Function, compiled)
