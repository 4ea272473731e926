"""The route by which a person names a cluster."""

import asyncio
import time
import unicodedata
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from fastapi import FastAPI, HTTPException, Path, Request, Response
from starlette.requests import ClientDisconnect

from d3cas.errors import D3CASError, InputError

from .cache import SnapshotCache
from .held import soon
from .inlet import Inlet
from .limits import BODY_SECONDS
from .questions import GroupName
from .schemas import Naming, Problem

MAX_NAME_LENGTH = 100
SERVED_WITHIN_SECONDS = 5.0
_MAX_BODY_BYTES = 4096
_POLL_SECONDS = 0.02


class _Body(msgspec.Struct, forbid_unknown_fields=True):
    name: str | None


_SCHEMA = {
    "type": "object",
    "required": ["name"],
    "properties": {"name": {"type": ["string", "null"], "maxLength": MAX_NAME_LENGTH}},
}
_DESCRIBED: dict[str, Any] = {
    "openapi_extra": {
        "requestBody": {"required": True, "content": {"application/json": {"schema": _SCHEMA}}}
    },
    "responses": {202: {"model": Naming, "description": "Stored, and on its way to the snapshot."}}
    | {code: {"model": Problem} for code in (404, 408, 413)},
    "tags": ["clusters"],
}


def add_names(app: FastAPI, cache: SnapshotCache, inlet: Inlet) -> None:
    @app.put("/v1/clusters/{id}/name", **_DESCRIBED)
    async def name(
        request: Request, response: Response, cluster: Annotated[int, Path(alias="id")], group: GroupName
    ) -> Naming:
        """Name a cluster, or with null clear its name. The name follows the cluster through merges."""
        name = _name_in(await _read(request))
        view = await soon(cache.home_of, cluster, group)
        if cluster not in view.names:
            raise HTTPException(404, f"snapshot {view.snapshot.version} has no cluster {cluster}")
        await asyncio.wrap_future(inlet.rename(cluster, name, view.group))
        served = await _is_served(cache, view.group, cluster, name)
        response.status_code = 200 if served else 202
        return Naming(id=cluster, name=name, served=served)


async def _read(request: Request) -> bytes:
    body = b""
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                if len(body := body + chunk) > _MAX_BODY_BYTES:
                    raise HTTPException(413, f"a name may have at most {MAX_NAME_LENGTH} characters")
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "the body did not arrive in time") from None
    return body


def _name_in(body: bytes) -> str | None:
    try:
        name = (msgspec.json.decode(body, type=_Body).name or "").strip()
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f'send {{"name": "text"}} or {{"name": null}}: {error}') from None
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"a name may have at most {MAX_NAME_LENGTH} characters, not {len(name)}")
    if any(unicodedata.category(character) in ("Cc", "Zl", "Zp") for character in name):
        raise InputError("a name is one line, with no control characters")
    return name or None


async def _is_served(cache: SnapshotCache, group: str, cluster: int, name: str | None) -> bool:
    deadline = time.monotonic() + SERVED_WITHIN_SECONDS
    while True:
        with suppress(HTTPException, D3CASError):  # the name is stored, so this is no time for an error
            if (cluster, name) in (await soon(cache.current, group)).names.items():
                return True
        if time.monotonic() > deadline or not cache.has_master:
            return False
        await asyncio.sleep(_POLL_SECONDS)
