"""Where answers that take work are made: in turn, off the event loop, and only once."""

import asyncio
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor

from cachetools import LRUCache
from fastapi import HTTPException

from .rendered import Rendered

MAX_WAITING = 16
MAX_KEPT_BYTES = 32 << 20
_ENTRY_BYTES = 8 << 10  # charged for each answer, which bounds their number too


class Desk:
    """One thread of its own, so that however many ask, plain reads keep the loop and the shared threads."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "desk")
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, Future[Rendered]] = {}
        self._kept: LRUCache[Hashable, Rendered] = LRUCache(MAX_KEPT_BYTES, _size)

    async def answer(self, key: Hashable, work: Callable[[], Rendered]) -> Rendered:
        """Those who ask with one key share one answer."""
        with self._lock:
            if (page := self._kept.get(key)) is not None:
                return page
            if key not in self._waiting:
                if len(self._waiting) >= MAX_WAITING:
                    raise HTTPException(429, f"{MAX_WAITING} other queries are waiting", {"retry-after": "1"})
                self._waiting[key] = self._thread.submit(self._serve, key, work)
            future = self._waiting[key]
        return await asyncio.shield(asyncio.wrap_future(future))  # one who hangs up cancels nobody's

    def kept(self, key: Hashable, work: Callable[[], Rendered]) -> Rendered:
        """For work on the desk's thread, which may find that its answer exists under a steadier key."""
        with self._lock:
            page = self._kept.get(key)
        if page is None:
            page = work()
            if _size(page) <= MAX_KEPT_BYTES:
                with self._lock:
                    self._kept[key] = page
        return page

    def _serve(self, key: Hashable, work: Callable[[], Rendered]) -> Rendered:
        try:
            return self.kept(key, work)
        finally:
            with self._lock:
                del self._waiting[key]


def _size(page: Rendered) -> int:
    return page.size + _ENTRY_BYTES
