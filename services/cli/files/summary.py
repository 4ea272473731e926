"""The tables with which the file commands end."""

from collections import Counter
from collections.abc import Callable

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from d3cas.arrays import Ints
from d3cas.results import Cluster
from d3cas.snapshot import Snapshot

from .report import counted, printable, say

NOISE = -1
_CLUSTERS_SHOWN = 30
_FEATURES_SHOWN = 4
_TRAITS_SHOWN = 2
_TERMS_SHOWN = 8
_LONGEST_EXCERPT = 80
_WIDEST = 160


def print_clusters(snapshot: Snapshot, sizes: Counter[int], features: list[str]) -> None:
    shown = [printable(name) for name in features[:_FEATURES_SHOWN]]
    has_traits = any(cluster.traits for cluster in snapshot.clusters)
    table = _table(["cluster", "rows", "share", *shown, "radius"], "set apart by" if has_traits else None)

    def cells(cluster: Cluster) -> list[str | Text]:
        centre = (f"{value:.6g}" for value in cluster.center[: len(shown)])
        return [*centre, f"{cluster.radius:.3g}", *([_traits(cluster, features)] if cluster.traits else [])]

    _print_sizes(table, snapshot, sizes, cells, "cluster")


def print_topics(snapshot: Snapshot, sizes: Counter[int]) -> None:
    def cells(topic: Cluster) -> list[str | Text]:
        return [_excerpt(", ".join(topic.terms[:_TERMS_SHOWN]))]

    _print_sizes(_table(["cluster", "rows", "share"], "terms"), snapshot, sizes, cells, "topic")


def print_k_clusters(labels: Ints, terms: list[list[str]]) -> None:
    table, sizes = _table(["cluster", "rows", "share"], "top terms"), Counter(labels.tolist())
    for cluster, top in sorted(enumerate(terms), key=lambda pair: -sizes[pair[0]]):
        table.add_row(
            str(cluster),
            f"{sizes[cluster]:,}",
            f"{sizes[cluster] / len(labels):.1%}",
            _excerpt(", ".join(top)),
        )
    if sizes[NOISE]:
        table.add_row("-1", f"{sizes[NOISE]:,}", f"{sizes[NOISE] / len(labels):.1%}", "(empty rows)")
    _print(table)


def print_groups(sizes: Ints, examples: dict[int, str]) -> None:
    """`sizes` has every group, and `examples` those to show."""
    table = _table(["group", "copies"], "first text")
    for group, text in examples.items():
        table.add_row(str(group), f"{sizes[group]:,}", _excerpt(text))
    if more := len(sizes) - len(examples):
        table.add_row(f"{more:,} more", f"{sizes.sum() - sizes[list(examples)].sum():,}")
    _print(table)


def _table(numbers: list[str], words: str | None) -> Table:
    columns = (Column(Text(name), justify="right", overflow="fold") for name in numbers)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    if words:
        table.add_column(words, overflow="fold")
    return table


def _print_sizes(
    table: Table,
    snapshot: Snapshot,
    sizes: Counter[int],
    cells: Callable[[Cluster], list[str | Text]],
    noun: str,
) -> None:
    rows = sizes.total()
    clusters = sorted(snapshot.clusters, key=lambda cluster: -sizes[cluster.id])
    for cluster in clusters[:_CLUSTERS_SHOWN]:
        size = sizes[cluster.id]
        table.add_row(str(cluster.id), f"{size:,}", f"{size / rows:.1%}", *cells(cluster))
    if rest := clusters[_CLUSTERS_SHOWN:]:
        size = sum(sizes[cluster.id] for cluster in rest)
        table.add_row(f"{len(rest):,} more", f"{size:,}", f"{size / rows:.1%}")
    table.add_row("noise", f"{sizes[NOISE]:,}", f"{sizes[NOISE] / rows:.1%}")
    for note in snapshot.notes:
        say(note)
    say(f"{counted(len(clusters), noun)} in {counted(rows, 'row')}:")
    _print(table)


def _print(table: Table) -> None:
    console = Console(stderr=True)
    # A narrow terminal wraps whole lines, which is easier to read than numbers broken in two.
    console.width = max(console.width, _WIDEST)
    console.print(table)


def _excerpt(text: str) -> Text:
    excerpt = Text(" ".join(printable(text[: 10 * _LONGEST_EXCERPT]).split()))
    excerpt.truncate(_LONGEST_EXCERPT, overflow="ellipsis")
    return excerpt


def _traits(cluster: Cluster, features: list[str]) -> Text:
    """The model was given bare arrays, so its fields are column numbers."""
    words = (
        f"{'high' if trait.deviations > 0 else 'low'} {printable(features[int(trait.field)])}"
        for trait in cluster.traits[:_TRAITS_SHOWN]
    )
    return Text(", ".join(words))
