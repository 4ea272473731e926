"""Rows that wait for their group's turn. They stay in bundles, however many groups there are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from d3cas.arrays import Floats, Ints, Mask
from d3cas.errors import StateError

from ...common import wire
from ...common.state.store import Changes, Readable
from ...common.wire.bundle import Bundle
from ..ledger import Ledger, bundle_key
from .roster import NO_SLOT, Roster

MAX_BYTES, MAX_SAVED_BYTES, MAX_BUNDLES = 384 << 20, 1 << 30, 1000
_CROWDED = 0.75  # of MAX_BYTES
_UNSAVED = 0.25  # of MAX_BYTES, at most, since saving takes several times as much memory
_WORTH_TRIMMING = 0.75  # a bundle is trimmed once less than this share of it still waits
_WORTH_MERGING_BYTES = 100_000  # of one group, beside which the cost of a call is small


@dataclass
class _Held:
    bundle: Bundle
    slots: Ints
    waits: Mask  # for each of its groups
    sizes: Floats  # likewise
    saved_bytes: float
    number: int | None = None  # once it is saved

    @cached_property
    def bytes(self) -> float:
        """In memory."""
        return float(self.sizes.sum())

    def trim(self) -> None:
        """Let go of the rows that have been taken."""
        if self.sizes[self.waits].sum() < _WORTH_TRIMMING * self.bytes:
            places = np.flatnonzero(self.waits)
            self.bundle, self.slots = self.bundle.only(places), self.slots[places]
            self.waits, self.sizes = self.waits[places], self.sizes[places]
            del self.bytes


class Inbox:
    """A saved bundle never changes. Each group's entry says up to which one it has taken its rows."""

    def __init__(self, ledger: Ledger, roster: Roster, store: Readable) -> None:
        self._ledger, self._roster = ledger, roster
        self._held: list[_Held] = []  # oldest first
        self._sizes = np.zeros(roster.capacity)
        for number in ledger.bundles:
            if (bundle := store.decode(bundle_key(number), Bundle)) is None:
                raise StateError(f"the {bundle_key(number)} in {store.name} is missing")
            slots = roster.find(bundle.groups)
            waits = [slot != NO_SLOT and roster.entries[slot].taken < number for slot in slots.tolist()]
            self._hold(bundle, slots, np.array(waits, bool), number)

    @property
    def is_crowded(self) -> bool:
        """Whether reports should stay in Kafka until turns have made room, which spares an overflow."""
        return self._bytes > _CROWDED * MAX_BYTES

    @property
    def must_be_saved(self) -> bool:
        return sum(held.saved_bytes for held in self._held if held.number is None) > _UNSAVED * MAX_BYTES

    @property
    def waiting(self) -> Ints:
        """The slots that have rows here."""
        return np.flatnonzero(self._sizes)

    def add(self, bundle: Bundle, slots: Ints) -> None:
        self._hold(bundle, slots, np.ones(len(slots), bool))

    def worth_merging(self) -> Ints:
        return np.flatnonzero(self._sizes >= _WORTH_MERGING_BYTES)

    def overflow(self) -> Ints:
        """If it is too full, the slots that keep the oldest bundle here."""
        if (
            self._bytes <= MAX_BYTES
            and self._saved_bytes <= MAX_SAVED_BYTES
            and len(self._held) <= MAX_BUNDLES
        ):
            return np.zeros(0, np.int64)
        return self._held[0].slots[self._held[0].waits]

    def take(self, slots: Ints) -> Bundle:
        """All that has come for these groups."""
        is_wanted, parts = np.zeros(self._roster.capacity, bool), []
        is_wanted[slots] = True
        for held in self._held:
            if len(places := np.flatnonzero(is_wanted[held.slots] & held.waits)):
                parts.append(held.bundle.only(places))
                held.waits[places] = False
                held.trim()
        self._held, self._sizes[slots] = [held for held in self._held if held.waits.any()], 0
        for slot in slots.tolist():
            self._roster.entries[slot].taken = self._ledger.last_bundle
        return Bundle.join(parts)

    def hand_over(self, serial: int) -> Changes:
        """What the commit with this serial must write, if it saves the ledger."""
        ledger, loose = self._ledger, [held for held in self._held if held.number is None]
        self._held = [held for held in self._held if held.number is not None]
        changes: Changes = {}
        if loose:
            bundle = Bundle.join([held.bundle.only(np.flatnonzero(held.waits)) for held in loose])
            ledger.last_bundle = number = max(serial, ledger.last_bundle + 1)
            changes[bundle_key(number)] = data = wire.encode(bundle)
            slots = self._roster.find(bundle.groups)
            self._held.append(
                _Held(bundle, slots, np.ones(len(slots), bool), bundle.sizes, len(data), number)
            )
        numbers = [held.number for held in self._held if held.number is not None]
        emptied, ledger.bundles = set(ledger.bundles).difference(numbers), numbers
        ledger.inbox_size = round(self._saved_bytes)
        return changes | dict.fromkeys(map(bundle_key, emptied))

    def _hold(self, bundle: Bundle, slots: Ints, waits: Mask, number: int | None = None) -> None:
        if waits.any():
            sizes = bundle.sizes
            self._held.append(held := _Held(bundle, slots, waits, sizes, float(sizes.sum()), number))
            self._sizes[slots[waits]] += sizes[waits]
            held.trim()

    @property
    def _bytes(self) -> float:
        return sum(held.bytes for held in self._held)

    @property
    def _saved_bytes(self) -> float:
        return sum(held.saved_bytes for held in self._held)
