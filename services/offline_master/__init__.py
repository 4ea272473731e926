"""The offline master: merges summaries, clusters them and commits the result."""

from .core import Master
from .service import run

__all__ = ["Master", "run"]
