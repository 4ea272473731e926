"""The routes that follow clusters through the snapshots that are kept."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

from fastapi import FastAPI, HTTPException, Path, Query, Request, Response

from d3cas.snapshot import Snapshot

from ..common.replies import History, Weight
from ..common.state.catalogue import Frame
from ..common.state.past import Past
from .cache import SnapshotCache
from .desk import Desk
from .held import soon
from .questions import GroupName, Period
from .reads import CACHED, MISSING, answer_with
from .rendered import Rendered
from .view import View


def add_history(app: FastAPI, cache: SnapshotCache, past: Past) -> None:
    desk = Desk()

    @app.get("/v1/clusters/{id}/history", response_model=History, responses=CACHED | MISSING, tags=["past"])
    async def cluster_history(
        request: Request, cluster: Annotated[int, Path(alias="id")], group: GroupName
    ) -> Response:
        """A cluster's weight and centre over time, and its lineage. It may have died since."""
        view = await soon(cache.home_of, cluster, group)
        page = await desk.answer((cluster, view.key), partial(_of_cluster, past, view, cluster))
        return answer_with(cache, page, request)

    @app.get(
        "/v1/history",
        response_model=list[Weight],
        responses=CACHED | MISSING,
        tags=["past"],
    )
    async def history(request: Request, period: Annotated[Period, Query()]) -> Response:
        """Every cluster's weight over time, and the noise's, as flat rows for plots and Grafana."""
        view = await soon(cache.current, period.group)
        page = await desk.answer((period, view.key), partial(_of_all, past, view, period))
        return answer_with(cache, page, request)


def _snapshots(past: Past, view: View) -> Iterator[tuple[float, Frame | Snapshot]]:
    """Oldest first, ending with the one that is served."""
    newest = view.snapshot
    yield from (
        (frame.as_of, frame) for frame in past.of(view.group).frames() if frame.version < newest.version
    )
    if newest.as_of is not None:
        yield newest.as_of, newest


def _of_cluster(past: Past, view: View, id_: int) -> Rendered:
    points = [
        {"time": time, "version": snapshot.version, "weight": cluster.weight, "center": cluster.center}
        for time, snapshot in _snapshots(past, view)
        for cluster in snapshot.clusters
        if cluster.id == id_
    ]
    lineage = [event for event in view.kept_events if id_ in event.ids]
    if not points and not lineage:
        raise HTTPException(404, f"nothing is kept of a cluster {id_}")
    return Rendered.of({"id": id_, "points": points, "lineage": lineage})


def _of_all(past: Past, view: View, period: Period) -> Rendered:
    snapshots, (start, end) = list(_snapshots(past, view)), period.bounds
    # Each cluster goes by its last name throughout, so that naming it does not break its line in a chart.
    names = {cluster.id: cluster.name for _, snapshot in snapshots for cluster in snapshot.clusters}
    rows = [
        {"time": time, "version": snapshot.version, "cluster": id_, "name": names.get(id_), "weight": weight}
        for time, snapshot in snapshots
        if start <= time <= end
        for id_, weight in (*((one.id, one.weight) for one in snapshot.clusters), (-1, snapshot.noise.weight))
    ]
    return Rendered.of(rows)
