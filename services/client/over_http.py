"""Requests to the API, repeated only where that cannot count a point twice."""

import time
from typing import Any, TypeVar

import httpx
import msgspec

from d3cas.errors import InputError

from .errors import RequestError

T = TypeVar("T")

_NOTHING_STORED = "d3cas-stored"  # the API sets this header to "none" on a 503 that left no trace


class Api:
    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise InputError("the API's address must be a URL such as http://127.0.0.1:8000")
        if token and not (token.isascii() and token.isprintable() and token == token.strip()):
            raise InputError("the token must be printable ASCII, with no space or line break around it")
        headers = {"authorization": f"Bearer {token}"} if token else {}
        self._http = httpx.Client(base_url=address, headers=headers, timeout=timeout)
        self.name = f"the API at {address.netloc.decode()}"  # without a password that the URL may hold
        self._timeout = timeout

    def close(self) -> None:
        self._http.close()

    def is_ready(self) -> bool:
        try:
            return self._http.get("readyz").status_code != httpx.codes.SERVICE_UNAVAILABLE
        except httpx.TransportError:
            return False

    def ask(self, kind: type[T], method: str, path: str, *, writes: bool = False, **options: Any) -> T:
        deadline = time.monotonic() + self._timeout
        while not (response := self._request(method, path, options)).is_success:
            in_doubt = writes and response.is_server_error and response.headers.get(_NOTHING_STORED) != "none"
            pause = response.headers.get("retry-after", "")
            may_retry = response.status_code in (429, 503) and pause.isdecimal() and not in_doubt
            if not may_retry or time.monotonic() + int(pause) > deadline:
                raise RequestError(self._refusal(response), response.status_code, in_doubt)
            time.sleep(max(int(pause), 0.1))
        try:
            return msgspec.json.decode(response.content, type=kind)
        except msgspec.DecodeError as error:
            message = f"{self.name} does not answer as d3cas does: {error}"
            raise RequestError(message, response.status_code, writes) from None

    def _request(self, method: str, path: str, options: dict[str, Any]) -> httpx.Response:
        try:
            return self._http.request(method, path, **options)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise RequestError(
                f"cannot reach {self.name} ({error}): is `d3cas up` or `d3cas api` running there?"
            ) from None
        except httpx.HTTPError as error:
            raise RequestError(f"no answer from {self.name}: {error}", in_doubt=True) from None

    def _refusal(self, response: httpx.Response) -> str:
        if response.status_code == httpx.codes.UNAUTHORIZED:
            return f"{self.name} needs a valid token: set D3CAS_API_TOKEN, or in Python give token="
        try:
            detail = response.json()["detail"]
        except (ValueError, KeyError, TypeError):
            detail = response.text[:300]
        return f"{self.name} answered {response.status_code}: {detail}"
