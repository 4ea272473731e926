"""Which records of a batch of messages meet --where."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from d3cas.arrays import Mask

from ..conditions import Condition
from ..times import DateOrder
from .stamps import read_times

Faults = dict[int, str]


def select(
    where: Sequence[Condition],
    values_of: Callable[[str], Sequence[Any]],
    count: int,
    order: DateOrder | None,
    misspelt: Callable[[str, Sequence[Any]], Faults] = lambda name, values: {},
) -> tuple[Mask, Faults]:
    """The records to keep. One that cannot be judged is kept, with a fault at its place among those.

    `misspelt` finds the records that have a field only in another letter case.
    """
    wanted = np.ones(count, bool)
    faults: Faults = {}
    for condition in where:
        values = values_of(condition.field)
        meets = (
            _meets(condition, values)
            if condition.moment is None
            else _in_time(condition, values, order, faults)
        )
        faults |= (unjudged := misspelt(condition.field, values))
        meets[list(unjudged)] = True
        wanted &= meets
    places = np.cumsum(wanted) - 1
    return wanted, {int(places[row]): reason for row, reason in faults.items() if wanted[row]}


def _in_time(condition: Condition, values: Sequence[Any], order: DateOrder | None, faults: Faults) -> Mask:
    texts = ["" if value is None else str(value).strip() for value in values]
    distinct = list(set(texts) - {""})
    times, unread = read_times(distinct, order)
    verdicts = dict(zip(distinct, (condition.holds_at(times) | np.isnan(times)).tolist(), strict=True))
    if reasons := {distinct[at]: f"{condition.field}: {reason}" for at, reason in unread.items()}:
        faults.update({row: reasons[text] for row, text in enumerate(texts) if text in reasons})
    return np.fromiter(map(verdicts.get, texts), bool, len(texts))


def _meets(condition: Condition, values: Sequence[Any]) -> Mask:
    """Values repeat, so each is judged once."""
    kinds = set(map(type, values))
    if kinds <= {str, int, float, type(None)}:
        verdict = {value: condition.holds(value) for value in set(values)}
        return np.fromiter(map(verdict.__getitem__, values), bool, len(values))
    return np.fromiter(map(condition.holds, values), bool, len(values))
