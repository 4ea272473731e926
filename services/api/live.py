"""`/v1/live`: events and the status, as server-sent events.

One task renders each change once. A connection holds only its place among the events, and when it can write
again it takes the newest bulletin, so nothing queues for a slow reader.
"""

import asyncio
import time
from bisect import bisect_right
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, NamedTuple

import msgspec
from fastapi import FastAPI, Header, HTTPException, Query
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from .cache import SnapshotCache
from .view import View

PATH = "/v1/live"
MAX_STREAMS = 400  # leaves some of limits.MAX_CONNECTIONS to other requests

_LOOK_SECONDS = 0.1
_STATUS_SECONDS = 1.0


class _Bulletin(NamedTuple):
    sequences: list[int]
    events: list[bytes]
    status: bytes

    @property
    def newest(self) -> int:
        return self.sequences[-1] if self.sequences else -1

    def after(self, seen: int) -> bytes:
        """A reader who is ahead has followed another model, and has seen none of these."""
        start = 0 if seen > self.newest else bisect_right(self.sequences, seen)
        return b"".join(self.events[start:]) + self.status if start < len(self.events) else self.status


class Broadcast:
    def __init__(self, cache: SnapshotCache) -> None:
        self._cache = cache
        self._view: View | None = None
        self._bulletin = _Bulletin([], [], b"")
        self._changed = asyncio.Event()
        self._watcher: asyncio.Task[None] | None = None
        self._readers = 0

    def join(self) -> None:
        if self._readers >= MAX_STREAMS:
            raise HTTPException(429, f"{MAX_STREAMS} live streams are open", {"retry-after": "5"})
        view = self._cache.current()
        if self._watcher is None:
            self._publish(view)
            self._watcher = asyncio.create_task(self._watch())
        self._readers += 1

    def leave(self) -> None:
        self._readers -= 1
        if self._watcher and not self._readers:
            self._watcher.cancel()
            self._watcher = None

    async def messages(self, seen: int | None) -> AsyncGenerator[bytes]:
        while True:
            bulletin, changed = self._bulletin, self._changed
            yield bulletin.after(bulletin.newest if seen is None else seen)
            seen = bulletin.newest
            await changed.wait()

    async def _watch(self) -> None:
        published = time.monotonic()
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            view = self._cache.view or self._view
            if view and (view is not self._view or time.monotonic() - published >= _STATUS_SECONDS):
                published = time.monotonic()
                self._publish(view)

    def _publish(self, view: View) -> None:
        bulletin, kept = self._bulletin, view.kept_events
        if view is not self._view:
            events = [b"id: %d\ndata: %b\n\n" % (one.sequence, msgspec.json.encode(one)) for one in kept]
            bulletin = _Bulletin([one.sequence for one in kept], events, b"")
        # With an id, so that a reader who has yet to see an event can resume too.
        status = b"event: status\nid: %d\ndata: %b\n\n" % (bulletin.newest, self._status(view))
        self._view, self._bulletin = view, bulletin._replace(status=status)
        self._changed.set()
        self._changed = asyncio.Event()

    def _status(self, view: View) -> bytes:
        cache, committed = self._cache, self._cache.status
        status = {
            "version": view.snapshot.version,
            "as_of": view.snapshot.as_of,
            "points_seen": committed.points_seen,
            "points_rejected": committed.points_rejected,
            "lag": committed.lag,
            "age": committed.committed_at and round(max(0.0, time.time() - committed.committed_at), 3),
            "stale": not cache.has_master,
            "waiting_for": [cache.missing] if cache.missing else [],
        }
        return msgspec.json.encode(status)


class _Stream(StreamingResponse):
    """Counts as a reader for exactly as long as it is being sent."""

    media_type = "text/event-stream"

    def __init__(self, broadcast: Broadcast, seen: int | None) -> None:
        self._broadcast, self._messages = broadcast, broadcast.messages(seen)
        super().__init__(self._messages, headers={"cache-control": "no-store", "x-accel-buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._broadcast.join()
        try:
            async with aclosing(self._messages):
                await super().__call__(scope, receive, send)
        finally:
            self._broadcast.leave()


def add_live(app: FastAPI, cache: SnapshotCache) -> None:
    broadcast = Broadcast(cache)
    stream = {"description": "A stream that does not end.", "content": {_Stream.media_type: {}}}

    @app.get(PATH, response_class=StreamingResponse, responses={200: stream}, tags=["clusters"])
    async def live(
        after: Annotated[int | None, Query(description="The last sequence number already seen.")] = None,
        last_event_id: Annotated[int | None, Header(description="The same; it overrides `after`.")] = None,
    ) -> StreamingResponse:
        """Each event as it happens, and a `status` with each snapshot and every second."""
        return _Stream(broadcast, after if last_event_id is None else last_event_id)
