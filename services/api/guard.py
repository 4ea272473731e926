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
        lacks_token = refusal is not None and refusal.status == HTTPStatus.UNAUTHORIZED
        # The page's own files hold no data, and must load before it can ask for a token.
        is_page = not writes and (scope["path"] == "/" or scope["path"].startswith("/static/"))
        if refusal is None or scope["path"] in PROBES or (lacks_token and is_page):
            scope.setdefault("state", {})["admitted"] = refusal is None
            return await self._app(scope, receive, send)
        answer = JSONResponse({"detail": refusal.detail}, refusal.status)
        # Offered Basic, a browser would open its own dialog over the page's.
        challenges = CHALLENGES[:1] if "x-requested-with" in headers else CHALLENGES
        for challenge in challenges if lacks_token else ():
            answer.headers.append("www-authenticate", challenge)
        return await answer(scope, receive, send)
