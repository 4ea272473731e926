"""What the file commands tell the user, on standard error."""

import heapq
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field

from d3cas.errors import InputError

from ...common.tables import Table

_EXAMPLES = 5
_LONGEST_LISTING = 50


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def printable(text: str) -> str:
    """A file's text must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def listing(names: list[str]) -> str:
    more = len(names) - _LONGEST_LISTING
    return ", ".join(names[:_LONGEST_LISTING]) + (f" and {more:,} more" if more > 0 else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass
class Faults:
    """A count of the rows that could not be used, and the first few with their reasons."""

    count: int = 0
    examples: list[tuple[int, str]] = field(default_factory=list)

    def add(self, reasons: Mapping[int, str]) -> None:
        """Note rows by their index in the table."""
        self.count += len(reasons)
        first = [(row, reasons[row]) for row in heapq.nsmallest(_EXAMPLES, reasons)]
        self.examples = sorted(self.examples + first)[:_EXAMPLES]

    def no_rows(self, table: Table) -> InputError:
        """Report the faults, and give the error for a file of which nothing was used."""
        self.report("could not be used", table)
        unmet = "no row meets --where (values are compared with their letter case)"
        return InputError("the file has no usable row" if self.count else unmet)

    def report(self, outcome: str, table: Table) -> None:
        if self.count:
            say(f"{counted(self.count, 'row')} {outcome}:")
        places = table.locate(dict(self.examples))
        for row, reason in self.examples:
            say(f"  {places[row]}: {reason}")
        if self.count > len(self.examples):
            say(f"  and {self.count - len(self.examples):,} more")
