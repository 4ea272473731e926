"""Live clusters and noise of a data stream, with nothing to tune."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .bursts.detector import BurstDetector
    from .errors import D3CASError, InputError, StateError
    from .estimator import D3CAS
    from .snapshot import Snapshot
    from .spherical.estimator import SphericalKMeans
    from .text.duplicates import find_duplicates
    from .text.estimator import TextClusterer

__all__ = [
    "D3CAS",
    "BurstDetector",
    "D3CASError",
    "InputError",
    "Snapshot",
    "SphericalKMeans",
    "StateError",
    "TextClusterer",
    "find_duplicates",
]

# Loaded on first use: the services need no scikit-learn, and the command's help needs no Numba.
_HOMES = {
    "BurstDetector": "bursts.detector",
    "D3CAS": "estimator",
    "D3CASError": "errors",
    "InputError": "errors",
    "Snapshot": "snapshot",
    "SphericalKMeans": "spherical.estimator",
    "StateError": "errors",
    "TextClusterer": "text.estimator",
    "find_duplicates": "text.duplicates",
}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
