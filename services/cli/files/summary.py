"""The tables with which the file commands end."""

from collections import Counter
from collections.abc import Callable

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from d3cas.arrays import Ints
from d3cas.results import Cluster

from .models import Found
from .report import counted, printable, say

NOISE = -1
_CLUSTERS_SHOWN = 30
_NOTED_SHOWN = 3
_FEATURES_SHOWN = 4
_TRAITS_SHOWN = 2
_TERMS_SHOWN = 8
_LONGEST_EXCERPT = 80
_WIDEST = 160


def print_clusters(found: list[Found], features: list[str]) -> None:
    shown = [printable(name) for name in features[:_FEATURES_SHOWN]]
    has_traits = any(cluster.traits for group in found for cluster in group.snapshot.clusters)
    table = _table(["cluster", "rows", "share", *shown, "radius"], "set apart by" if has_traits else None)

    def cells(cluster: Cluster) -> list[str | Text]:
        centre = (f"{value:.6g}" for value in cluster.center[: len(shown)])
        return [*centre, f"{cluster.radius:.3g}", *([_traits(cluster, features)] if has_traits else [])]

    _print_sizes(table, found, cells, "cluster")


def print_topics(found: list[Found]) -> None:
    def cells(topic: Cluster) -> list[str | Text]:
        return [_excerpt(", ".join(topic.terms[:_TERMS_SHOWN]))]

    _print_sizes(_table(["cluster", "rows", "share"], "terms"), found, cells, "topic")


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


def print_campaigns(sizes: Ints, examples: dict[int, str]) -> None:
    """`sizes` has every campaign, and `examples` those to show."""
    table = _table(["campaign", "copies"], "first text")
    for campaign, text in examples.items():
        table.add_row(str(campaign), f"{sizes[campaign]:,}", _excerpt(text))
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
    table: Table, found: list[Found], cells: Callable[[Cluster], list[str | Text]], noun: str
) -> None:
    rows, noise = sum(one.sizes.total() for one in found), sum(one.sizes[NOISE] for one in found)
    clusters = [
        (group.sizes[group.first_id + cluster.id], group, cluster)
        for group in found
        for cluster in group.snapshot.clusters
    ]
    clusters.sort(key=lambda one: -one[0])
    if is_grouped := found[0].name is not None:
        table.add_column("group", overflow="fold")
    for size, group, cluster in clusters[:_CLUSTERS_SHOWN]:
        name = [] if group.name is None else [_excerpt(group.name)]
        table.add_row(str(group.first_id + cluster.id), *_share(size, rows), *cells(cluster), *name)
    if rest := clusters[_CLUSTERS_SHOWN:]:
        table.add_row(f"{len(rest):,} more", *_share(sum(size for size, _, _ in rest), rows))
    table.add_row("noise", *_share(noise, rows))
    largest = sorted(found, key=lambda group: -group.sizes.total())
    _say_notes(largest)
    if is_grouped:
        _print_group_sizes(largest, rows, noun)
    say(f"{counted(len(clusters), noun)} in {counted(rows, 'row')}:")
    _print(table)


def _say_notes(found: list[Found]) -> None:
    noted = [group for group in found if group.snapshot.notes]
    for group in noted[:_NOTED_SHOWN]:
        for note in group.snapshot.notes:
            say(note if group.name is None else f"Group {group.name!r}: {note}")
    if more := len(noted[_NOTED_SHOWN:]):
        say(f"The notes on {counted(more, 'smaller group')} are not shown.")


def _print_group_sizes(found: list[Found], rows: int, noun: str) -> None:
    table = _table(["rows", "share", f"{noun}s", "noise"], "group")
    named = [(_excerpt(group.name or ""), [group]) for group in found[:_CLUSTERS_SHOWN]]
    if rest := found[_CLUSTERS_SHOWN:]:
        named.append((Text(f"({len(rest):,} more)"), rest))
    for name, own in named:
        size, noise = sum(one.sizes.total() for one in own), sum(one.sizes[NOISE] for one in own)
        clusters = sum(len(one.snapshot.clusters) for one in own)
        table.add_row(*_share(size, rows), f"{clusters:,}", f"{noise / size:.1%}", name)
    say(f"{counted(len(found), 'group')}:")
    _print(table)


def _share(size: int, rows: int) -> tuple[str, str]:
    return f"{size:,}", f"{size / rows:.1%}"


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
