"""What a clustering pass gives: a label for each micro-cluster, and the means to label any point."""

from dataclasses import dataclass

from ..arrays import Floats, Ints, Singles


@dataclass(frozen=True, eq=False)
class Regions:
    """One row for each micro-cluster. Lengths are squared, in the index's coordinates.

    A point belongs to the micro-cluster with the least `bias` plus distance; an infinite bias takes none.
    It gets that one's label if the sum is within `reach`, and scores -sqrt((`base` + sum) / `unit`).
    """

    labels: Ints
    bias: Singles
    reach: Floats
    base: Floats
    unit: Floats
