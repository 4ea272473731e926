"""Names for the array types that the library passes around."""

import math
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Hashes: TypeAlias = NDArray[np.uint32]
Mask: TypeAlias = NDArray[np.bool_]
Points: TypeAlias = NDArray[np.float64] | NDArray[np.float32]
Array = TypeVar("Array", bound=NDArray[Any])

_CACHE_LINE = 64


def read_only(array: Array) -> Array:
    """A contiguous view that gives a kernel one signature, whatever the caller holds."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view  # type: ignore[return-value]


def aligned_zeros(shape: tuple[int, ...]) -> Singles:
    """They start on a cache line, so that no sixteen of them lie across two."""
    memory = np.zeros(math.prod(shape) + _CACHE_LINE, np.float32)
    start = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[start : start + math.prod(shape)].reshape(shape)
