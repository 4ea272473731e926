"""The table of clusters with which `d3cas cluster` ends."""

from collections import Counter

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from d3cas.results import Cluster
from d3cas.snapshot import Snapshot

from .report import counted, printable, say

NOISE = -1
_CLUSTERS_SHOWN = 30
_FEATURES_SHOWN = 4
_TRAITS_SHOWN = 2
_WIDEST = 160


def print_clusters(snapshot: Snapshot, sizes: Counter[int], features: list[str]) -> None:
    rows = sizes.total()
    shown = [printable(name) for name in features[:_FEATURES_SHOWN]]
    columns = (
        Column(Text(name), justify="right", overflow="fold")
        for name in ("cluster", "rows", "share", *shown, "radius")
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    if any(cluster.traits for cluster in snapshot.clusters):
        table.add_column("set apart by", overflow="fold")
    clusters = sorted(snapshot.clusters, key=lambda cluster: -sizes[cluster.id])
    for cluster in clusters[:_CLUSTERS_SHOWN]:
        centre = (f"{value:.6g}" for value in cluster.center[: len(shown)])
        size, traits = sizes[cluster.id], [_traits(cluster, features)] if cluster.traits else []
        table.add_row(
            str(cluster.id), f"{size:,}", f"{size / rows:.1%}", *centre, f"{cluster.radius:.3g}", *traits
        )
    if rest := clusters[_CLUSTERS_SHOWN:]:
        size = sum(sizes[cluster.id] for cluster in rest)
        table.add_row(f"{len(rest):,} more", f"{size:,}", f"{size / rows:.1%}")
    table.add_row("noise", f"{sizes[NOISE]:,}", f"{sizes[NOISE] / rows:.1%}")
    for note in snapshot.notes:
        say(note)
    say(f"{counted(len(clusters), 'cluster')} in {counted(rows, 'row')}:")
    console = Console(stderr=True)
    # A narrow terminal wraps whole lines, which is easier to read than numbers broken in two.
    console.width = max(console.width, _WIDEST)
    console.print(table)


def _traits(cluster: Cluster, features: list[str]) -> Text:
    """The model was given bare arrays, so its fields are column numbers."""
    words = (
        f"{'high' if trait.deviations > 0 else 'low'} {printable(features[int(trait.field)])}"
        for trait in cluster.traits[:_TRAITS_SHOWN]
    )
    return Text(", ".join(words))
