"""The routes that read the snapshot."""

import re
import time
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import unquote_plus

from fastapi import FastAPI, HTTPException, Path, Query, Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from d3cas.errors import D3CASError

from ..common.replies import ListedCluster
from .cache import SnapshotCache
from .held import WouldWaitError, at_once, soon
from .queries import GEOJSON, Queries
from .questions import GroupName, Question
from .rendered import Rendered
from .schemas import ClusterMembers, Duplicates, Events, MicroCluster, NoisePlaces, Problem, QueriedClusters

_CLUSTERS = "/v1/clusters"
_ONLY_GROUP = re.compile(rb"(?:group=([!-%'-~]*))?")  # printable, with no &
CACHED: dict[int | str, dict[str, Any]] = {304: {"description": "Unchanged since the ETag in If-None-Match."}}
MISSING: dict[int | str, dict[str, Any]] = {404: {"model": Problem}}

_Kind = Literal["birth", "death", "merge", "split", "burst", "anomaly"]


def answer_with(cache: SnapshotCache, page: Rendered, request: Request) -> Response:
    """Staleness goes in headers, so that the body and its tag change only with the snapshot."""
    headers = {"d3cas-stale": "false" if cache.has_master else "true"}
    if (committed_at := cache.status.committed_at) is not None:
        headers["d3cas-age"] = f"{max(0.0, time.time() - committed_at):.1f}"
    return page.answer(request, headers)


class ClustersShortcut:
    """Answers the route that dashboards poll. FastAPI's routing would cost more than the answer itself."""

    def __init__(self, app: ASGIApp, cache: SnapshotCache) -> None:
        self._app, self._cache = app, cache

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_ours = scope.get("path") == _CLUSTERS and scope["method"] == "GET"
        if is_ours and (page := self._page(scope["query_string"])):
            return await answer_with(self._cache, page, Request(scope))(scope, receive, send)
        return await self._app(scope, receive, send)

    def _page(self, query: bytes) -> Rendered | None:
        """None leaves loading, and every refusal, to the route."""
        if plain := _ONLY_GROUP.fullmatch(query):
            with suppress(WouldWaitError, HTTPException, D3CASError):
                return at_once(self._cache.clusters, unquote_plus(plain[1].decode()) if plain[1] else "")
        return None


def add_reads(app: FastAPI, cache: SnapshotCache, queries: Queries) -> None:
    answer = partial(answer_with, cache)

    @app.get(
        _CLUSTERS,
        response_model=QueriedClusters,
        responses=CACHED | MISSING | {200: {"content": {GEOJSON: {}}}},
        tags=["clusters"],
    )
    async def clusters(request: Request, question: Annotated[Question, Query()]) -> Response:
        """The clusters and the noise: of the newest snapshot, of the past, or under other settings.

        On a grouped stream with no `group`, the newest clusters of all groups.
        """
        return answer(await queries.answer(question), request)

    @app.get("/v1/clusters/{id}", response_model=ListedCluster, responses=CACHED | MISSING, tags=["clusters"])
    async def cluster(
        request: Request, cluster_id: Annotated[int, Path(alias="id")], group: GroupName
    ) -> Response:
        """One cluster, by the id that follows it from snapshot to snapshot."""
        view = await soon(cache.home_of, cluster_id, group)
        if cluster_id not in view.by_id:
            raise HTTPException(404, f"snapshot {view.snapshot.version} has no cluster {cluster_id}")
        return answer(view.by_id[cluster_id], request)

    @app.get(
        "/v1/clusters/{id}/members",
        response_model=ClusterMembers,
        responses=CACHED | MISSING,
        tags=["clusters"],
    )
    async def members(
        request: Request, cluster_id: Annotated[int, Path(alias="id")], group: GroupName
    ) -> Response:
        """A cluster's recent and most typical records."""
        view = await soon(cache.home_of, cluster_id, group)
        if (page := view.members(cluster_id)) is None:
            raise HTTPException(404, f"snapshot {view.snapshot.version} has no cluster {cluster_id}")
        return answer(page, request)

    @app.get("/v1/events", response_model=Events, responses=CACHED | MISSING, tags=["clusters"])
    async def events(
        request: Request,
        group: GroupName,
        after: Annotated[int | None, Query(description="The last sequence number already seen.")] = None,
        limit: Annotated[int, Query(ge=1, description="The first so many after it, else the newest.")] = 1000,
        kind: Annotated[list[_Kind] | None, Query(description="Only these kinds. Repeatable.")] = None,
    ) -> Response:
        """The last births, deaths, merges, splits, bursts and anomalies: of one group, or of all."""
        later = [
            event for event in await soon(cache.events, group) if after is None or event.sequence > after
        ]
        later = [event for event in later if not kind or event.kind in kind]
        return answer(Rendered.of({"events": later[-limit:] if after is None else later[:limit]}), request)

    @app.get("/v1/noise", response_model=NoisePlaces, responses=CACHED | MISSING, tags=["clusters"])
    async def noise(request: Request, group: GroupName) -> Response:
        """How heavy the noise is, and where it lies."""
        return answer((await soon(cache.current, group)).noise, request)

    @app.get("/v1/duplicates", response_model=Duplicates, responses=CACHED | MISSING, tags=["text"])
    async def duplicates(request: Request, group: GroupName) -> Response:
        """The campaigns of a text stream: the sets of near copies that have yet to fade."""
        view = await soon(cache.current, group)
        if view.snapshot.parameters.mode != "text":
            raise HTTPException(404, "only a stream of texts has duplicates: start d3cas with --text")
        return answer(view.duplicates, request)

    # Not async: a full bag takes long enough to render that it belongs on a thread.
    @app.get(
        "/v1/micro-clusters", response_model=list[MicroCluster], responses=CACHED | MISSING, tags=["clusters"]
    )
    def micro_clusters(request: Request, group: GroupName) -> Response:
        """Every micro-cluster as a flat row, for plots and Grafana."""
        return answer(cache.current(group).micro_clusters, request)
