"""The copy of the store on the compacted checkpoints topic.

Every commit writes a head there, in the transaction that publishes it and before Redis sees it. So the head
knows of every version, id and event that anyone has seen, and it points only to parts that are whole.
"""

import time
from collections.abc import Mapping
from itertools import islice

import msgspec
from confluent_kafka import KafkaError, Message
from msgspec.structs import replace

from d3cas.errors import StateError

from ..common import kafka, wire
from ..common.settings import GroupSettings
from ..common.store import Part, Status
from ..common.topic_reading import newest, read_from
from .reports import Bookmark
from .transactions import KafkaUnavailableError, Outlet, reaching

_HEAD = "head"
_SHORTEST_SECONDS, _LONGEST_SECONDS = 5, 300
_BYTES_A_SECOND = 200_000
_HISTORY = {"hour": (3600, 24), "day": (86_400, 8)}  # a period in seconds, and how many are kept


class Stored(msgspec.Struct, frozen=True):
    """Where the pieces of one part lie."""

    serial: int
    at: float
    offset: int
    pieces: int
    size: int


class Head(msgspec.Struct, frozen=True):
    status: Status = Status()
    bookmark: Bookmark = Bookmark()
    parts: dict[Part, Stored] = {}
    history: dict[str, Stored] = {}  # older states, for `d3cas restore`
    left_out: tuple[tuple[float, float], ...] = ()  # the spans that restores have left out
    from_start: bool = True  # the model holds all the input: there was no reset or import


class Checkpoints:
    def __init__(self, settings: GroupSettings) -> None:
        self._settings, self._topic = settings, settings.topic("checkpoints")
        self._consumer = kafka.make_consumer(settings, settings.worker_group, {"enable.partition.eof": True})
        self.head = Head()

    def load(self) -> Head:
        with reaching(self._settings):
            message = newest(self._consumer, self._topic, lambda one: one.key() == _HEAD.encode())
            self._consumer.unassign()
        where = f"the checkpoint in {self._topic}"
        self.head = Head() if message is None else wire.decode(message.value(), Head, where)
        return self.head

    def read(self, stored: Stored) -> bytes:
        with reaching(self._settings):
            messages = list(islice(read_from(self._consumer, self._topic, stored.offset), stored.pieces))
            self._consumer.unassign()
        where = f"the checkpoint at offset {stored.offset} of {self._topic}"
        pieces = [wire.decode(message.value(), wire.Piece, where) for message in messages]
        found = [(piece.version, piece.number, piece.count) for piece in pieces]
        if found != [(stored.serial, number, stored.pieces) for number in range(stored.pieces)]:
            raise StateError(f"{where} is incomplete: the topic needs cleanup.policy=compact")
        return b"".join(piece.data for piece in pieces)

    def newer_than(self, status: Status) -> dict[Part, bytes]:
        """What a store with this status lacks; nothing if it is up to date."""
        if status.serial >= self.head.status.serial:
            return {}
        newer = {part: self.read(one) for part, one in self.head.parts.items() if one.serial > status.serial}
        return newer | {"status": wire.encode(self.head.status)}

    @property
    def due(self) -> bool:
        """Whether to checkpoint the whole model. The larger it is, the less often."""
        if (state := self.head.parts.get("state")) is None:
            return True
        size = sum(part.size for part in self.head.parts.values())
        pause = min(max(size / _BYTES_A_SECOND, _SHORTEST_SECONDS), _LONGEST_SECONDS)
        return state.serial < self.head.status.serial and abs(time.time() - state.at) >= pause

    def write(self, outlet: Outlet, parts: Mapping[Part, bytes], bookmark: Bookmark, *, whole: bool) -> None:
        """Add a commit to the outlet's open transaction."""
        status = wire.decode(parts["status"], Status)
        # Ids change only with events, so a snapshot that has any is kept at once.
        wanted: list[Part] = ["snapshot", "events"] if whole or "events" in parts else []
        if whole:
            wanted.append("state")
        stored = {part: self._send(outlet, part, parts[part], status.serial) for part in wanted}
        # A model that holds half of a flush stands at no offset of the input.
        slots = self._slots_due() if whole and not bookmark.open_flushes else []
        kept = {slot: self._send(outlet, slot, parts["state"], status.serial) for slot in slots}
        head = replace(self.head, status=status, bookmark=bookmark)
        self.head = replace(head, parts=head.parts | stored, history=head.history | kept)
        outlet.send(self._topic, _HEAD, wire.encode(self.head))

    def close(self) -> None:
        self._consumer.close()

    def _slots_due(self) -> list[str]:
        now, due = time.time(), []
        for name, (period, count) in _HISTORY.items():
            slot = f"{name}-{int(now // period) % count}"
            if slot not in self.head.history or self.head.history[slot].at // period != now // period:
                due.append(slot)
        return due

    def _send(self, outlet: Outlet, name: str, data: bytes, serial: int) -> Stored:
        offsets, refusals = [], []

        def delivered(error: KafkaError | None, message: Message) -> None:
            if error is None:
                offsets.append(message.offset() or 0)
            else:
                refusals.append(error.str())

        pieces = wire.pieces_of(data, serial, kafka.MAX_MESSAGE_BYTES)
        for number, piece in enumerate(pieces):
            outlet.send(self._topic, f"{name}/{number}", piece, on_delivery=delivered)
        outlet.flush()
        if refusals:
            raise KafkaUnavailableError(f"Kafka refused a checkpoint for {self._topic}: {refusals[0]}")
        return Stored(serial, time.time(), min(offsets), len(pieces), len(data))
