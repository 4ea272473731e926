"""A picture of the clusters, from an even sample of the rows."""

import math
import warnings
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from d3cas.arrays import Floats, Ints
from d3cas.errors import InputError
from d3cas.extras import install_command

from .labelling import Watcher
from .models import Found
from .report import counted, printable

try:
    from matplotlib import colormaps, rc_context
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ImportError:
    raise InputError(f"--plot needs an extra: {install_command('plot')}") from None

__all__ = ["Figure", "Plot", "rc_context"]  # so that one place says how to get Matplotlib

_MOST_POINTS = 50_000
_MOST_VALUES = 2_000_000
_MOST_NAMED = 20
_MOST_PANELS = 9
_LONGEST_TITLE = 50


@dataclass
class _Panel:
    group: Found
    share: float  # of its rows that are drawn
    parts: list[tuple[Floats, Ints]] = field(default_factory=list)


class Plot:
    """A panel for each of the largest groups, since each has a scale of its own."""

    def __init__(self, names: list[str], metric: str) -> None:
        self._names, self._metric = [printable(name) for name in names], metric
        self._random = np.random.default_rng(0)
        self._panels: dict[str | None, _Panel] = {}
        self._groups = 0

    def watch(self, found: list[Found]) -> Watcher:
        largest = sorted(found, key=lambda group: -group.snapshot.points_seen)[:_MOST_PANELS]
        room = min(_MOST_POINTS, _MOST_VALUES // len(self._names)) / len(largest)
        self._panels = {one.name: _Panel(one, room / max(one.snapshot.points_seen, 1)) for one in largest}
        self._groups = len(found)
        return self._add

    def _add(self, group: Found, points: Floats, labels: Ints) -> None:
        if panel := self._panels.get(group.name):
            chosen = self._random.random(len(points)) < panel.share
            panel.parts.append((points[chosen], labels[chosen]))

    def save(self, file: BinaryIO, suffix: str) -> None:
        across = math.ceil(math.sqrt(count := len(self._panels)))
        with rc_context({"text.parse_math": False}), warnings.catch_warnings():  # a name may hold a $
            warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
            figure = Figure(figsize=(6 + 3 * across, 5 + 2 * across), layout="constrained")
            for place, panel in enumerate(self._panels.values(), 1):
                self._draw(figure.add_subplot(math.ceil(count / across), across, place), panel)
            if count < self._groups:
                figure.suptitle(f"The {count} largest of {self._groups:,} groups")
            figure.savefig(file, format=suffix[1:], dpi=150)

    def _draw(self, axes: Axes, panel: _Panel) -> None:
        points, labels = map(np.concatenate, zip(*panel.parts, strict=True))
        flat, (across, up) = self._flatten(points, labels)
        ids, sizes = np.unique(labels[labels >= 0], return_counts=True)
        palette = colormaps["tab10"](np.delete(np.arange(10), 7))  # its grey is too like noise
        size = np.clip(20_000 / len(flat) / len(self._panels), 2, 25)
        dots = {"s": float(size), "linewidths": 0, "rasterized": True}
        axes.set(title=_title(panel.group), xlabel=across, ylabel=up)
        axes.locator_params(nbins=6)
        axes.scatter(*flat[labels < 0].T, color="0.75", **dots)  # type: ignore[arg-type]
        ranks = np.argsort(np.argsort(-sizes))[np.searchsorted(ids, labels[labels >= 0])]
        axes.scatter(*flat[labels >= 0].T, color=palette[ranks % len(palette)], **dots)  # type: ignore[arg-type]
        for cluster, (x, y) in _captions(flat, labels, ids[np.argsort(-sizes)[:_MOST_NAMED]]).items():
            axes.text(x, y, str(cluster), weight="bold", ha="center", va="center")

    def _flatten(self, points: Floats, labels: Ints) -> tuple[Floats, list[str]]:
        if self._metric == "geo":
            return points[:, ::-1], self._names[::-1]
        if len(self._names) == 1:
            return np.column_stack([points, labels]), [*self._names, "cluster"]
        if len(self._names) == 2:
            return points, self._names
        if self._metric == "cosine":
            points = points / np.linalg.norm(points, axis=1, keepdims=True)
        else:
            points = points / np.where(points.std(axis=0) > 0, points.std(axis=0), 1)
        centred = points - points.mean(axis=0)
        directions = np.resize(np.linalg.svd(centred, full_matrices=False).Vh[:2], (2, len(self._names)))
        return centred @ directions.T, ["first principal component", "second principal component"]


def _title(group: Found) -> str:
    title = f"{counted(len(group.snapshot.clusters), 'cluster')} in {counted(group.sizes.total(), 'row')}"
    name = "" if group.name is None else f"{printable(group.name[:_LONGEST_TITLE])}\n"
    return f"{name}{title}; noise is grey"


def _captions(flat: Floats, labels: Ints, clusters: Ints) -> dict[int, Floats]:
    """Where to write each id, leaving out those that would cover an earlier one."""
    room, places = np.ptp(flat, axis=0) / 30, dict[int, "Floats"]()
    for cluster in clusters.tolist():
        place = np.median(flat[labels == cluster], axis=0)
        if all((np.abs(place - other) > room).any() for other in places.values()):
            places[cluster] = place
    return places
