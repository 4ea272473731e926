"""The worker's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge


class Metrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self.accepted = Counter("d3cas_worker_points", "Points in committed summaries.", registry=registry)
        self.rejected = Counter("d3cas_worker_rejected", "Points in committed rejections.", registry=registry)
        self.skipped = Counter(
            "d3cas_worker_skipped", "Offsets that Kafka dropped unread.", registry=registry
        )
        self.passed_over = Counter(
            "d3cas_worker_passed_over", "Tombstones, and records that --where left out.", registry=registry
        )
        self.aborts = Counter("d3cas_worker_aborts", "Flushes that did not commit.", registry=registry)
        self.owned = Gauge("d3cas_worker_partitions", "Partitions that this worker reads.", registry=registry)
        self.paused = Gauge("d3cas_worker_paused", "Partitions that wait for the clock.", registry=registry)
