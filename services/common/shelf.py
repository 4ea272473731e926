"""Segments: large pieces of state that never change, and are named by their content."""

import hashlib
import logging
from collections.abc import Iterable
from typing import TypeVar

from . import wire
from .store import LeaseLostError, Readable, Segments

log = logging.getLogger(__name__)

T = TypeVar("T")


class Shelf:
    """The writer's view of a store's segments. New ones are held here until a commit takes them."""

    def __init__(self, store: Readable) -> None:
        self._store = store
        found = frozenset(store.segment_names())
        self._stored = frozenset(
            name for name in found if _name_of(store.read_segments([name])[0] or b"") == name
        )
        self._damaged = found - self._stored  # they count as lost, so that the model goes on
        if self._damaged:
            log.error("%d segments in %s are damaged, and will be deleted", len(self._damaged), store.name)
        self._new: dict[str, bytes] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._new or name in self._stored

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

    def change_to(self, wanted: frozenset[str]) -> Segments:
        """What a commit must do to leave just these in the store."""
        added = {name: self._new[name] for name in wanted - self._stored if name in self._new}
        return Segments(added, (self._stored | self._damaged) - wanted)

    def committed(self, change: Segments) -> None:
        self._stored = (self._stored | frozenset(change.added)) - change.dropped
        self._damaged = frozenset()
        self._new = {name: data for name, data in self._new.items() if name not in self._stored}


def _name_of(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()
