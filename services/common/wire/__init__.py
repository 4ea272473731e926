"""What travels between the services, and how it becomes bytes."""

from .codec import FORMAT, NewerFormatError, decode, encode
from .meaning import Meaning
from .messages import Directions, Partition, Progress, Report, reports_of
from .pieces import Assembler, Piece, pieces_of

__all__ = [
    "FORMAT",
    "Assembler",
    "Directions",
    "Meaning",
    "NewerFormatError",
    "Partition",
    "Piece",
    "Progress",
    "Report",
    "decode",
    "encode",
    "pieces_of",
    "reports_of",
]
