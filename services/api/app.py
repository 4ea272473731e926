"""The HTTP application: the same over Kafka and Redis as in one process."""

from importlib.metadata import version

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse

from d3cas.errors import InputError, StateError

from ..common.access import Access
from ..common.decoding import Layout
from ..common.state.past import Past
from ..common.state.store import StoreUnavailableError
from .bursts import add_bursts
from .cache import SnapshotCache
from .groups import add_groups
from .guard import Guard
from .health import add_health
from .history import add_history
from .inlet import InDoubtError, Inlet, InletUnavailableError
from .names import add_names
from .page import add_page
from .parameters import ParameterCheck
from .posts import add_posts
from .queries import Queries
from .reads import ClustersShortcut, add_reads
from .schemas import Problem
from .search import add_search

_LATER = {"model": Problem, "description": "Try again after Retry-After seconds."}


def create_app(cache: SnapshotCache, past: Past, inlet: Inlet, layout: Layout, access: Access) -> FastAPI:
    app = FastAPI(
        title="d3cas",
        summary="Live clusters and noise of a data stream.",
        version=version("d3cas"),
        docs_url=None,  # `add_page` serves it with no outside requests
        redoc_url=None,
        dependencies=[Depends(ParameterCheck())],
        responses={
            400: {"model": Problem, "description": "?group= is needed, or the stream has no groups."},
            401: {"model": Problem, "description": "A token is needed."},
            403: {"model": Problem, "description": "The token, the host name or the origin may not do this."},
            422: {"model": Problem, "description": "A parameter or the body cannot be used."},
            429: _LATER,
            503: _LATER,
        },
        exception_handlers={
            InputError: _refuse,
            RequestValidationError: _refuse_parameters,
            StateError: _defer,  # a damaged piece of the past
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
            allow_methods=["GET", "POST", "PUT"],
            allow_headers=["*"],
            expose_headers=["etag", "retry-after", "d3cas-stale", "d3cas-age", "d3cas-stored"],
        )
    cache.readers.hurry = inlet.hurry
    add_reads(app, cache, Queries(cache, past, layout))
    add_groups(app, cache)
    add_history(app, cache, past)
    add_search(app, cache, past)
    add_bursts(app, cache)
    add_names(app, cache, inlet)
    add_posts(app, cache, inlet, layout)
    add_health(app, cache, inlet)
    add_page(app, cache, past, layout)
    return app


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 422)


async def _refuse_parameters(_: Request, error: RequestValidationError) -> JSONResponse:
    """One sentence, like every other error."""
    reasons = (
        ": ".join([*map(str, fault["loc"][1:]), fault["msg"].removeprefix("Value error, ")])
        for fault in error.errors()
    )
    return JSONResponse({"detail": "; ".join(reasons)}, 422)


async def _defer(_: Request, error: Exception) -> JSONResponse:
    stored = "unknown" if isinstance(error, InDoubtError) else "none"
    return JSONResponse({"detail": str(error)}, 503, {"retry-after": "2", "d3cas-stored": stored})
