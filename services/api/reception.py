"""Takes in the bodies of POSTs, within limits on their size, their time and the memory that all share."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from d3cas.errors import InputError

from . import limits

T = TypeVar("T")

_SMALL_BYTES = 1 << 20
_GZIP = 16 + zlib.MAX_WBITS


class Reception:
    def __init__(self) -> None:
        self._held = 0
        # Decoding takes several times a body's size, so large ones take turns, and small ones pass them.
        self._large, self._small = asyncio.Semaphore(1), asyncio.Semaphore(4)

    async def handle(self, request: Request, use: Callable[[bytes, str], T]) -> T:
        """Call `use`, on a thread, with the request's body and content type."""
        body = bytearray()
        try:
            await self._receive(request, body)
            content_type = request.headers.get("content-type", "")
            async with self._large if len(body) > _SMALL_BYTES else self._small:
                return await run_in_threadpool(lambda: use(bytes(body), content_type))
        finally:
            self._held -= len(body)
            body.clear()  # a traceback may keep this frame

    async def _receive(self, request: Request, body: bytearray) -> None:
        """Bytes count as they come, so that a client cannot reserve memory by only announcing them."""
        try:
            async with asyncio.timeout(limits.BODY_SECONDS):
                async for chunk in _content(request):
                    _check_size(len(body) + len(chunk))
                    if self._held + len(chunk) > limits.MAX_HELD_BYTES:
                        detail = "too many large bodies at once; none of these points was stored"
                        raise HTTPException(429, detail, {"retry-after": "1"})
                    self._held += len(chunk)
                    body += chunk
        except TimeoutError:
            raise HTTPException(408, f"a body must arrive within {limits.BODY_SECONDS:g} s") from None
        except ClientDisconnect:
            raise HTTPException(400, "the body ended early") from None
        except zlib.error as error:
            raise InputError(f"the body is not valid gzip: {error}") from None


def _content(request: Request) -> AsyncIterator[bytes]:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise HTTPException(415, "send the body as it is, or with Content-Encoding: gzip")
    _check_size(int(request.headers.get("content-length", 0)))
    return _inflated(request.stream()) if encoding == "gzip" else request.stream()


async def _inflated(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    member, sent = zlib.decompressobj(_GZIP), 0
    async for chunk in chunks:
        _check_size(sent := sent + len(chunk))
        while chunk:
            if member.eof:  # gzip files may be joined end to end
                member = zlib.decompressobj(_GZIP)
            yield member.decompress(chunk, _SMALL_BYTES)
            chunk = member.unused_data if member.eof else member.unconsumed_tail
            await asyncio.sleep(0)
    if not member.eof:
        raise zlib.error("it ends early")


def _check_size(size: int) -> None:
    if size > limits.MAX_BODY_BYTES:
        limit = limits.MAX_BODY_BYTES >> 20
        raise HTTPException(413, f"a body may have up to {limit} MiB, uncompressed: send it in parts")
