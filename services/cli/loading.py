"""Loading a command's libraries."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """Keep the cycle collector off what is imported. It lives to the end, and walking it slows the start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class _NoPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("d3cas commands do not use pandas", name=name)


def keep_pandas_out() -> None:
    """Where it is installed, PyArrow and scikit-learn import it, which is a fifth of a short job's time."""
    sys.meta_path.insert(0, _NoPandas)
