"""The online worker: decodes points and publishes their summaries."""

from .service import run

__all__ = ["run"]
