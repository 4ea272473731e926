"""What is read from the store on request, kept until it changes, and still served while the store is away."""

import threading
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Generic, NamedTuple, TypeVar, TypeVarTuple

from cachetools import LRUCache
from fastapi.concurrency import run_in_threadpool

from ..common.state.store import StoreUnavailableError

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_LEAST_SHARE, _MOST_SHARE = 1 / 4096, 1 / 4  # of the room, which bounds their number from both sides
_may_wait = ContextVar("may_wait", default=True)


class WouldWaitError(Exception):
    """The answer needs the store, and the caller is the event loop."""


def at_once(read: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Call `read`. It raises WouldWaitError unless all that it needs is held."""
    token = _may_wait.set(False)
    try:
        return read(*arguments)
    finally:
        _may_wait.reset(token)


async def soon(read: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Call `read` on the event loop if all that it needs is held, and otherwise on a thread."""
    try:
        return at_once(read, *arguments)
    except WouldWaitError:
        return await run_in_threadpool(read, *arguments)


class _Kept(NamedTuple, Generic[T]):
    mark: Hashable
    value: T
    size: float


class Held(Generic[T]):
    """A value for each group, until there is no room. `away` says why the store is not to be asked, if so."""

    def __init__(self, away: Callable[[], str | None], max_bytes: int = 1) -> None:
        self._away, self._max_bytes = away, max_bytes
        self._kept: LRUCache[str, _Kept[T]] = LRUCache(1, lambda kept: kept.size)
        self._lock, self._loading = threading.Lock(), threading.Lock()

    def get(self, group: str, mark: Hashable, load: Callable[[], tuple[T, int]]) -> T:
        """The value that goes with this mark. `load` gives it with its size in the store."""
        kept, away = self._find(group), self._away()
        if kept and (kept.mark == mark or away):
            return kept.value
        if away:
            raise StoreUnavailableError(f"waiting for {away}")
        if not _may_wait.get():
            raise WouldWaitError
        with self._loading:  # those who queue for one value share one load
            if (kept := self._find(group)) and (kept.mark == mark or self._away()):
                return kept.value
            try:
                value, size = load()
            except StoreUnavailableError:
                if kept is None:
                    raise
                return kept.value
            share = min(max(size / self._max_bytes, _LEAST_SHARE), _MOST_SHARE)
            with self._lock:
                self._kept[group] = _Kept(mark, value, share)
            return value

    def _find(self, group: str) -> _Kept[T] | None:
        with self._lock:
            return self._kept.get(group)
