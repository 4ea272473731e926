"""`--where`: conditions on a record's fields, with one meaning for files and messages."""

import operator
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Self

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?"

_IS_NUMBER = re.compile(NUMBER).fullmatch
_CONDITION = re.compile(r"([^<>=!]+)(!=|<=|>=|==?|<|>)(?![<>=])(.*)", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Condition:
    """A value that is a number is compared as one, and any other as text, with its letter case.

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
        return cls(match[1].strip(), "=" if match[2] == "==" else match[2], values)

    def holds(self, value: object) -> bool:
        """Whether a record whose field has this value meets the condition."""
        found = _comparable(value)
        if self.operator not in _ORDERS:
            return (found in self._wanted) == (self.operator == "=")
        (bound,) = self._wanted
        if isinstance(bound, str):
            return found != "" and bool(_ORDERS[self.operator](str(found), bound))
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
