"""The routes for operators: status, probes and metrics."""

import time
from collections.abc import Callable, Iterator

from fastapi import FastAPI, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from d3cas.errors import D3CASError

from .cache import SnapshotCache
from .held import soon
from .inlet import Inlet
from .listing import Listing
from .questions import GroupName
from .reads import MISSING
from .schemas import Probe, Status


def add_health(app: FastAPI, cache: SnapshotCache, inlet: Inlet) -> None:
    def waiting_for() -> list[str]:
        return [what for what in (cache.missing, inlet.missing) if what]

    registry = CollectorRegistry()
    registry.register(_Metrics(cache, waiting_for))
    ProcessCollector(registry=registry)

    @app.get("/v1/status", responses=MISSING, tags=["operations"])
    async def status(group: GroupName) -> Status:
        """Counts, lag and staleness."""
        if group:
            await soon(cache.entry, group)
        return _status(cache, await soon(cache.listing), group, waiting_for())

    @app.get("/healthz", tags=["operations"])
    async def healthz() -> Probe:
        """200 while the process serves requests."""
        return Probe()

    @app.get("/readyz", tags=["operations"])
    async def readyz(request: Request) -> Probe:
        """200 when it can read the model and store points."""
        if missing := waiting_for():
            raise HTTPException(
                503, f"waiting for {'; '.join(missing)}" if request.state.admitted else "waiting"
            )
        return Probe()

    @app.get("/metrics", response_class=Response, tags=["operations"])
    def metrics() -> Response:
        """Metrics for Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


def _status(cache: SnapshotCache, listing: Listing, group: str, waiting_for: list[str]) -> Status:
    totals, committed = listing.totals(group), listing.status
    return Status(
        version=totals.version,
        as_of=totals.as_of,
        group=group or None,
        groups=listing.count,
        points_seen=totals.points_seen,
        points_waiting=totals.points_waiting,
        points_rejected=committed.points_rejected,
        clusters=totals.clusters,
        micro_clusters=totals.micro_clusters,
        lag=committed.lag,
        age=None if committed.committed_at is None else max(0.0, time.time() - committed.committed_at),
        stale=not cache.has_master,
        skipped_offsets=committed.skipped.offsets,
        skipped_summaries=committed.skipped.summaries,
        recovery=committed.recovery,
        waiting_for=waiting_for,
    )


class _Metrics(Collector):
    """No metric has a cluster's id or a group's name as a label, since series would pile up."""

    def __init__(self, cache: SnapshotCache, waiting_for: Callable[[], list[str]]) -> None:
        self._cache = cache
        self._waiting_for = waiting_for

    def collect(self) -> Iterator[Metric]:
        waiting_for = self._waiting_for()
        yield GaugeMetricFamily("d3cas_api_ready", "1 if the API reaches all it needs.", not waiting_for)
        try:
            listing = self._cache.listing()
        except D3CASError:  # a zero would look like a counter's reset
            return
        status, totals = _status(self._cache, listing, "", waiting_for), listing.totals("")
        yield CounterMetricFamily("d3cas_points_seen", "Points accepted and committed.", status.points_seen)
        yield CounterMetricFamily("d3cas_points_rejected", "Points rejected.", status.points_rejected)
        yield CounterMetricFamily("d3cas_skipped_offsets", "Input dropped unread.", status.skipped_offsets)
        yield CounterMetricFamily("d3cas_skipped_summaries", "Summaries lost.", status.skipped_summaries)
        yield GaugeMetricFamily("d3cas_snapshot_version", "The snapshot being served.", status.version)
        yield GaugeMetricFamily("d3cas_snapshot_stale", "1 if no master is known to be alive.", status.stale)
        yield GaugeMetricFamily("d3cas_clusters", "Clusters in the snapshot.", status.clusters)
        yield GaugeMetricFamily("d3cas_micro_clusters", "Micro-clusters in the bag.", status.micro_clusters)
        yield GaugeMetricFamily("d3cas_noise_weight", "The faded weight of the noise.", totals.noise)
        yield GaugeMetricFamily("d3cas_lag_offsets", "Input offsets not yet in the model.", status.lag)
        yield GaugeMetricFamily(
            "d3cas_points_waiting", "Points not yet in a snapshot.", status.points_waiting
        )
        if self._cache.group_by:
            yield GaugeMetricFamily("d3cas_groups", "Groups that have a model.", status.groups)
        if self._cache.group_by and listing.status.meaning:
            yield GaugeMetricFamily("d3cas_max_groups", "The most there may be.", listing.status.max_groups)
        if status.points_seen > status.points_waiting:  # a zero would make the first points look like a jump
            share = totals.weight and totals.noise / totals.weight
            yield GaugeMetricFamily("d3cas_noise_share", "The noise's share of all weight.", share)
        if status.age is not None:
            yield GaugeMetricFamily("d3cas_commit_age_seconds", "Time since the last commit.", status.age)
