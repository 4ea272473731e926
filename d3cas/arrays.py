"""Names for the array types that the library passes around."""

import math
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Shorts: TypeAlias = NDArray[np.int16]
Hashes: TypeAlias = NDArray[np.uint32]
Mask: TypeAlias = NDArray[np.bool_]
Points: TypeAlias = NDArray[np.float64] | NDArray[np.float32]
Array = TypeVar("Array", bound=NDArray[Any])

_CACHE_LINE = 64
_WORTH_ALIGNING = 2_048


def read_only(array: Array) -> Array:
    """A contiguous view that gives a kernel one signature, whatever the caller holds."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view  # type: ignore[return-value]


def aligned_zeros(shape: tuple[int, ...]) -> Singles:
    """They start on a cache line, so that no sixteen of them lie across two. Few are not worth the time."""
    if math.prod(shape) < _WORTH_ALIGNING:
        return np.zeros(shape, np.float32)
    memory = np.zeros(math.prod(shape) + _CACHE_LINE, np.float32)
    start = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[start : start + math.prod(shape)].reshape(shape)
