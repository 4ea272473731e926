"""What a time value means. Every time becomes epoch seconds; one with no zone is taken as UTC."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

import numpy as np
import numpy.typing as npt
from dateutil import parser as written_dates

from d3cas.errors import InputError

DateOrder = Literal["day-first", "month-first"]

# An epoch's unit shows in its size: 1e11 is the year 5138 in seconds, and 1973 in milliseconds.
_UNIT_LIMITS = (1e11, 1e14, 1e17, 1e20)
_UNITS_PER_SECOND = (1.0, 1e3, 1e6, 1e9, np.nan)

_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d{1,2})([./-]) ?(\d{1,2})\2 ?(?:\d{4}|\d{2})(?![\d:])")
_TWO_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


class AmbiguousDateError(InputError):
    """A date such as 01/02/2024, with nothing to say which number is the day."""

    def __init__(self, text: str) -> None:
        super().__init__(
            f"cannot tell the day from the month in {text!r}: "
            "give --date-order day-first or --date-order month-first"
        )


def parse_time(value: str | int | float, order: DateOrder | None = None) -> float:
    """Return the epoch seconds of an epoch number, an ISO 8601 time or a written date."""
    try:
        return _from_text(value.strip(), order) if isinstance(value, str) else _from_number(value)
    except AmbiguousDateError:
        raise
    except (ValueError, ArithmeticError):
        raise InputError(f"{str(value)[:40]!r} is not a time") from None


def epoch_seconds(numbers: npt.NDArray[np.float64]) -> npt.NDArray[np.float64]:
    """Convert epoch seconds, milliseconds, microseconds or nanoseconds; NaN where it is none of them."""
    units = np.searchsorted(_UNIT_LIMITS, np.abs(numbers), side="right")
    return np.asarray(numbers / np.take(_UNITS_PER_SECOND, units))


def settle_date_order(texts: Iterable[str]) -> set[DateOrder]:
    """Return the orders that these values prove: 31/01/2024 can only be day-first."""
    orders = (_proven_order(match) for match in map(_DAY_AND_MONTH.search, texts) if match)
    return {order for order in orders if order}


def _proven_order(match: re.Match[str]) -> DateOrder | None:
    first, second = int(match[1]), int(match[3])
    if second <= 12 < first:
        return "day-first"
    return "month-first" if first <= 12 < second else None


def _from_number(number: float) -> float:
    if not isinstance(number, bool):
        for limit, per_second in zip(_UNIT_LIMITS, _UNITS_PER_SECOND, strict=False):
            if abs(number) < limit:
                return number / per_second
    raise ValueError(number)


def _from_text(text: str, order: DateOrder | None) -> float:
    try:
        number = float(text)
    except ValueError:
        moment = _from_date(text, order)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return _from_number(number)


def _from_date(text: str, order: DateOrder | None) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _from_written_date(text, order)


def _from_written_date(text: str, order: DateOrder | None) -> datetime:
    if len(text) > 64 or re.search(r"(GMT|UTC) ?[+-]", text):  # "GMT+2" is east to people, west to POSIX
        raise ValueError(text)
    if match := _DAY_AND_MONTH.search(text):
        proven = _proven_order(match)
        if proven and order and proven != order:
            raise ValueError(text)
        order = order or proven
    day_first = bool(match) and order == "day-first"
    # The parser fills what is missing from a default, so two defaults agree only on a whole date.
    one, other = (
        written_dates.parse(text, default=day, dayfirst=day_first, tzinfos=_zone) for day in _TWO_DEFAULTS
    )
    if one != other:
        raise ValueError(text)
    if match and order is None and one.day != one.month:
        raise AmbiguousDateError(text)
    return one


def _zone(name: str | None, offset: int | None) -> int:
    """Refuse a bare zone abbreviation: CST and IST each name several zones."""
    if name and offset is None:
        raise ValueError(name)
    return offset or 0
