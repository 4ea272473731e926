"""Which groups there are. Each has a slot, a small number under which arrays hold facts about it."""

import heapq
from collections.abc import Collection, Iterable, Sequence
from itertools import repeat

import numpy as np

from d3cas.arrays import Ints

from ...common.state.entry import Entry
from ..ledger import Ledger

NO_SLOT = -1


class Roster:
    def __init__(self, ledger: Ledger, published: Iterable[Entry], limit: int) -> None:
        """The list that readers saw may be newer than the saved one, and they must not see it go back."""
        entries = {entry.name: entry for entry in ledger.entries}
        self._ledger = ledger
        for shown in published:
            entry = entries.setdefault(shown.name, Entry(shown.name, taken=ledger.last_bundle))
            if shown.version >= entry.version:
                entry.show_as(shown)
        self.limit, self.capacity = limit, max(limit, len(entries))
        self.entries = dict(enumerate(entries.values()))  # by slot
        self.slots = {entry.name: slot for slot, entry in self.entries.items()}
        self._free = list(reversed(range(len(entries), self.capacity)))
        self._traffic = 0.0

    @property
    def is_full(self) -> bool:
        return len(self.entries) >= self.limit

    def find(self, names: Sequence[str]) -> Ints:
        return np.fromiter(map(self.slots.get, names, repeat(NO_SLOT)), np.int64, len(names))

    def admit(self, names: Sequence[str], barred: Collection[str] = ()) -> Ints:
        """Each group's slot. New ones get one while there is room, and the `barred` get none."""
        slots = self.find(names)
        if barred:
            slots[np.fromiter(map(barred.__contains__, names), bool, len(names))] = NO_SLOT
        for place in np.flatnonzero(slots == NO_SLOT).tolist():
            if self.is_full:
                break
            if names[place] not in barred:
                slots[place] = self.slots[names[place]] = slot = self._free.pop()
                self.entries[slot] = Entry(names[place], taken=self._ledger.last_bundle)
        return slots

    def remove(self, slot: int) -> None:
        del self.slots[self.entries.pop(slot).name]
        self._free.append(slot)

    def survey(self, count: int) -> list[Entry]:
        """Weigh the groups anew, and give the busiest."""
        self._traffic = sum(map(_traffic_of, self.entries.values()))
        return heapq.nlargest(count, self.entries.values(), _traffic_of)

    def share(self, entry: Entry) -> float:
        """An equal share, or its share of the weight if that is more."""
        own = _traffic_of(entry)
        return max(1 / len(self.entries), own / max(self._traffic, own, 1))


def _traffic_of(entry: Entry) -> float:
    return entry.weight + entry.points_seen - entry.points_shown
