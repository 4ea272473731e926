"""What workers and the master say to each other: reports one way, directions the other."""

import secrets
import zlib
from typing import NamedTuple, Self, TypeVar

import msgspec
from msgspec.structs import replace

from d3cas.arrays import Ints
from d3cas.errors import StateError
from d3cas.model import Model
from d3cas.packing import pack, unpack
from d3cas.results import Event
from d3cas.summary import Guide
from d3cas.text.model import TextModel

from .bundle import Bundle
from .groups import UNGROUPED
from .settings import ModelSettings

FORMAT = 1

T = TypeVar("T")


class NewerFormatError(StateError):
    """The data is sound, but a later d3cas wrote it."""


class Partition(NamedTuple):
    topic: str
    number: int


class Meaning(msgspec.Struct, frozen=True):
    """The settings without which a summary's numbers mean something else."""

    fields: tuple[str, ...] | None
    dimensions: int
    metric: str
    scale: str
    time: str | None
    text: str | None = None
    group_by: str | None = None

    @classmethod
    def of(cls, settings: ModelSettings) -> Self:
        layout = settings.layout()
        features = (layout.fields, layout.dimensions, layout.metric, settings.scale)
        return cls(*features, layout.time, layout.text, layout.group_by)

    @property
    def model_class(self) -> type[Model]:
        return TextModel if self.text else Model

    @property
    def axes(self) -> tuple[str, ...] | None:
        """A name for each dimension; those of a vector have none."""
        return self.fields if len(self.fields or ()) == self.dimensions else None

    def differences(self, ours: "Meaning") -> str:
        """Such as `--fields x,y (here: a,b)`; empty if there are none."""
        pairs = ((name, getattr(self, name), getattr(ours, name)) for name in self.__struct_fields__)
        return ", ".join(
            f"--{name.replace('_', '-')} {_as_typed(a)} (here: {_as_typed(b)})"
            for name, a, b in pairs
            if a != b
        )


class Progress(msgspec.Struct, frozen=True):
    """How far a worker has read one partition."""

    partition: Partition
    offset: int  # the next to read
    time: float  # -inf until it has given a time that can be believed
    quiet: bool = False  # read to its end, with no usable point since the last report
    stamps: tuple[float, ...] = ()  # the last few new times, so that a clock's witnesses outlive a worker
    topic_id: str = ""  # Kafka's, which tells the topic from a later one of its name


class Report(msgspec.Struct, frozen=True):
    """A message on the micro-clusters topic. Each can be merged by itself."""

    meaning: Meaning
    rejected: int = 0
    progress: tuple[Progress, ...] = ()
    assigning: bool = False  # the worker needs the master's snapshots
    skipped: int = 0  # input offsets that Kafka dropped before they were read
    bundle: Bundle = msgspec.field(default_factory=Bundle)
    anomalies: tuple[Event, ...] = ()  # in a flush's last report
    names: dict[int, str | None] = {}  # for clusters, from the API; None takes one away
    hurry: bool = False  # from the API: somebody is reading a group whose points wait
    group: str = UNGROUPED  # of those clusters, or that one
    flush: int = 0  # the same in all the reports of one flush
    more: bool = False  # another of them follows
    worker: int = 0  # in a flush's last report: a number that its worker drew at random


class Directions(msgspec.Struct, frozen=True):
    """A message on the guide topic; only the newest matters."""

    meaning: Meaning
    guide: Guide  # of the busiest group, whose pace is the stream's
    clock: float  # -inf until every partition has been heard from
    # For workers whose group has lost its offsets: how far the input was read before that report.
    next_report: int = 0
    progress: tuple[Progress, ...] = ()
    flush_seconds: float = 0.0  # the least between a worker's flushes, so that the master keeps up
    guides: dict[str, Guide] = {}  # of the busiest groups; workers find their own scale for the others
    closed_to_all_but: Ints | None = None  # while no new group is admitted: the others' fingerprints


class Piece(msgspec.Struct, frozen=True):
    """One of `count` slices, from 0, of something too large for a message: regions, or a checkpoint."""

    version: int
    number: int
    count: int
    data: bytes
    name: str = ""  # of the group whose regions they are, or of the part that is checkpointed


def reports_of(last: Report, bundle: Bundle, max_bytes: int) -> list[Report]:
    """One flush as messages. `last` has the progress, so the clock cannot pass rows that are yet to merge."""
    last = replace(last, flush=secrets.randbits(63))
    blank = Report(last.meaning, assigning=last.assigning, flush=last.flush, more=True)
    return [*(replace(blank, bundle=part) for part in bundle.split(max_bytes - len(encode(blank)))), last]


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


def encode(message: object) -> bytes:
    """A message or a saved state, behind its format's number and a checksum."""
    body = pack(message)
    return b"d3c" + bytes([FORMAT]) + _checksum(body) + body


def decode(data: bytes | None, kind: type[T], what: str = "the data") -> T:
    if not data or len(data) < 4 or not data.startswith(b"d3c"):
        raise StateError(f"{what} is damaged, or was not written by d3cas")
    if data[3] > FORMAT:
        raise NewerFormatError(f"{what} is in format {data[3]} and this d3cas reads {FORMAT}: upgrade it")
    body = memoryview(data)[8:]
    if data[3] != FORMAT or data[4:8] != _checksum(body):
        raise StateError(f"{what} is damaged: its checksum does not match")
    try:
        return unpack(body, kind)
    except StateError as error:
        raise StateError(f"{what} is damaged: {error}") from error


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(4, "big")


def _as_typed(value: object) -> str:
    return ",".join(value) if isinstance(value, tuple) else str(value or "unset")
