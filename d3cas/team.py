"""The processes that share one job. Each holds a run of the rows, and the runs are in order of rank."""

from typing import TypeVar

from .arrays import Floats

T = TypeVar("T")


class Team:
    """One process alone. Every rank must make the same calls in the same order."""

    rank, size, on_this_host = 0, 1, 1

    def sum(self, values: Floats) -> Floats:
        """The sum over all ranks. It may overwrite `values`."""
        return values

    def gather(self, value: T) -> list[T]:
        """Every rank's value."""
        return [value]
