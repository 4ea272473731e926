"""What a clustering pass gives: a label for each micro-cluster, and the means to label any point."""

from dataclasses import dataclass

from ..arrays import Floats, Ints, Singles


@dataclass(frozen=True, eq=False)
class Regions:
    """One row for each micro-cluster. Lengths are squared, in the index's coordinates.

    A point goes by the micro-cluster with the least sum of `bias` and distance; an infinite bias takes none.
    It gets that one's label if the sum is within `reach`, and scores -sqrt((`base` + sum) / `unit`).
    """

    labels: Ints
    bias: Singles
    level: Floats  # the eps at which the row's cluster was cut from the hierarchy
    reach: Floats
    base: Floats
    unit: Floats

    def __post_init__(self) -> None:
        columns = (self.bias, self.level, self.reach, self.base, self.unit)
        if self.labels.ndim != 1 or any(column.shape != self.labels.shape for column in columns):
            raise ValueError("the columns of the regions differ in shape")
