"""An answer as bytes, made once and sent to everyone who asks."""

import hashlib
from typing import Self

import msgspec
from fastapi import Request, Response


class Rendered:
    """Its tag comes from its bytes, so it holds across replicas, restarts and resets."""

    def __init__(self, body: bytes, media_type: str = "application/json") -> None:
        self._body, self._media_type, self.size = body, media_type, len(body)
        self._tag = f'"{hashlib.blake2b(body, digest_size=12).hexdigest()}"'
        self._headers = {"etag": self._tag, "cache-control": "no-cache"}

    @classmethod
    def of(cls, answer: object) -> Self:
        return cls(msgspec.json.encode(answer))

    def answer(self, request: Request, extra_headers: dict[str, str]) -> Response:
        known, headers = request.headers.get("if-none-match", ""), self._headers | extra_headers
        if self._tag in known or known == "*":
            return Response(status_code=304, headers=headers)
        return Response(self._body, media_type=self._media_type, headers=headers)
