"""`/v1/plot`: a snapshot, present or past, as the columns that the live page draws."""

import math
import threading
from collections.abc import Hashable
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from cachetools import LRUCache
from fastapi import FastAPI, HTTPException, Query, Request, Response

from d3cas.arrays import Floats
from d3cas.errors import InputError
from d3cas.results import Cluster
from d3cas.snapshot import Snapshot

from ..common.decoding import Layout
from ..common.state.catalogue import Frame
from ..common.state.past import Past
from .cache import SnapshotCache
from .projection import Projection
from .questions import GroupName
from .reads import MISSING
from .rendered import Rendered

MAX_DOTS = 16_000

_KEPT_PAGES, _KEPT_PROJECTIONS = 32, 512
_CENTER_VALUES = 3
_LISTED = 200  # clusters, in the page's table
_DIGITS = 6

Feature = Annotated[int | None, Query(ge=0, description="A feature's place, from 0. Give both or neither.")]


class Plotter:
    """Renders each view once, however many pages ask for it."""

    def __init__(self, layout: Layout) -> None:
        self._is_geo = layout.metric == "geo"
        self._time = None if layout.time in (layout.fields or ()) else layout.time
        self._text, self._count_by, self._only_counts = layout.text, layout.count_by, layout.only_counts
        named = ("map x", "map y") if layout.text else not layout.has_vector and layout.fields
        self._fields = list(named or (f"feature {place}" for place in range(layout.dimensions)))
        self._projections: LRUCache[str, Projection] = LRUCache(_KEPT_PROJECTIONS)
        self._pages: LRUCache[Hashable, Rendered] = LRUCache(_KEPT_PAGES)
        self._lock = threading.Lock()

    def page(self, group: str, source: Snapshot | Frame, x: int | None, y: int | None) -> Rendered:
        features, count = None if x is None or y is None else (x, y), len(self._fields)
        if (x is None) != (y is None) or max(features or (0,)) >= count:
            raise InputError(f"give both x and y, each from 0 to {count - 1}, or neither")
        if features is None and count == 2:
            features = (1, 0) if self._is_geo else (0, 1)
        identity = (isinstance(source, Frame), source.version, source.as_of, source.points_seen, features)
        with self._lock:
            projection = self._projections.setdefault(group, Projection())
            if (page := self._pages.get((identity, projection, projection.generation))) is None:
                page = Rendered.of({"group": group or None} | self._render(source, features, projection))
                self._pages[identity, projection, projection.generation] = page
            return page

    def _render(
        self, source: Snapshot | Frame, features: tuple[int, int] | None, projection: Projection
    ) -> dict[str, Any]:
        if isinstance(source, Snapshot):
            centers, weights = source.micro_clusters.center, source.micro_clusters.weight
        else:
            centers, weights = source.centers.astype(float), source.weights.astype(float)
        rows = slice(None, None, math.ceil(len(weights) / MAX_DOTS) or 1)
        centers, weights, labels = centers[rows], weights[rows], source.labels[rows]
        if features is not None:
            places, titles = centers[:, features], [self._fields[place] for place in features]
        elif len(self._fields) == 1:
            places, titles = np.column_stack([centers[:, 0], weights]), [self._fields[0], "weight"]
        else:
            # The past is drawn along the present's axes, so that the slider moves only the data.
            if isinstance(source, Snapshot) or not projection.generation:
                clustered = centers[labels >= 0]
                projection.follow(clustered if len(clustered) else centers, source.parameters.scale)
            places, titles = projection.apply(centers), ["component 1", "component 2"]
        return {
            "version": source.version,
            "as_of": source.as_of,
            "points_seen": source.points_seen,
            "clusters": [_brief(cluster, rank) for rank, cluster in enumerate(source.clusters)],
            "noise": {"weight": source.noise.weight, "share": source.noise.share},
            "notes": source.notes,
            "metric": source.parameters.metric,
            "fields": self._fields,
            "time": self._time,
            "text": self._text,
            "count_by": self._count_by,
            "only_counts": self._only_counts,
            "features": features,
            "titles": titles,
            "micro_clusters": source.noise.micro_clusters + sum(c.micro_clusters for c in source.clusters),
            "x": _rounded(places[:, 0]),
            "y": _rounded(places[:, 1]),
            "weight": _rounded(weights),
            "cluster": labels.tolist(),
        }


def _brief(cluster: Cluster, rank: int) -> dict[str, Any]:
    examples = cluster.examples if rank < _LISTED else []
    return vars(cluster) | {"center": cluster.center[:_CENTER_VALUES], "extent": None, "examples": examples}


def _rounded(values: Floats) -> list[float]:
    """To a millionth of their spread, which is finer than a screen and a third of the text."""
    if len(values) and (spread := np.ptp(values)) > 1e-100:
        values = values.round(_DIGITS - math.ceil(math.log10(spread)))
    return list(values.tolist())


def add_plot(app: FastAPI, cache: SnapshotCache, past: Past, layout: Layout) -> None:
    plotter = Plotter(layout)

    @lru_cache(_KEPT_PAGES)  # every open page asks after every snapshot
    def times_after(group: str, _commit: float | None) -> list[float]:
        return sorted({frame.as_of for frame in past.of(group).catalogue().frames})

    # Not async: rendering and the store both block.
    @app.get("/v1/plot", responses=MISSING, tags=["page"])
    def plot(
        request: Request,
        group: GroupName,
        x: Feature = None,
        y: Feature = None,
        at: Annotated[float | None, Query(allow_inf_nan=False, description="In epoch seconds.")] = None,
    ) -> Response:
        """The micro-clusters as columns, along two features or a steady projection, and their clusters."""
        snapshot = cache.current(group).snapshot
        if (source := snapshot if at is None else past.of(group).served_at(at)) is None:
            raise HTTPException(404, "no snapshot is kept from that time")
        return plotter.page(group, source, x, y).answer(request, {})

    @app.get("/v1/plot/times", responses=MISSING, tags=["page"])
    def plot_times(group: GroupName) -> list[float]:
        """The times of the snapshots that are kept, oldest first."""
        return times_after(cache.entry(group).name, cache.status.committed_at)
