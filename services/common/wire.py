"""What workers and the master say to each other: reports one way, directions the other."""

import secrets
import zlib
from typing import NamedTuple, Self, TypeVar

import msgspec
from msgspec.structs import replace

from d3cas.bursts.counting import KeyCounts
from d3cas.errors import StateError
from d3cas.model import Model
from d3cas.packing import pack, unpack
from d3cas.results import Event
from d3cas.summary import Guide, Summary
from d3cas.text.model import TextModel

from .records import Records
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

    @classmethod
    def of(cls, settings: ModelSettings) -> Self:
        layout = settings.layout()
        return cls(layout.fields, layout.dimensions, layout.metric, settings.scale, layout.time, layout.text)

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
        return ", ".join(f"--{name} {_as_typed(a)} (here: {_as_typed(b)})" for name, a, b in pairs if a != b)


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
    # The sections; each kind of summary has its own.
    micro_clusters: Summary | None = None
    records: Records | None = None
    keys: KeyCounts | None = None
    anomalies: tuple[Event, ...] = ()  # in a flush's last report
    names: dict[int, str | None] = {}  # for clusters, from the API; None takes one away
    flush: int = 0  # the same in all the reports of one flush
    more: bool = False  # another of them follows
    worker: int = 0  # in a flush's last report: a number that its worker drew at random

    @property
    def accepted(self) -> int:
        return 0 if self.micro_clusters is None else self.micro_clusters.points


class Directions(msgspec.Struct, frozen=True):
    """A message on the guide topic; only the newest matters."""

    meaning: Meaning
    guide: Guide
    clock: float  # -inf until every partition has been heard from
    # For workers whose group has lost its offsets: how far the input was read before that report.
    next_report: int = 0
    progress: tuple[Progress, ...] = ()
    flush_seconds: float = 0.0  # the least between a worker's flushes, so that the master keeps up


class Piece(msgspec.Struct, frozen=True):
    """One of `count` slices, from 0, of something too large for a message: regions, or a checkpoint."""

    version: int
    number: int
    count: int
    data: bytes


def reports_of(
    last: Report, summary: Summary, records: Records, max_bytes: int, keys: KeyCounts | None = None
) -> list[Report]:
    """One flush as messages. `last` has the progress, so the clock cannot pass rows that are yet to merge."""
    last = replace(last, flush=secrets.randbits(63))
    blank = Report(last.meaning, assigning=last.assigning, flush=last.flush, more=True)
    room = max_bytes - len(encode(blank))
    parts = summary.split(room) if summary.points else []
    return [
        *(replace(blank, records=part) for part in records.split(room)),
        *(replace(blank, micro_clusters=part) for part in parts),
        *(replace(blank, keys=part) for part in (keys.split(room) if keys else ())),
        last,
    ]


def pieces_of(data: bytes, version: int, max_bytes: int) -> list[bytes]:
    size = max_bytes - 100
    starts = range(0, len(data), size)
    return [encode(Piece(version, n, len(starts), data[at : at + size])) for n, at in enumerate(starts)]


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
