"""The one place that says how kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise, but infinity must keep its meaning: it marks empty lanes.
_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}


def kernel(function: Function) -> Function:
    """Compile on first use and keep the machine code on disk."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def hot_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so runs without reference counting."""
    return cast(Function, numba.njit(_nrt=False, **_OPTIONS)(function))


def step(function: Function) -> Function:
    """A small part of a hot kernel, inlined where it is called."""
    return cast(Function, numba.njit(_nrt=False, forceinline=True, **_OPTIONS)(function))
