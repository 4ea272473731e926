"""One picture of every row on the page that has a ratio to a peer and a target for it."""

import re
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .page import Rows

MET, MISSED = "#2a78b5", "#e08a2e"
TARGET = {"marker": "|", "markersize": 13, "markeredgewidth": 2, "color": "black", "linestyle": ""}
_MEASURED = re.compile(r"/|\b(ratio|target|ms|seconds)\b")


class Result(NamedTuple):
    label: str
    ratio: float
    target: float


def results(tables: dict[str, Rows]) -> list[Result]:
    return [
        Result(f"{name}: {_label(row)}", *(float(row[key].replace(",", "")) for key in ("ratio", "target")))
        for name, rows in tables.items()
        for row in rows
        if row.get("ratio") and row.get("target")
    ]


def _label(row: dict[str, str]) -> str:
    """The cells before the first measurement. A bare number needs its column's name."""
    columns = [column for column in takewhile(lambda name: not _MEASURED.search(name), row) if row[column]]
    return ", ".join(f"{row[c]} {c}" if re.fullmatch(r"[\d,.]+", row[c]) else row[c] for c in columns)


def draw(tables: dict[str, Rows], path: Path) -> None:
    if not (shown := results(tables)):
        return
    labels, ratios, targets = zip(*shown, strict=True)
    places = range(len(shown))
    left, right = min(1, *ratios, *targets) / 2, max(1, *ratios, *targets) * 2
    figure = Figure(figsize=(11, 1.2 + 0.24 * len(shown)), layout="constrained")
    axes = figure.subplots()
    colours = [MET if result.ratio >= result.target else MISSED for result in shown]
    axes.barh(places, ratios, height=0.6, color=colours)
    axes.plot(targets, places, **TARGET)
    for place, (_, ratio, target) in enumerate(shown):
        text = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"
        axes.text(max(ratio, target) * 1.08, place, text, va="center", fontsize=9)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set(xscale="log", xlim=(left, right), ylim=(len(shown) - 0.4, -0.6))
    axes.set_xlabel("speed as a multiple of the peer's (log scale)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.set_yticks(places, labels, fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    keys = [Patch(color=MET), Patch(color=MISSED), Line2D([], [], **TARGET)]
    figure.legend(keys, ["met", "missed", "target"], loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)
