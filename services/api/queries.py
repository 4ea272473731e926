"""The answers to /v1/clusters with a query: the past, other settings, k-means and outlines."""

from collections.abc import Hashable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import msgspec
import numpy as np
from fastapi import HTTPException

from d3cas.arrays import Floats, Ints
from d3cas.errors import InputError
from d3cas.outlines import outline
from d3cas.results import Cluster
from d3cas.snapshot import Snapshot
from d3cas.views import Served, Views, coarseness_notes, identified

from ..common.decoding import Layout
from ..common.state.catalogue import Catalogue, Frame
from ..common.state.past import Past, Window
from .cache import SnapshotCache
from .desk import Desk
from .held import soon
from .questions import Question
from .rendered import Rendered
from .view import View, described

GEOJSON = "application/geo+json"


class Queries:
    def __init__(self, cache: SnapshotCache, past: Past, layout: Layout) -> None:
        self._cache, self._past, self._layout = cache, past, layout
        # Apart, so that a look-up never waits for a clustering.
        self._clustering, self._looking_up = Desk(), Desk()

    async def answer(self, question: Question) -> Rendered:
        if question.is_plain:
            return await soon(self._cache.clusters, question.group)
        view = await soon(self._cache.current, question.group)
        if question.format == "geojson" and self._layout.metric != "geo":
            raise InputError("format=geojson needs geo clusters: start d3cas with --lat and --lon")
        if self._layout.text and (question.has_span or question.retunes or question.k is not None):
            raise InputError(
                "topics cannot be clustered anew, so window, from, to, eps, min_weight and k are for points: "
                "ask with at for the topics of the past"
            )
        is_look_up = question.at is not None and question.format == "json"
        desk = self._looking_up if is_look_up else self._clustering
        if question.has_span:  # any commit may add to the past
            key: Hashable = (question, view.key, self._cache.status.serial)
            return await desk.answer(key, partial(self._of_span, question, view))
        work = self._of_bag if question.at is None else partial(self._served_at, question.at)
        return await desk.answer((question, view.key), partial(work, question, view))

    def _served_at(self, time: float, question: Question, view: View) -> Rendered:
        if view.snapshot.as_of is not None and time >= view.snapshot.as_of:
            return _page(question, view.snapshot, view.snapshot.clusters)
        past = self._past.of(view.group)
        if (frame := past.served_at(time)) is None:
            kept = past.catalogue().frames
            oldest = f"the oldest is of {_written(kept[0].as_of)}" if kept else "none is kept yet"
            raise HTTPException(404, f"no snapshot is kept from that time or before: {oldest}")
        return _page(question, frame, frame.clusters)

    def _of_bag(self, question: Question, view: View) -> Rendered:
        served = view.snapshot
        if not question.retunes and question.k is None:
            return _page(question, served, served.clusters)
        views = self._views(question, self._past.of(view.group).catalogue())
        found = views.of_bag(served) if question.k is None else views.k_means(served, question.k)
        notes = [*found.notes, *coarseness_notes(served.micro_clusters, question.eps)]
        found = replace(found, version=served.version, notes=notes)
        return _page(question, found, identified(found, _served(served, view)))

    def _of_span(self, question: Question, view: View) -> Rendered:
        past = self._past.of(view.group)
        catalogue = past.catalogue()
        window = past.window(*question.span(view.snapshot.as_of or 0.0))
        then = _nearest(past, window.end, view.snapshot, catalogue)
        views = self._views(question, catalogue)
        served = _served(then, view)
        # A span that has closed keeps its answer while the stream goes on.
        key = (
            view.group,
            window.key,
            views,
            question.k,
            question.format,
            then.version,
            *served.names.items(),
        )
        return self._clustering.kept(key, partial(_of_window, question, window, views, served, then.version))

    def _views(self, question: Question, catalogue: Catalogue) -> Views:
        layout = self._layout
        parameters = replace(catalogue.parameters, metric=layout.metric)
        if question.eps is not None:
            parameters = replace(parameters, eps=question.eps, radius=None)
        if question.min_weight is not None:
            parameters = replace(parameters, min_weight=question.min_weight)
        return Views(parameters, layout.dimensions, None if layout.has_vector else layout.fields)


def _nearest(past: Past, time: float | None, newest: Snapshot, catalogue: Catalogue) -> Snapshot | Frame:
    """What was served nearest to this time."""
    if time is None or newest.as_of is None:
        return newest
    times = [newest.as_of, *(frame.as_of for frame in catalogue.frames)]
    nearest = min(times, key=lambda as_of: abs(as_of - time))
    return newest if nearest == newest.as_of else past.served_at(nearest) or newest


def _of_window(question: Question, window: Window, views: Views, served: Served, version: int) -> Rendered:
    found = views.of_rows(window.rows, window.end)
    if question.k is not None:
        found = views.k_means(found, question.k)
    notes = [*found.notes, *window.notes, *coarseness_notes(window.rows, found.parameters.eps)]
    if window.rows is None:
        notes.append("No points are kept from this span.")
    span = None if window.rows is None else {"from": window.start, "to": window.end}
    found = replace(found, version=version, notes=notes)
    return _page(question, found, identified(found, served), span=span)


def _served(source: Snapshot | Frame, view: View) -> Served:
    """A cluster that still lives goes by its present name."""
    names = {cluster.id: view.names.get(cluster.id, cluster.name) for cluster in source.clusters}
    if isinstance(source, Frame):
        return Served(
            source.centers, source.weights.astype(np.float64), source.labels.astype(np.int64), names
        )
    return Served(source.micro_clusters.center, source.micro_clusters.weight, source.labels, names)


def _page(question: Question, source: Snapshot | Frame, clusters: list[Cluster], **more: object) -> Rendered:
    """`clusters` are those of `source`, in its order, under the ids that the answer gives them."""
    answer = described(source, clusters, question.group)
    answer |= more
    if question.format == "json":
        return Rendered.of(answer)
    centers, radii, labels = _places(source)
    features = []
    for own, cluster, listed in zip(source.clusters, clusters, answer.pop("clusters"), strict=True):
        rows = labels == own.id
        shape = outline(cluster, centers[rows], None if radii is None else radii[rows])
        features.append({"type": "Feature", "id": cluster.id, "geometry": shape, "properties": listed})
    return Rendered(
        msgspec.json.encode({"type": "FeatureCollection", "features": features} | answer), GEOJSON
    )


def _places(source: Snapshot | Frame) -> tuple[Floats, Floats | None, Ints]:
    if isinstance(source, Frame):
        return source.centers.astype(np.float64), None, source.labels.astype(np.int64)
    return source.micro_clusters.center, source.micro_clusters.radius, source.labels


def _written(time: float) -> str:
    try:
        return datetime.fromtimestamp(time, UTC).isoformat()
    except (ValueError, OverflowError):
        return str(time)
