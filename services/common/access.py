"""Who may make a request, on the API's port and on a metrics port. See docs/running/security.md."""

import base64
import hashlib
import hmac
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import SecretStr

from .settings import HostSettings

PROBES = ("/healthz", "/readyz")
# Programs send a bearer token. Basic lets a browser ask its user for the same token.
CHALLENGES = ('Bearer realm="d3cas"', 'Basic realm="d3cas"')


class Refusal(NamedTuple):
    status: HTTPStatus
    detail: str


class Access:
    def __init__(self, settings: HostSettings) -> None:
        self._write, self._read = _digest_of(settings.api_token), _digest_of(settings.read_token)
        self._hosts = {_host_name(host) for host in ("localhost", *(settings.allowed_hosts or ()))}
        self.origins = settings.allowed_origins or ()

    def refusal(self, headers: Mapping[str, str], *, writes: bool) -> Refusal | None:
        """Why a request may not go on, if it may not. The headers' names are in lower case."""
        if self._from_foreign_page(headers):
            return Refusal(HTTPStatus.FORBIDDEN, "this page's origin is not in --allowed-origins")
        if self._write or self._read:
            return self._check_token(headers.get("authorization", ""), writes)
        # A page can point its own name at our address, and so pass for our origin; it cannot hide that name.
        host = _host_name(headers.get("host", "localhost"))
        if host in self._hosts or _is_address(host):
            return None
        return Refusal(HTTPStatus.FORBIDDEN, "this host name is not in --allowed-hosts")

    def _from_foreign_page(self, headers: Mapping[str, str]) -> bool:
        origin, site = headers.get("origin"), headers.get("sec-fetch-site")
        if origin in self.origins or site == "same-origin":  # only the browser itself can say the latter
            return False
        if origin is None:  # a program, a followed link, or a tag such as <script>
            return site in ("cross-site", "same-site") and headers.get("sec-fetch-dest") != "document"
        host = headers.get("host", "").lower()
        return origin not in (f"http://{host}", f"https://{host}")

    def _check_token(self, authorization: str, writes: bool) -> Refusal | None:
        given = hashlib.sha256(_token_in(authorization)).digest()
        may_write, may_read = hmac.compare_digest(given, self._write), hmac.compare_digest(given, self._read)
        if may_write or (may_read and not writes):
            return None
        if may_read:
            return Refusal(HTTPStatus.FORBIDDEN, "this token may only read: writing needs D3CAS_API_TOKEN")
        return Refusal(HTTPStatus.UNAUTHORIZED, "send a valid token, as Authorization: Bearer TOKEN")


def _digest_of(token: SecretStr | None) -> bytes:
    """Digests are compared, so that the time taken does not show a token's length either."""
    return hashlib.sha256(token.get_secret_value().encode()).digest() if token else b""


def _token_in(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode() if scheme.lower() == "bearer" else b""


@lru_cache(16)  # every request asks, nearly always about the same host
def _host_name(host: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname or host
    return host


@lru_cache(16)
def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
