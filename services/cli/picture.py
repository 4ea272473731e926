"""A two-dimensional snapshot as a scatter plot and a table, in text."""

import numpy as np
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from d3cas.snapshot import Snapshot

_COLOURS = ("cyan", "magenta", "yellow", "green", "blue", "red", "dark_orange", "purple", "turquoise2")
_TABLE_WIDTH = 34
_WAITING = "Waiting for the first snapshot."


def headline(snapshot: Snapshot) -> str:
    if not snapshot.points_seen:
        return _WAITING
    count = len(snapshot.clusters)
    clusters = "1 cluster" if count == 1 else f"{count} clusters"
    return f"{snapshot.points_seen:,} points, {clusters}, noise weight {snapshot.noise.weight:,.0f}"


class Picture:
    """Its frame only ever widens, so that what moves on the screen moves in the data."""

    def __init__(self) -> None:
        self._low, self._high = np.full(2, np.inf), np.full(2, -np.inf)
        self._waiting = Spinner("dots", _WAITING)

    def draw(self, snapshot: Snapshot, width: int, height: int) -> RenderableType:
        if not len(snapshot.micro_clusters):
            return self._waiting
        columns, rows = min(max(width - _TABLE_WIDTH - 6, 10), 72), min(max(height - 9, 5), 28)
        sides = Table.grid(padding=(0, 1))
        sides.add_row(Panel(self._plot(snapshot, columns, rows), expand=False), _table(snapshot, rows))
        return Group(sides, Text(headline(snapshot)))

    def _plot(self, snapshot: Snapshot, columns: int, rows: int) -> Text:
        bag = snapshot.micro_clusters
        self._low = np.minimum(self._low, bag.center.min(axis=0))
        self._high = np.maximum(self._high, bag.center.max(axis=0))
        shares = (bag.center - self._low) / np.maximum(self._high - self._low, 1e-12)
        cells = np.rint(shares * (columns - 1, rows - 1)).astype(int).tolist()
        # A cell shows its heaviest micro-cluster, which is written last.
        shown = {tuple(cells[row]): int(snapshot.labels[row]) for row in np.argsort(bag.weight)}
        lines = (Text.assemble(*(_mark(shown.get((x, y))) for x in range(columns))) for y in range(rows))
        return Text("\n").join(reversed(list(lines)))


def _mark(label: int | None) -> tuple[str, str]:
    if label is None:
        return " ", ""
    return ("·", "bright_black") if label < 0 else ("●", _COLOURS[label % len(_COLOURS)])


def _table(snapshot: Snapshot, rows: int) -> Table:
    table = Table("id", "weight", "centre", box=None)
    for cluster in snapshot.clusters[:rows]:
        centre = ", ".join(f"{value:.1f}" for value in cluster.center)
        table.add_row(Text.assemble(_mark(cluster.id), f" {cluster.id}"), f"{cluster.weight:,.0f}", centre)
    return table
