"""Which cells meet a --where condition."""

import re

import numpy as np
import pyarrow.compute as pc

from d3cas.arrays import Floats, Mask

from ..conditions import NUMBER, Condition
from .numbers import plain_numbers, to_numbers
from .table import Cells, DecimalMark


def asks_for_numbers(condition: Condition) -> bool:
    return any(re.fullmatch(NUMBER, value) for value in condition.values)


def meets(condition: Condition, cells: Cells, mark: DecimalMark | None) -> Mask:
    """`mark` is how the cells spell numbers, if the condition asks for any."""
    if mark is None:
        return _each_distinct(condition, cells)
    # Numbers are too varied to judge one by one, and those between the same two bounds fare alike.
    bounds = np.sort([float(value) for value in condition.values if re.fullmatch(NUMBER, value)])
    numbers = to_numbers(cells, mark)
    clear = np.isfinite(numbers) & ~np.isin(numbers, bounds)
    _, first, group = np.unique(np.searchsorted(bounds, numbers[clear]), True, True)
    mask = np.empty(len(cells), np.bool_)
    mask[clear] = np.array([condition.holds(one) for one in numbers[clear][first].tolist()], np.bool_)[group]
    others = cells.filter(~clear)
    mask[~clear] = _each_distinct(condition, pc.coalesce(plain_numbers(others, mark), others))
    return mask


def meets_in_time(condition: Condition, cells: Cells, times: Floats) -> Mask:
    """A cell that holds something other than a time passes, so that its row is reported."""
    filled = np.asarray(pc.utf8_length(pc.utf8_trim_whitespace(cells))) > 0
    return np.where(np.isfinite(times), condition.holds_at(times), filled)


def _each_distinct(condition: Condition, cells: Cells) -> Mask:
    distinct = cells.dictionary_encode()
    verdicts = np.array([condition.holds(text) for text in distinct.dictionary.to_pylist()], np.bool_)
    return np.asarray(verdicts[np.asarray(distinct.indices)])
