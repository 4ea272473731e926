"""A table of micro-clusters: what summaries, the bag and snapshots are made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .arrays import Floats, Ints, Mask, read_only
from .bag.rows import Rows, are_possible, pool
from .checks import MAX_MAGNITUDE, MAX_WEIGHT
from .metrics import METRICS
from .order import even_steps
from .parameters import Metric


@dataclass(frozen=True, eq=False)
class MicroClusters:
    """One row for each group of nearby points. Rows merge exactly, wherever the data lies.

    `mean` and `scatter` are (rows, width), over the metric's positions; `scatter` is the weighted sum of
    squared deviations from the mean. The other columns are (rows,), and times are in seconds.
    """

    metric: Metric
    weight: Floats
    mean: Floats
    scatter: Floats
    first_seen: Floats
    last_seen: Floats

    def __post_init__(self) -> None:
        # Kernels do not check bounds, so a table read from outside must be whole.
        if not (
            self.mean.ndim == 2
            and self.mean.shape == self.scatter.shape
            and self.weight.shape == self.first_seen.shape == self.last_seen.shape == self.mean.shape[:1]
        ):
            raise ValueError("the columns of the micro-clusters differ in shape")

    @classmethod
    def zeros(cls, metric: Metric, width: int, rows: int = 0) -> Self:
        matrix = (rows, width)
        return cls(metric, np.zeros(rows), np.zeros(matrix), np.zeros(matrix), np.zeros(rows), np.zeros(rows))

    @classmethod
    def of_points(cls, metric: Metric, positions: Floats, weights: Floats, times: Floats) -> Self:
        """A row for each point."""
        return cls(metric, weights, positions, np.zeros_like(positions), times, times)

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        if len(tables) == 1:
            return tables[0]
        columns = zip(*(table.columns for table in tables), strict=True)
        return cls(tables[0].metric, *map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, rows: slice | Ints | Mask) -> Self:
        weight, mean, scatter, first, last = self.columns
        return type(self)(self.metric, weight[rows], mean[rows], scatter[rows], first[rows], last[rows])

    @property
    def columns(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        return self.weight, self.mean, self.scatter, self.first_seen, self.last_seen

    @property
    def width(self) -> int:
        return int(self.mean.shape[1])

    @property
    def center(self) -> Floats:
        """The centres in the user's units."""
        return METRICS[self.metric].points(self.mean)

    @property
    def radius(self) -> Floats:
        """Each row's root-mean-square distance from its centre, in the user's units."""
        return METRICS[self.metric].distance(np.sqrt(self.scatter.sum(axis=1) / self.weight))

    @property
    def time(self) -> Floats:
        """The one time that stands for a row of a summary, whose points all lie in a short span."""
        return (self.first_seen + self.last_seen) / 2

    def fault_beside(self, model: Self) -> str | None:
        """Why these rows, read from outside, cannot join those of a model; None if they can."""
        if (self.metric, self.width) != (model.metric, model.width):
            return (
                f"{self.width} {self.metric} coordinates, but the model has {model.width} {model.metric} ones"
            )
        if len(self) and not are_possible(self._for_kernels(), MAX_WEIGHT * 1e20, 2 * MAX_MAGNITUDE):
            return "micro-clusters with impossible values"
        return None

    def copy(self) -> Self:
        return type(self)(self.metric, *map(np.ndarray.copy, self.columns))

    def sample(self, count: int) -> Self:
        """`count` rows at even steps of weight, so that a heavy row may come several times."""
        return self[even_steps(self.weight, count)]

    def faded(self, factor: Floats | float) -> Self:
        weight, scatter = self.weight * factor, self.scatter * np.asarray(factor).reshape(-1, 1)
        return type(self)(self.metric, weight, self.mean, scatter, self.first_seen, self.last_seen)

    def pooled(self, group: Ints | None = None) -> Self:
        """One row for each group number, from 0 up without gaps; without groups, one row for all."""
        if len(self) == 0:
            return self
        if group is None:
            group = np.zeros(len(self), dtype=np.int64)
        pools = self.zeros(self.metric, self.width, int(group.max()) + 1)
        pool(self._for_kernels(), group, Rows(*pools.columns))
        return pools

    def _for_kernels(self) -> Rows:
        return Rows(*map(read_only, self.columns))
