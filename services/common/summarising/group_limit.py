"""The limit on groups, applied to whole records before they are summarised."""

from collections.abc import Iterable
from itertools import compress, filterfalse

import numpy as np

from d3cas.arrays import Hashes

from ..decoding import Batch
from ..groups import fingerprints, too_many


class GroupLimit:
    """New groups take the free places in order of arrival. Not for use on two threads at once."""

    def __init__(self, limit: int, known: Iterable[str] = ()) -> None:
        self._limit, self.known = limit, set(known)

    def admit(self, batch: Batch) -> Batch:
        """The batch with the rows of groups that find no place among its rejections."""
        if batch.groups is None or self.known.issuperset(names := batch.groups.tolist()):
            return batch
        new = list(dict.fromkeys(filterfalse(self.known.__contains__, names)))
        self.known.update(let_in := self._let_in(new))
        if len(let_in) == len(new):
            return batch
        is_known = np.fromiter(map(self.known.__contains__, names), bool, len(names))
        return batch.without(dict.fromkeys(np.flatnonzero(~is_known).tolist(), too_many(self._limit)))

    def _let_in(self, new: list[str]) -> list[str]:
        return new[: max(0, self._limit - len(self.known))]


class ClosedGroups(GroupLimit):
    """As a worker knows the limit once it is reached: by the fingerprints of the master's groups."""

    def __init__(self, members: Hashes) -> None:
        super().__init__(len(members))
        self.members = members

    def admit(self, batch: Batch) -> Batch:
        if len(self.known) > 2 * self._limit:  # names can be made to share a fingerprint
            self.known.clear()
        return super().admit(batch)

    def _let_in(self, new: list[str]) -> list[str]:
        return list(compress(new, np.isin(fingerprints(new), self.members).tolist()))
