"""`--where`: conditions on a record's fields, with one meaning for files and messages."""

import operator
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Self, cast

if TYPE_CHECKING:
    from d3cas.arrays import Floats, Mask

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?"

_IS_NUMBER = re.compile(NUMBER).fullmatch
_CONDITION = re.compile(r"([^<>=!]+)(!=|<=|>=|==?|<|>)(?![<>=])(.*)", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Condition:
    """A number is compared as one. Else = and != compare text, in its letter case, and the others times.

    A missing or null field is empty text, so it meets only `FIELD=` and `FIELD!=VALUE`.
    """

    field: str
    operator: str  # =, !=, <, <=, > or >=
    values: tuple[str, ...]  # = asks for any of them, and != for none; the others have one

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _CONDITION.fullmatch(text.strip())
        if not match:
            raise ValueError(f"{text!r} is not a condition, such as kind=quake, 'kind!=a|b' or 'mag>=2.5'")
        values = tuple(value.strip() for value in match[3].split("|"))
        if match[2] in _ORDERS and (len(values) > 1 or not values[0]):
            raise ValueError(f"in {text!r}, {match[2]} needs exactly one value")
        condition = cls(match[1].strip(), "=" if match[2] == "==" else match[2], values)
        if match[2] in _ORDERS and not _IS_NUMBER(values[0]) and condition.moment is None:
            raise ValueError(f"in {text!r}, {match[2]} needs a number or an ISO date, such as 2025-03-09")
        return condition

    @cached_property
    def moment(self) -> float | None:
        """The bound in epoch seconds, if this condition orders times."""
        if self.operator in _ORDERS and not _IS_NUMBER(self.values[0]):
            with suppress(ValueError):
                bound = datetime.fromisoformat(self.values[0])
                return bound.replace(tzinfo=bound.tzinfo or UTC).timestamp()
        return None

    def holds_at(self, times: "Floats") -> "Mask":
        """Which of these epoch seconds meet a condition that has a `moment`."""
        mask: Mask = _ORDERS[self.operator](times, cast("float", self.moment))
        return mask

    def holds(self, value: object) -> bool:
        """Whether a record whose field has this value meets a condition that has no `moment`."""
        found = _comparable(value)
        if self.operator not in _ORDERS:
            return (found in self._wanted) == (self.operator == "=")
        (bound,) = self._wanted
        return isinstance(found, Decimal) and bool(_ORDERS[self.operator](found, bound))

    @cached_property
    def _wanted(self) -> frozenset[Decimal | str]:
        return frozenset(map(_comparable, self.values))

    def __str__(self) -> str:
        return f"{self.field}{self.operator}{'|'.join(self.values)}"


def parse_conditions(given: object) -> tuple[Condition, ...]:
    """From repeated flags or a list; a variable joins its conditions with ` AND `."""
    texts = given if isinstance(given, list | tuple) else [given]
    return tuple(Condition.parse(part) for text in texts for part in str(text).split(" AND "))


def _comparable(value: object) -> Decimal | str:
    """Decimals, as floats would confuse long ids."""
    if isinstance(value, bool):
        return "true" if value else "false"
    text = "" if value is None else str(value).strip()
    return Decimal(text) if _IS_NUMBER(text) else text
