"""The groups that are in memory. The others are only in the store, and are read when their turn comes."""

from collections.abc import Iterable

from cachetools import LRUCache

from ...common.state.entry import Entry
from ...common.state.store import Parts, erasure_of, key_of
from ..per_group.group import LOADED, Group
from ..per_group.plan import Plan

MAX_BYTES = 300 << 20
_LEAST_BYTES, _UNPACKED = 40_000, 6  # what a group takes: this much, and so many times its saved state


class Residents(LRUCache[str, Group]):
    """`draft` is the store under the changes of the next commit, to which it adds those of its groups."""

    def __init__(self, plan: Plan, draft: Parts, serial: int) -> None:
        super().__init__(MAX_BYTES, _size)
        self.serial = serial  # of the next commit
        self._drafted = False  # the draft has a group's state, which is right only beside the ledger
        self._plan, self._draft = plan, draft
        self._trusted: set[str] = set()  # those whose saved parts this master has checked
        self._fetched: dict[str, Parts] = {}
        self._in_use: dict[str, Group] = {}  # those that may have something to hand over

    @property
    def unsaved(self) -> bool:
        return any(group.unsaved for group in self._in_use.values())

    @property
    def must_be_saved(self) -> bool:
        return self._drafted or any(group.must_be_saved for group in self._in_use.values())

    def fetch(self, names: Iterable[str]) -> None:
        """Read in one round trip the groups that are about to be used."""
        absent = [name for name in names if name not in self]
        found = iter(self._draft.read_many([key_of(part, name) for name in absent for part in LOADED]))
        self._fetched = {
            name: Parts(dict(zip(LOADED, found, strict=False)), self._draft.of(name).name) for name in absent
        }

    def use(self, entry: Entry, budget: int) -> Group:
        """The group, which may be changed until the next call."""
        if budget != entry.budget and entry.name in self:
            self._put_away(self.pop(entry.name))
        if (group := self.get(entry.name)) is None:
            entry.budget = budget
            store = self._draft.of(entry.name)
            saved = self._fetched.pop(entry.name, None) or store.fetch(LOADED)
            group = Group(entry, self._plan, store, saved, trusted=entry.name in self._trusted)
            self._trusted.add(entry.name)
        self[entry.name] = self._in_use[entry.name] = group  # again, since its size changes
        return group

    def erase(self, name: str) -> None:
        del self[name], self._in_use[name]
        self._trusted.remove(name)
        self._draft.held |= erasure_of(name, self._draft)
        self._drafted = True

    def hand_over(self, *, save: bool) -> None:
        for group in self._in_use.values():
            self._draft_changes(group, save=save)
        self._in_use = {name: group for name, group in self._in_use.items() if group.unsaved}
        self._drafted &= not save

    def popitem(self) -> tuple[str, Group]:
        """The cache calls this to evict a group."""
        name, group = super().popitem()
        self._put_away(group)
        return name, group

    def _put_away(self, group: Group) -> None:
        if self._in_use.pop(group.entry.name, None):
            self._drafted |= group.unsaved
            self._draft_changes(group, save=True)

    def _draft_changes(self, group: Group, *, save: bool) -> None:
        if changes := group.hand_over(save=save):
            self._draft.held |= {key_of(part, group.entry.name): data for part, data in changes.items()}
            group.entry.changed = self.serial


def _size(group: Group) -> int:
    return min(_LEAST_BYTES + _UNPACKED * group.entry.size, MAX_BYTES // 2)
