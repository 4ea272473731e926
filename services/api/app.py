"""The HTTP application: the same over Kafka and Redis as in one process."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse, RedirectResponse

from d3cas.errors import InputError

from ..common.access import Access
from ..common.decoding import Layout
from ..common.store import StoreUnavailableError
from .cache import SnapshotCache
from .guard import Guard
from .health import add_health
from .inlet import InDoubtError, Inlet, InletUnavailableError
from .posts import add_posts
from .reads import ClustersShortcut, add_reads
from .schemas import Problem

_LATER = {"model": Problem, "description": "Try again after Retry-After seconds."}


def create_app(cache: SnapshotCache, inlet: Inlet, layout: Layout, access: Access) -> FastAPI:
    app = FastAPI(
        title="d3cas",
        summary="Live clusters and noise of a data stream.",
        version=version("d3cas"),
        redoc_url=None,
        responses={
            401: {"model": Problem, "description": "A token is needed."},
            403: {"model": Problem, "description": "The token, the host name or the origin may not do this."},
            429: _LATER,
            503: _LATER,
        },
        exception_handlers={
            InputError: _refuse,
            StoreUnavailableError: _defer,
            InletUnavailableError: _defer,
        },
    )
    app.add_middleware(ClustersShortcut, cache=cache)  # each later one wraps it, so the guard comes first
    app.add_middleware(Guard, access=access)
    if access.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=access.origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["etag", "retry-after", "d3cas-stale", "d3cas-age", "d3cas-stored"],
        )
    add_reads(app, cache)
    add_posts(app, cache, inlet, layout)
    add_health(app, cache, inlet)

    @app.get("/", include_in_schema=False)
    async def home() -> RedirectResponse:
        return RedirectResponse("docs")

    return app


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 422)


async def _defer(_: Request, error: Exception) -> JSONResponse:
    stored = "unknown" if isinstance(error, InDoubtError) else "none"
    return JSONResponse({"detail": str(error)}, 503, {"retry-after": "2", "d3cas-stored": stored})
