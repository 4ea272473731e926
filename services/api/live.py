"""`/v1/live`: events and the status, as server-sent events.

One task for each group that has readers renders each change once. A connection holds only its place among
the events, and when it can write again it takes the newest bulletin, so nothing queues for a slow reader.
"""

import asyncio
import time
from bisect import bisect_right
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import Annotated, NamedTuple

import msgspec
from fastapi import FastAPI, Header, HTTPException, Query
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from d3cas.errors import D3CASError
from d3cas.results import Event

from .cache import SnapshotCache
from .held import soon
from .listing import Listing
from .questions import GroupName
from .reads import MISSING

PATH = "/v1/live"
MAX_STREAMS = 400  # leaves some of limits.MAX_CONNECTIONS to other requests

_LOOK_SECONDS = 0.1
_STATUS_SECONDS = 1.0


class _Bulletin(NamedTuple):
    sequences: list[int]
    events: list[bytes]
    status: bytes
    numbered: int  # how many events the whole stream has had
    is_last: bool = False

    @property
    def newest(self) -> int:
        return self.sequences[-1] if self.sequences else -1

    def after(self, seen: int) -> bytes:
        """A reader who is ahead has followed another model, and has seen none of these."""
        start = 0 if seen > max(self.newest, self.numbered - 1) else bisect_right(self.sequences, seen)
        return b"".join(self.events[start:]) + self.status if start < len(self.events) else self.status


class _Channel:
    """The bulletins of one group, or with no name of all."""

    def __init__(self, cache: SnapshotCache, group: str, listing: Listing, events: list[Event]) -> None:
        self._cache, self._group = cache, group
        self._listing, self._events = listing, list[Event]()
        self._bulletin = _Bulletin([], [], b"", 0)
        self._changed = asyncio.Event()
        self.readers = 0
        self._publish(events)
        self.watcher = asyncio.create_task(self._watch())

    async def messages(self, seen: int | None) -> AsyncGenerator[bytes]:
        while True:
            bulletin, changed = self._bulletin, self._changed
            yield bulletin.after(bulletin.newest if seen is None else seen)
            if bulletin.is_last:
                return
            seen = bulletin.newest
            await changed.wait()

    @property
    def _is_dropped(self) -> bool:
        return bool(self._group) and self._group not in self._listing.entries

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            with suppress(D3CASError):  # the status goes on, and says what is missing
                await self._look()
            if time.monotonic() - self._published >= _STATUS_SECONDS:
                self._publish(self._events)

    async def _look(self) -> None:
        listing, group = await soon(self._cache.listing), self._group
        is_new = listing.totals(group).version != self._listing.totals(group).version
        events = self._events
        if entry := listing.entries.get(group):
            self._cache.readers.note(entry)
        if is_new:
            with suppress(HTTPException):  # the group is gone, and so are its events
                events = await soon(self._cache.events, group)
        self._listing = listing
        if is_new:
            self._publish(events)

    def _publish(self, kept: list[Event]) -> None:
        bulletin = self._bulletin._replace(numbered=self._listing.status.next_event, is_last=self._is_dropped)
        if kept is not self._events:
            events = [b"id: %d\ndata: %b\n\n" % (one.sequence, msgspec.json.encode(one)) for one in kept]
            bulletin = bulletin._replace(sequences=[one.sequence for one in kept], events=events)
        # With an id, so that a reader who has yet to see an event can resume too.
        status = b"event: status\nid: %d\ndata: %b\n\n" % (bulletin.newest, self._status())
        self._events, self._bulletin = kept, bulletin._replace(status=status)
        self._published = time.monotonic()
        self._changed.set()
        self._changed = asyncio.Event()

    def _status(self) -> bytes:
        cache, listing, group = self._cache, self._listing, self._group
        totals, committed = listing.totals(group), listing.status
        status = {
            "version": totals.version,
            "as_of": totals.as_of,
            "group": group or None,
            "groups": listing.count,
            "dropped": self._is_dropped,
            "points_seen": totals.points_seen,
            "points_waiting": totals.points_waiting,
            "points_rejected": committed.points_rejected,
            "lag": committed.lag,
            "age": committed.committed_at and round(max(0.0, time.time() - committed.committed_at), 3),
            "stale": not cache.has_master,
            "waiting_for": [cache.missing] if cache.missing else [],
        }
        return msgspec.json.encode(status)


class Broadcast:
    def __init__(self, cache: SnapshotCache) -> None:
        self._cache = cache
        self._channels: dict[str, _Channel] = {}
        self._readers = 0

    @asynccontextmanager
    async def reading(self, group: str, seen: int | None) -> AsyncIterator[AsyncGenerator[bytes]]:
        listing = await soon(self._cache.listing)
        events = await soon(self._cache.events, group)
        if self._readers >= MAX_STREAMS:
            raise HTTPException(429, f"{MAX_STREAMS} live streams are open", {"retry-after": "5"})
        if (channel := self._channels.get(group)) is None:
            channel = self._channels[group] = _Channel(self._cache, group, listing, events)
        self._readers += 1
        channel.readers += 1
        try:
            async with aclosing(channel.messages(seen)) as messages:
                yield messages
        finally:
            self._readers -= 1
            channel.readers -= 1
            if not channel.readers:
                self._channels.pop(group).watcher.cancel()


class _Stream(StreamingResponse):
    """Counts as a reader for exactly as long as it is being sent."""

    media_type = "text/event-stream"

    def __init__(self, broadcast: Broadcast, group: str, seen: int | None) -> None:
        self._reading = partial(broadcast.reading, group, seen)
        super().__init__([], headers={"cache-control": "no-store", "x-accel-buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._reading() as self.body_iterator:
            await super().__call__(scope, receive, send)


def add_live(app: FastAPI, cache: SnapshotCache) -> None:
    broadcast = Broadcast(cache)
    stream = {"description": "Server-sent events.", "content": {_Stream.media_type: {}}}

    @app.get(PATH, response_class=StreamingResponse, responses=MISSING | {200: stream}, tags=["clusters"])
    async def live(
        group: GroupName,
        after: Annotated[int | None, Query(description="The last sequence number already seen.")] = None,
        last_event_id: Annotated[int | None, Header(description="The same; it overrides `after`.")] = None,
    ) -> StreamingResponse:
        """Each event as it happens, and a `status` with each snapshot and every second.

        A group's stream ends once the group is dropped.
        """
        return _Stream(broadcast, group, after if last_event_id is None else last_event_id)
