"""Messages to arrays. docs/reference/messages.md describes the formats."""

from ..layout import Layout
from .batch import Batch, Rejection
from .decoder import Decoder, encode_rejected
from .encoding import encode_packed
from .packed import portions

__all__ = ["Batch", "Decoder", "Layout", "Rejection", "encode_packed", "encode_rejected", "portions"]
