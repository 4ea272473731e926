"""Loading a command's libraries."""

import gc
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
