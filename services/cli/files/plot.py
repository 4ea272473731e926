"""A picture of the clusters, from an even sample of the rows."""

from typing import BinaryIO

import numpy as np

from d3cas.arrays import Floats, Ints
from d3cas.errors import InputError

from .report import printable

try:
    from matplotlib import colormaps, rc_context
    from matplotlib.figure import Figure
except ImportError:
    raise InputError('--plot needs Matplotlib: in the d3cas folder, run pip install ".[plot]"') from None

__all__ = ["Figure", "Plot", "rc_context"]  # so that one place says how to get Matplotlib

_MOST_POINTS = 50_000
_MOST_VALUES = 2_000_000
_MOST_NAMED = 20


class Plot:
    def __init__(self, names: list[str], metric: str, rows: int) -> None:
        self._names, self._metric = [printable(name) for name in names], metric
        self._share = min(_MOST_POINTS, _MOST_VALUES // len(names)) / rows
        self._random = np.random.default_rng(0)
        self._parts: list[tuple[Floats, Ints]] = []

    def add(self, points: Floats, labels: Ints) -> None:
        chosen = self._random.random(len(points)) < self._share
        self._parts.append((points[chosen], labels[chosen]))

    def save(self, file: BinaryIO, suffix: str, title: str) -> None:
        points, labels = map(np.concatenate, zip(*self._parts, strict=True))
        flat, (across, up) = self._flatten(points, labels)
        ids, sizes = np.unique(labels[labels >= 0], return_counts=True)
        palette = colormaps["tab10"](np.delete(np.arange(10), 7))  # its grey is too like noise
        dots = {"s": float(np.clip(20_000 / len(flat), 2, 25)), "linewidths": 0, "rasterized": True}
        with rc_context({"text.parse_math": False}):  # a field's name may hold a $
            figure = Figure(figsize=(9, 7), layout="constrained")
            axes = figure.add_subplot(title=title, xlabel=across, ylabel=up)
            axes.scatter(*flat[labels < 0].T, color="0.75", **dots)  # type: ignore[arg-type]
            ranks = np.argsort(np.argsort(-sizes))[np.searchsorted(ids, labels[labels >= 0])]
            axes.scatter(*flat[labels >= 0].T, color=palette[ranks % len(palette)], **dots)  # type: ignore[arg-type]
            for cluster, (x, y) in _captions(flat, labels, ids[np.argsort(-sizes)[:_MOST_NAMED]]).items():
                axes.text(x, y, str(cluster), weight="bold", ha="center", va="center")
            figure.savefig(file, format=suffix[1:], dpi=150)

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


def _captions(flat: Floats, labels: Ints, clusters: Ints) -> dict[int, Floats]:
    """Where to write each id, leaving out those that would cover an earlier one."""
    room, places = np.ptp(flat, axis=0) / 30, dict[int, "Floats"]()
    for cluster in clusters.tolist():
        place = np.median(flat[labels == cluster], axis=0)
        if all((np.abs(place - other) > room).any() for other in places.values()):
            places[cluster] = place
    return places
