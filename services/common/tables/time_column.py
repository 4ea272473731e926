"""A column of times. The whole column settles day against month."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from d3cas.arrays import Floats
from d3cas.errors import InputError

from ..times import AmbiguousDateError, DateOrder, epoch_seconds, parse_time, settle_date_order
from .numbers import count_kinds, proven_mark, to_numbers
from .table import Cells, Spelling, Table

_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?$"
_ISO_TYPES = (pa.timestamp("us", "UTC"), pa.timestamp("us"), pa.timestamp("ns", "UTC"), pa.timestamp("ns"))
_DAY_OF_1970 = 25569  # as spreadsheets count
_LIKELY_DAYS = (36526, 54789)  # 2000 to 2050


class TimeColumn:
    def __init__(self, table: Table, column: int, spelling: Spelling) -> None:
        self._table, self._column, self._order = table, column, spelling.date_order
        sample = table.sample[column]
        numbers, missing = count_kinds(sample)
        # One 20240131 could be an epoch, but a column of them is dates.
        self._is_compact = 0 < numbers == pc.match_substring_regex(sample, _COMPACT_DATE).true_count
        self._is_epoch = not self._is_compact and 2 * numbers > len(sample) - missing
        self._mark = (proven_mark(sample) if self._is_epoch else None) or "point"
        self._counts_days = spelling.time_unit == "spreadsheet-days"
        if self._is_epoch and spelling.time_unit is None:
            _refuse_day_numbers(table.names[column], to_numbers(sample, self._mark))

    def read(self, cells: Cells) -> Floats:
        """Epoch seconds, NaN where a cell is no time."""
        if self._is_epoch:
            numbers = to_numbers(cells, self._mark)
            return (
                np.round((numbers - _DAY_OF_1970) * 86400, 3) if self._counts_days else epoch_seconds(numbers)
            )
        if self._is_compact:
            cells = pc.replace_substring_regex(cells, r"^(\d{4})(\d\d)(\d\d)(\d{6})$", r"\1-\2-\3T\4")
            cells = pc.replace_substring_regex(cells, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
        for iso_type in _ISO_TYPES:
            with suppress(pa.ArrowInvalid):
                ticks: Floats = np.asarray(cells.cast(iso_type).cast(pa.int64())).astype(np.float64)
                return ticks / (1e6 if iso_type.unit == "us" else 1e9)
        distinct = cells.dictionary_encode()
        times = [self._parse(text) for text in distinct.dictionary.to_pylist()]
        return np.asarray(pa.array(times).take(distinct.indices))

    def _parse(self, text: str) -> float:
        try:
            return parse_time(text, self._order)
        except AmbiguousDateError:
            self._order = self._order_of_column()
            if self._order is None:
                raise
            return self._parse(text)
        except InputError:
            return np.nan

    def _order_of_column(self) -> DateOrder | None:
        for rows in self._table.read():
            if orders := settle_date_order(rows.columns[self._column].unique().to_pylist()):
                return orders.pop() if len(orders) == 1 else None
        return None


def _refuse_day_numbers(name: str, numbers: Floats) -> None:
    earliest, latest = np.nanmin(numbers), np.nanmax(numbers)
    if _LIKELY_DAYS[0] <= earliest and latest <= _LIKELY_DAYS[1]:
        raise InputError(
            f"times such as {earliest:g}, in {name}, may be seconds or a spreadsheet's day numbers: "
            "give --time-unit epoch or --time-unit spreadsheet-days"
        )
