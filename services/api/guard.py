"""Applies the rules of access to every request, before its body is read."""

from http import HTTPStatus

from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..common.access import CHALLENGES, PROBES, Access


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        writes = scope.get("method") not in ("GET", "HEAD") and scope["path"] != "/v1/predict"
        # Reversed, so that the first of a repeated header counts, as it does for the routes.
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"][::-1]}
        refusal = self._access.refusal(headers, writes=writes)
        if refusal is None or scope["path"] in PROBES:
            scope.setdefault("state", {})["admitted"] = refusal is None
            return await self._app(scope, receive, send)
        answer = JSONResponse({"detail": refusal.detail}, refusal.status)
        for challenge in CHALLENGES if refusal.status == HTTPStatus.UNAUTHORIZED else ():
            answer.headers.append("www-authenticate", challenge)
        return await answer(scope, receive, send)
