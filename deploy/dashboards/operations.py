"""How the services are doing. Every API reports the whole deployment's counts, so those take the maximum."""

from grafana_foundation_sdk.builders import dashboard

from .parts import board, figure, graph, signal
from .queries import promql

_FIRING = 'count(ALERTS{alertname=~"D3cas.+", alertstate="firing"}) or vector(0)'


def build() -> dashboard.Dashboard:
    return board(
        "operations",
        [
            signal("Alerts firing", _FIRING, below_one="green", from_one="red"),
            signal("Leaders", "sum(d3cas_master_leader) or vector(0)", below_one="red", from_one="green"),
            signal(
                "APIs with a stale snapshot", "sum(d3cas_snapshot_stale)", below_one="green", from_one="red"
            ),
            figure("Workers with partitions", "sum(d3cas_worker_partitions > bool 0) or vector(0)"),
            graph(
                "Rate",
                "Points a second that reach the model, and each worker's part.",
                "short",
                promql(f"max({_rate('d3cas_points_seen_total')})", "all"),
                promql(_rate("d3cas_worker_points_total"), "{{instance}}"),
            ),
            graph(
                "Lag",
                "Input offsets that have not reached the model.",
                "short",
                promql("max(d3cas_lag_offsets)", "offsets"),
            ),
            graph(
                "Rejections and losses",
                "A second. The topic NAME.rejected gives the reasons for rejections.",
                "short",
                promql(f"max({_rate('d3cas_points_rejected_total')})", "points rejected"),
                promql(f"max({_rate('d3cas_skipped_offsets_total')})", "input dropped unread"),
                promql(f"max({_rate('d3cas_skipped_summaries_total')})", "summaries dropped unread"),
            ),
            graph(
                "Interval time",
                "The master's time to cluster one round. Snapshots slow down past half of --interval.",
                "s",
                promql(f"{_passes('sum')} / {_passes('count')}", "mean"),
                promql(f"histogram_quantile(0.95, {_passes('bucket')})", "95th percentile"),
            ),
            graph(
                "Bag size",
                "Micro-clusters, of all groups together.",
                "short",
                promql("max(d3cas_micro_clusters)", "micro-clusters"),
            ),
            graph(
                "Groups",
                "Groups that have a model, which --max-groups limits. A stream without --group-by is one.",
                "short",
                promql(_of_leader("d3cas_master_groups"), "groups"),
            ),
            graph(
                "Snapshots",
                "A second, of all groups together. Only a group that has changed gets one.",
                "short",
                promql(f"sum({_rate('d3cas_master_snapshots_total')})", "snapshots"),
            ),
            graph(
                "Longest wait",
                "How long any group's new points have waited for their turn to be clustered.",
                "s",
                promql(_of_leader("d3cas_master_group_wait_seconds"), "longest wait"),
            ),
            graph(
                "Leader",
                "1 for the master that holds the lease, and 0 for a standby.",
                "short",
                promql("d3cas_master_leader", "{{instance}}"),
            ),
            graph(
                "Processor",
                "Cores in use. A worker that stays near 1 needs company.",
                "short",
                promql(_rate('process_cpu_seconds_total{job=~"d3cas-.+"}'), "{{job}} {{instance}}"),
            ),
            graph(
                "Memory",
                "Resident memory.",
                "bytes",
                promql('process_resident_memory_bytes{job=~"d3cas-.+"}', "{{job}} {{instance}}"),
            ),
        ],
    )


def _rate(counter: str) -> str:
    return f"rate({counter}[$__rate_interval])"


def _of_leader(gauge: str) -> str:
    """A master that has lost the lease keeps its last values."""
    return f"max({gauge} and d3cas_master_leader == 1)"


def _passes(part: str) -> str:
    """A part of the histogram of clustering passes, over all masters."""
    return f"sum by (le) ({_rate(f'd3cas_master_cluster_seconds_{part}')})"
