"""Uvicorn's HTTP protocol, with limits on how many clients there are and how slow they may be."""

import asyncio
import json
from http import HTTPStatus

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from . import limits, live

_LINGER_SECONDS = 1.0


class LimitedProtocol(HttpToolsProtocol):
    _head_bytes = 0  # what the parser has gathered without handing anything on
    _refused = False
    _idle: asyncio.TimerHandle | None = None
    _stalled: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_after(limits.HEAD_SECONDS)
        if len(self.connections) > limits.MAX_CONNECTIONS:
            self._refuse(HTTPStatus.TOO_MANY_REQUESTS, f"{limits.MAX_CONNECTIONS} connections are open")

    def connection_lost(self, exc: Exception | None) -> None:
        _cancel(self._idle)
        _cancel(self._stalled)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        while data and not (self._refused or self.transport.is_closing()):
            room = limits.MAX_HEAD_BYTES - self._head_bytes
            piece, data = data[:room], data[room:]
            self._head_bytes += len(piece)
            super().data_received(piece)
            if self._head_bytes == limits.MAX_HEAD_BYTES:
                detail = f"the URL and headers may have up to {limits.MAX_HEAD_BYTES >> 10} KiB"
                self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, detail)

    def on_headers_complete(self) -> None:
        _cancel(self._idle)
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._close_after(limits.HEAD_SECONDS)
        super().on_response_complete()

    def shutdown(self) -> None:
        if self.cycle and self.cycle.scope["path"] == live.PATH:
            self.transport.abort()  # it would never finish, and its reader may not be reading
        else:
            super().shutdown()

    def pause_writing(self) -> None:
        self._stalled = self.loop.call_later(limits.ANSWER_SECONDS, self.transport.abort)
        super().pause_writing()

    def resume_writing(self) -> None:
        _cancel(self._stalled)
        super().resume_writing()

    def _close_after(self, seconds: float) -> None:
        _cancel(self._idle)
        self._idle = self.loop.call_later(seconds, self.transport.close)

    def _refuse(self, status: HTTPStatus, detail: str) -> None:
        self._refused = True
        self.connections.discard(self)
        if self.transport.is_closing():
            return
        body = json.dumps({"detail": detail})
        self.transport.write(
            f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: application/json\r\n"
            f"content-length: {len(body)}\r\nretry-after: 1\r\nconnection: close\r\n\r\n{body}".encode()
        )
        self._close_after(_LINGER_SECONDS)  # closing on unread data would reset the answer away


def _cancel(timer: asyncio.TimerHandle | None) -> None:
    if timer is not None:
        timer.cancel()
