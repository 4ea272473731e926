"""Segments: large pieces of a group's state that never change, and are named by their content."""

import hashlib
import logging
from collections.abc import Iterable
from typing import TypeVar

from .. import wire
from .store import SEGMENT, Changes, LeaseLostError, Readable

log = logging.getLogger(__name__)

T = TypeVar("T")


class Shelf:
    """The writer's view of the segments called `names`. New ones are held here until a commit takes them."""

    def __init__(self, store: Readable, names: Iterable[str]) -> None:
        self._store, self._stored = store, frozenset(names)
        self._damaged: frozenset[str] = frozenset()
        self._new: dict[str, bytes] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._new or name in self._stored

    def check(self) -> None:
        """Count damaged segments as lost, so that the model goes on."""
        self._damaged = frozenset(
            name for name in self._stored if _name_of(self._store.read_segments([name])[0] or b"") != name
        )
        self._stored -= self._damaged
        if self._damaged:
            log.error(
                "%d segments in %s are damaged, and will be deleted", len(self._damaged), self._store.name
            )

    def put(self, value: object) -> str:
        data = wire.encode(value)
        name = _name_of(data)
        self._new[name] = data
        return name

    def get(self, name: str, kind: type[T]) -> T:
        if (data := self._new.get(name) or self._store.read_segments([name])[0]) is None:
            raise LeaseLostError(f"{self._store.name} has lost a segment, or another master has replaced it")
        return wire.decode(data, kind, f"the segment {name} in {self._store.name}")

    def discard_new_except(self, wanted: Iterable[str]) -> None:
        self._new = {name: self._new[name] for name in wanted if name in self._new}

    def change_to(self, wanted: frozenset[str]) -> Changes:
        """What a commit must do to leave just these in the store. From here on it counts as done."""
        added = {name: self._new[name] for name in wanted - self._stored if name in self._new}
        changes = dict.fromkeys((self._stored | self._damaged) - wanted) | added
        self._stored, self._damaged, self._new = (self._stored & wanted).union(added), frozenset(), {}
        listed: Changes = {"shelf": wire.encode(sorted(self._stored))} if changes else {}
        return listed | {SEGMENT + name: data for name, data in changes.items()}


def _name_of(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()
