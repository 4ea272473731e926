"""The copy of the model on the compacted checkpoints topic, where each part has a key.

Every commit writes a head there, in the transaction that publishes it and before Redis sees it. So the head
knows of every version, id and event that anyone has seen. Some commits also write a checkpoint: the parts of
the model that have changed since the last one.
"""

import time
from collections.abc import Callable, Iterable, Iterator

import msgspec
from confluent_kafka import Message
from msgspec.structs import replace

from d3cas.errors import StateError

from ..common import kafka, wire
from ..common.groups import fingerprints
from ..common.settings import ConsumerSettings
from ..common.state.entry import Entry
from ..common.state.status import Status
from ..common.state.store import Changes, Parts, Readable, erasure_of, key_of, part_and_group
from ..common.topic_reading import newest, read_from
from .ledger import KEPT_PARTS, Ledger, bundle_key, is_kept
from .reports import Bookmark
from .transactions import Outlet, reaching

MAX_HISTORY_BYTES = 128 << 20  # of a model whose older states are kept
_HEAD, _HISTORY_KEY = "head", "history:"
_SHORTEST_SECONDS, _LONGEST_SECONDS = 5, 300
_BYTES_A_SECOND = 200_000
_MOST_GROUPS = 500  # that wait for a checkpoint, so that none holds up a round for long
_KEYS_AT_ONCE, _BYTES_AT_ONCE = 256, 64 << 20
_HISTORY = {"hour": (3600, 24), "day": (86_400, 8)}  # a period in seconds, and how many are kept


class Stored(msgspec.Struct, frozen=True):
    serial: int  # of the commit
    at: float


class Head(msgspec.Struct, frozen=True):
    status: Status = Status()
    bookmark: Bookmark = Bookmark()
    checkpoint: Stored | None = None  # the last
    messages: int = 0  # of this commit, which lie just before the head
    pieces: dict[str, int] = {}  # of the parts that take more than one message
    history: dict[str, Stored] = {}  # older states, for `d3cas restore`
    left_out: tuple[tuple[float, float], ...] = ()  # the spans that restores have left out
    from_start: bool = True  # the model holds all the input: there was no reset or import
    ahead: frozenset[int] = frozenset()  # fingerprints of the groups with snapshots since the checkpoint

    def ahead_among(self, names: Iterable[str]) -> set[str]:
        pairs = zip(names := list(names), fingerprints(names).tolist(), strict=True)
        return {name for name, fingerprint in pairs if fingerprint in self.ahead}


class Checkpoints:
    def __init__(self, settings: ConsumerSettings) -> None:
        self._settings, self._topic = settings, settings.topic("checkpoints")
        self._consumer = kafka.make_consumer(settings, settings.worker_group, {"enable.partition.eof": True})
        self.head, self._head_offset = Head(), 0

    def load(self) -> Head:
        with reaching(self._settings):
            message = newest(self._consumer, self._topic, lambda one: one.key() == _HEAD.encode())
            self._consumer.unassign()
        self.head = Head()
        if message is not None:
            self._take_head(message)
        return self.head

    def lacking_in(self, store: Readable, put: Callable[[Changes], object] | None = None) -> Changes:
        """What brings a store up to the head. If that is much, most of it goes to `put` on the way."""
        status = store.status()
        if (behind := self.head.status.serial - status.serial) <= 0:
            return {}
        newer: Changes = {}
        size, start = 0, self._head_offset - self.head.messages if behind == 1 else 0
        has_ledger = self.head.checkpoint is not None and self.head.checkpoint.serial > status.serial
        # Its last commits may be ones that an earlier rebuild went on without, and fit no later ledger.
        after = -1 if has_ledger and behind > 1 else status.serial
        for key, data in self._read(start, lambda key, serial: serial > after and is_kept(key)):
            newer[key] = data
            if put and (size := size + len(data or b"")) > _BYTES_AT_ONCE:
                large = [key for key in newer if part_and_group(key)[0] not in ("ledger", "brief")]
                put({key: newer.pop(key) for key in large})
                size = 0
        if has_ledger and "ledger" not in newer:
            raise self._incomplete()
        return newer | _regrouping(store, newer) | {"status": wire.encode(self.head.status)}

    def older_state(self, slot: str) -> dict[str, bytes]:
        """One of the head's `history`."""
        wanted = (_HISTORY_KEY + slot, self.head.history[slot].serial)
        for _, data in list(self._read(0, lambda *found: found == wanted)):
            return wire.decode(data, dict[str, bytes], f"the checkpoint {slot} in {self._topic}")
        raise self._incomplete()

    def is_due(self, ledger: Ledger) -> bool:
        """Whether to write a checkpoint. The more has changed, the less often."""
        if (last := self.head.checkpoint) is None:
            return True
        sizes = [entry.size for entry in ledger.entries if entry.changed > last.serial]
        pause = min(max(2 * sum(sizes) / _BYTES_A_SECOND, _SHORTEST_SECONDS), _LONGEST_SECONDS)
        is_old = last.serial < self.head.status.serial and abs(time.time() - last.at) >= pause
        return is_old or max(len(sizes), len(self.head.ahead)) >= _MOST_GROUPS

    def write(
        self, outlet: Outlet, changes: Changes, model: Readable, bookmark: Bookmark, *, whole: bool
    ) -> None:
        """Add a commit to the outlet's open transaction. `model` is the store with those changes."""
        status, head = model.status(), self.head
        shown = (group for part, group in map(part_and_group, changes) if part == "snapshot")
        ahead, pieces = head.ahead.union(fingerprints(shown).tolist()), dict(head.pieces)
        self.head = replace(head, status=status, bookmark=bookmark, messages=0, pieces=pieces, ahead=ahead)
        # Ids change only with events, so a snapshot that has any is kept at once.
        told = [group for part, group in map(part_and_group, changes) if part == "events"]
        keys = [key_of(part, group) for group in told for part in KEPT_PARTS if part != "state"]
        deleted = [key for key, data in changes.items() if data is None and is_kept(key)]
        # No later commit could tell what this one deletes.
        if (whole or deleted) and (ledger := model.decode("ledger", Ledger)):
            keys += ["events", *ledger.keys(after=head.checkpoint.serial if head.checkpoint else -1)]
            self.head = replace(self.head, checkpoint=Stored(status.serial, time.time()), ahead=frozenset())
            if not bookmark.open_flushes:  # with half of a flush, a model stands at no offset of the input
                self._keep_history(outlet, ledger, model)
        keys = list(dict.fromkeys(keys))
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            for key, data in model.fetch(keys[start : start + _KEYS_AT_ONCE]).held.items():
                if data is not None:
                    self._send(outlet, key, data)
        for key in deleted:
            self._send(outlet, key, None)
        outlet.send(self._topic, _HEAD, wire.encode(self.head))

    def close(self) -> None:
        self._consumer.close()

    def _keep_history(self, outlet: Outlet, ledger: Ledger, model: Readable) -> None:
        now, history = time.time(), self.head.history
        periods = {f"{name}-{int(now // span) % count}": span for name, (span, count) in _HISTORY.items()}
        due = [
            slot
            for slot, span in periods.items()
            if slot not in history or history[slot].at // span != now // span
        ]
        if due and sum(entry.size for entry in ledger.entries) + ledger.inbox_size <= MAX_HISTORY_BYTES:
            parts = model.fetch(ledger.keys(parts=("state",))).held
            state = wire.encode({key: data for key, data in parts.items() if data is not None})
            for slot in due:
                self._send(outlet, _HISTORY_KEY + slot, state)
            stored = Stored(self.head.status.serial, now)
            self.head = replace(self.head, history=history | dict.fromkeys(due, stored))

    def _send(self, outlet: Outlet, key: str, data: bytes | None) -> None:
        serial = self.head.status.serial
        pieces = [] if data is None else wire.pieces_of(data, serial, kafka.MAX_MESSAGE_BYTES, key)
        count = max(len(pieces), self.head.pieces.pop(key, 1))
        if len(pieces) > 1:
            self.head.pieces[key] = len(pieces)
        for number in range(count):  # those past the last piece are tombstones
            piece = pieces[number] if number < len(pieces) else None
            outlet.send(self._topic, f"{number}/{key}", piece, headers={"serial": str(serial)})
        self.head = replace(self.head, messages=self.head.messages + count)

    def _read(self, start: int, is_wanted: Callable[[str, int], bool]) -> Iterator[tuple[str, bytes | None]]:
        """The parts from an offset on, by key and serial. Compaction may have cut those that come again."""
        assembler, unfinished = wire.Assembler(), set()
        with reaching(self._settings):
            for message in read_from(self._consumer, self._topic, max(start, 0)):
                number, _, key = (message.key() or b"").decode(errors="replace").partition("/")
                if number == _HEAD:  # a running master may have gone on
                    self._take_head(message)
                elif not is_wanted(key, _serial_of(message)):
                    continue
                elif message.value() is not None:
                    piece = wire.decode(message.value(), wire.Piece, self._where(message))
                    unfinished.add(key)
                    if (data := assembler.add(piece)) is not None:
                        unfinished.remove(key)
                        yield key, data
                elif number == "0":
                    unfinished.discard(key)
                    yield key, None
            self._consumer.unassign()
        if unfinished:
            raise self._incomplete()

    def _take_head(self, message: Message) -> None:
        self.head = wire.decode(message.value(), Head, self._where(message))
        self._head_offset = message.offset() or 0

    def _where(self, message: Message) -> str:
        return f"the checkpoint at offset {message.offset()} of {self._topic}"

    def _incomplete(self) -> StateError:
        return StateError(
            f"the checkpoint in {self._topic} is incomplete: the topic needs cleanup.policy=compact"
        )


def _regrouping(store: Readable, newer: Changes) -> Changes:
    """The list of groups as the newer parts tell it, and the erasure of groups and bundles that are gone."""
    model, before = Parts(newer, "the checkpoint"), store.groups()
    ledger = model.decode("ledger", Ledger)
    entries = {entry.name: entry for entry in (ledger.entries if ledger else before)}
    for part, group in map(part_and_group, newer):
        if part == "brief" and (brief := model.of(group).brief()):
            entries.setdefault(group, Entry(group)).show(brief)
    changes: Changes = {"groups": wire.encode(list(entries.values()))}
    for entry in before:
        if entry.name not in entries:
            changes |= erasure_of(entry.name, store)
    if ledger and (older := store.decode("ledger", Ledger)):
        changes |= dict.fromkeys(map(bundle_key, set(older.bundles).difference(ledger.bundles)))
    return changes


def _serial_of(message: Message) -> int:
    serial = dict(message.headers() or ()).get("serial")
    return int(serial) if isinstance(serial, bytes) and serial.isdigit() else -1
