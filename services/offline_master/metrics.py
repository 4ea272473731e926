"""The master's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram


class Metrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self.leader = Gauge("d3cas_master_leader", "1 while this master holds the lease.", registry=registry)
        self.reports = Counter("d3cas_master_reports", "Messages merged from workers.", registry=registry)
        self.commits = Counter("d3cas_master_commits", "Writes to Redis.", registry=registry)
        self.rebuilds = Counter(
            "d3cas_master_rebuilds", "Times that Redis was rebuilt from the checkpoint.", registry=registry
        )
        self.lag = Gauge(
            "d3cas_master_lag", "Input offsets that have not reached the model.", registry=registry
        )
        self.workers = Gauge("d3cas_master_workers", "Workers that have flushed lately.", registry=registry)
        self.flush_seconds = Gauge(
            "d3cas_master_flush_seconds",
            "The least time between flushes that it asks for.",
            registry=registry,
        )
        self.clustering = Histogram(
            "d3cas_master_cluster_seconds", "Time to cluster a round's groups.", registry=registry
        )
        self.groups = Gauge("d3cas_master_groups", "Groups that have a model.", registry=registry)
        self.turns = Counter("d3cas_master_snapshots", "Snapshots made, of all groups.", registry=registry)
        self.longest_wait = Gauge(
            "d3cas_master_group_wait_seconds",
            "The longest that a group's new points have been waiting to be clustered.",
            registry=registry,
        )
