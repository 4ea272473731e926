"""Cutting up what is too large for one Kafka message, and putting it together again."""

import msgspec

from .codec import encode


class Piece(msgspec.Struct, frozen=True):
    """One of `count` slices, from 0, of something too large for a message: regions, or a checkpoint."""

    version: int
    number: int
    count: int
    data: bytes
    name: str = ""  # of the group whose regions they are, or of the part that is checkpointed


def pieces_of(data: bytes, version: int, max_bytes: int, name: str = "") -> list[bytes]:
    size = max_bytes - 100 - len(name.encode())
    starts = range(0, len(data), size)
    return [encode(Piece(version, n, len(starts), data[at : at + size], name)) for n, at in enumerate(starts)]


class Assembler:
    """Puts pieces together again. Those of one whole follow each other."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []  # of the whole that is under way

    def add(self, piece: Piece) -> bytes | None:
        """The whole, if this piece completes it."""
        pieces = self.pieces if piece.number else []
        alike = all((one.version, one.name) == (piece.version, piece.name) for one in pieces[:1])
        self.pieces = [*pieces, piece] if alike and piece.number == len(pieces) else []
        if len(self.pieces) != piece.count:
            return None
        pieces, self.pieces = self.pieces, []
        return b"".join(one.data for one in pieces)
