"""The time values of many records, converted together where they are all of one kind."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from d3cas.arrays import Floats
from d3cas.errors import InputError

from ..times import DateOrder, epoch_seconds, parse_time

_ISO_8601 = (pa.timestamp("ns", "UTC"), pa.timestamp("ns"))  # with a zone, and without


def read_times(stamps: Sequence[float | str], order: DateOrder | None) -> tuple[Floats, dict[int, str]]:
    """Return epoch seconds, NaN where there are none, and the reasons that the parser gave."""
    kinds = set(map(type, stamps))
    if str not in kinds:
        return epoch_seconds(np.fromiter(stamps, np.float64, len(stamps))), {}
    if kinds == {str}:
        texts = pa.array(stamps, pa.string())
        for kind in _ISO_8601:
            with suppress(pa.ArrowInvalid):
                texts[:1].cast(kind)  # a cast that fails on every value is slow
                return texts.cast(kind).cast(pa.int64()).to_numpy() // 1000 / 1e6, {}
    return _one_by_one(stamps, order)


def _one_by_one(stamps: Sequence[float | str], order: DateOrder | None) -> tuple[Floats, dict[int, str]]:
    times, faults = np.full(len(stamps), np.nan), {}
    for row, stamp in enumerate(stamps):
        try:
            times[row] = parse_time(stamp, order)
        except InputError as error:
            faults[row] = str(error)
    return times, faults
