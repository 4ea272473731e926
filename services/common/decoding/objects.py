"""Records with names, read field by field: nested ones, vectors, conditions and weights."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain, compress
from typing import Any, TypedDict

import msgspec
import numpy as np

from d3cas.arrays import Floats, Ints
from d3cas.errors import InputError

from ..layout import Layout
from .batch import Batch, Objects
from .groups import as_groups
from .keys import as_keys
from .paths import MISSING, find, find_all, in_any_case, splits
from .records import read_all, to_number
from .selection import Faults, select
from .stamps import read_times

_KINDS = {type(None): "null", list: "array", dict: "object"}
_MISSING_FIELD = re.compile(r"missing required field `([^`]+)`")


class ObjectReader:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._time = layout.timed_by
        others = (layout.text, layout.count_by, layout.group_by, self._time)
        names = [*(layout.fields or ()), *filter(None, others), *layout.selecting]
        keys = {*names, *(key for name in names for key, _ in splits(name))}
        wanted = TypedDict("wanted", dict.fromkeys(keys, Any), total=False)  # type: ignore[misc]
        try:  # other fields are passed over, unparsed
            self._parse: Callable[[Any], Any] = msgspec.json.Decoder(self._shape(wanted)).decode
        except ValueError:
            raise InputError("a field's name may hold no quote, backslash or control character") from None

    def read(self, texts: Sequence[Any], indices: Ints) -> Batch:
        """Read JSON objects."""
        records, source, rejected = read_all(self._parse, texts, indices, self._layout)
        text_of = cache(lambda: dict(zip(indices.tolist(), texts, strict=True)))
        wanted, faults = select(
            self._layout.where,
            lambda name: find_all(records, name, None),
            len(records),
            self._layout.date_order,
            lambda name, values: _misspelt(name, values, lambda row: text_of()[source[row]]),
        )
        passed_over = len(records) - int(wanted.sum())
        if passed_over:
            records, source = list(compress(records, wanted.tolist())), source[wanted]
        (points, content), times = self._content(records, faults), self._times(records, faults)
        batch = Batch(points, times, source, rejected, weights=self._weights(records, faults), texts=content)
        if self._layout.count_by:
            batch = replace(batch, keys=as_keys(find_all(records, self._layout.count_by, None)))
        if self._layout.group_by:
            batch = replace(batch, groups=as_groups(find_all(records, self._layout.group_by, None)))
        faults = {row: _with_near_miss(why, text_of()[source[row]]) for row, why in faults.items()}
        return replace(batch.without(faults), passed_over=passed_over)

    @staticmethod
    def _shape(wanted: Any) -> Any:
        return wanted

    def _content(self, records: Sequence[Any], faults: Faults) -> tuple[Floats, Objects | None]:
        """The batch's points and texts."""
        return self._points(records, faults), None

    def _weights(self, records: Sequence[Any], faults: Faults) -> Floats | None:
        name = self._layout.weight
        return None if name is None else to_numbers(find_all(records, name), name, faults)

    def _points(self, records: Sequence[Any], faults: Faults) -> Floats:
        layout = self._layout
        if layout.only_counts:
            return np.empty((len(records), 0))
        if layout.fields is None:
            faults.update(
                dict.fromkeys(range(len(records)), "a JSON object needs --fields to name its features")
            )
            return np.zeros((len(records), layout.dimensions))
        columns = [find_all(records, name) for name in layout.fields]
        with suppress(msgspec.ValidationError, ValueError):
            if (points := np.column_stack(list(map(_alike, columns)))).shape[1] == layout.dimensions:
                return points
        points = np.zeros((len(records), layout.dimensions))
        for row, values in enumerate(zip(*columns, strict=True)):
            try:
                points[row] = self._point(values, layout.fields)
            except InputError as error:
                faults[row] = f"{error}; expected {layout.describe()}"
        return points

    def _point(self, values: Sequence[Any], names: Sequence[str]) -> list[float]:
        numbers: list[float] = []
        for value, name in zip(values, names, strict=True):
            try:
                numbers += msgspec.convert(value if isinstance(value, list) else [value], list[float])
            except msgspec.ValidationError:
                numbers += [_number(one, name) for one in (value if isinstance(value, list) else [value])]
        if len(numbers) != self._layout.dimensions:
            raise InputError(f"found {len(numbers)} numbers (--dimensions gives a vector's length)")
        return numbers

    def _times(self, records: Sequence[Any], faults: Faults) -> Floats | None:
        if self._time is None:
            return None
        stamps = find_all(records, self._time)
        try:
            stamps = msgspec.convert(stamps, list[float | str])
        except msgspec.ValidationError:
            for row, stamp in enumerate(stamps):
                if not isinstance(stamp, str):
                    stamps[row] = _number_or_fault(stamp, self._time, row, faults)
        times, unread = read_times(stamps, self._layout.date_order)
        faults.update(unread | faults)
        return times


def _with_near_miss(reason: str, text: Any) -> str:
    """Name the key that a missing field would match in another letter case."""
    if (missing := _MISSING_FIELD.match(reason)) and (near := _near_miss(missing[1], text)):
        return f"{missing[0]} (found `{near}`: letter case matters){reason[missing.end() :]}"
    return reason


def _misspelt(name: str, values: Sequence[Any], text_of: Callable[[int], Any]) -> Faults:
    """A condition's field may well be absent. In another letter case, it would silently filter everything."""
    if None not in values:
        return {}
    # Parsing a record again is slow, and few of those that lack the field need it.
    may_have = re.compile(re.escape(f'{_last_key(name)}"'.encode()), re.IGNORECASE).search
    suspects = (row for row, value in enumerate(values) if value is None and may_have(text_of(row)))
    return {
        row: f"--where names `{name}` (found `{near}`: letter case matters)"
        for row in suspects
        if (near := _near_miss(name, text_of(row)))
    }


def _last_key(name: str) -> str:
    return next((key for key in reversed(name.split(".")) if not key.isdecimal()), name)


def _near_miss(name: str, text: Any) -> str | None:
    with suppress(ValueError, RecursionError, msgspec.MsgspecError):
        if find(record := msgspec.json.decode(text), name) is MISSING:
            return in_any_case(record, name)
    return None


def to_numbers(values: Sequence[Any], name: str, faults: Faults) -> Floats:
    """NaN, and a fault, for a value that is none."""
    try:
        return np.array(msgspec.convert(values, list[float], strict=False), np.float64)
    except msgspec.ValidationError:
        return np.array([_number_or_fault(value, name, row, faults) for row, value in enumerate(values)])


def kind_of(value: object) -> str:
    return _KINDS.get(type(value), type(value).__name__)


def _alike(values: list[Any]) -> Floats:
    """A column of numbers, or of vectors of one length. Raises if it is neither."""
    if not values or not isinstance(values[0], list):
        return np.array(msgspec.convert(values, list[float], strict=False), np.float64)
    vectors = msgspec.convert(values, list[list[float]], strict=False)
    (length,) = set(map(len, vectors))
    numbers = np.fromiter(chain.from_iterable(vectors), np.float64, length * len(vectors))
    return numbers.reshape(len(vectors), length)


def _number_or_fault(value: object, name: str, row: int, faults: Faults) -> float:
    try:
        return _number(value, name)
    except InputError as error:
        faults.setdefault(row, str(error))
        return np.nan


def _number(value: object, name: str) -> float:
    if value is MISSING:
        raise InputError(f"missing required field `{name}`")
    if isinstance(value, str):
        return to_number(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError(f"`{name}` needs a number, got `{kind_of(value)}`")
    try:
        return float(value)
    except OverflowError:
        raise InputError(f"`{name}` is out of range") from None
