"""What workers and the master say to each other: reports one way, directions the other."""

import secrets
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from d3cas.arrays import Hashes
from d3cas.results import Event
from d3cas.summary import Guide

from ..groups import UNGROUPED
from .bundle import Bundle
from .codec import encode
from .meaning import Meaning


class Partition(NamedTuple):
    topic: str
    number: int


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
    closed_to_all_but: Hashes | None = None  # while no new group is admitted: the others' fingerprints


def reports_of(last: Report, bundle: Bundle, max_bytes: int) -> list[Report]:
    """One flush as messages. `last` has the progress, so the clock cannot pass rows that are yet to merge."""
    last = replace(last, flush=secrets.randbits(63))
    blank = Report(last.meaning, assigning=last.assigning, flush=last.flush, more=True)
    return [*(replace(blank, bundle=part) for part in bundle.split(max_bytes - len(encode(blank)))), last]
