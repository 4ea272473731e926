import numpy as np
import pytest

from d3cas.errors import InputError
from d3cas_services.common.times import epoch_seconds, parse_time

MOMENT = 1710422400  # 14 March 2024, 13:20 UTC


@pytest.mark.parametrize(
    "value",
    [
        "2024-03-14T13:20:00Z",
        "2024-03-14 13:20",
        "2024-03-14T15:20:00+02:00",
        "2024-03-14 13:20:00 UTC",
        "2024/03/14 13:20",
        "3/14/2024 1:20 PM",
        "14/03/24 13:20",
        " 14.03.2024 13:20:00 ",
        "14-Mar-2024 13:20",
        "March 14, 2024 1:20 pm",
        "Thu, 14 Mar 2024 08:20:00 -0500",
        str(MOMENT),
        *(MOMENT * unit for unit in (1, 10**3, 10**6, 10**9)),
    ],
)
def test_every_spelling_gives_the_same_moment(value):
    assert parse_time(value) == MOMENT


def test_arrays_of_epochs_have_the_same_units_as_single_values():
    times = epoch_seconds(np.array([7, MOMENT, MOMENT * 1e3, MOMENT * 1e6, MOMENT * 1e9, 1e30, np.nan]))
    np.testing.assert_array_equal(times, [7, MOMENT, MOMENT, MOMENT, MOMENT, np.nan, np.nan])


def test_an_ambiguous_date_names_the_flag_that_settles_it():
    with pytest.raises(InputError, match="--date-order day-first"):
        parse_time("01/02/2024")
    assert parse_time("01/02/2024", "day-first") == parse_time("2024-02-01")
    assert parse_time("01/02/2024", "month-first") == parse_time("2024-01-02")
    assert parse_time("02/02/2024") == parse_time("2024-02-02")


def test_the_date_order_leaves_year_first_dates_alone():
    assert parse_time("2024/01/02", "day-first") == parse_time("2024-01-02")


def test_a_date_against_the_given_order_is_refused():
    with pytest.raises(InputError, match="is not a time"):
        parse_time("3/14/2024", "day-first")


@pytest.mark.parametrize(
    "value", ["", "soon", "13:20", "March 14", "31/02/2024", "2024-03-14 13:20 CST", "nan", 10**400, True]
)
def test_what_is_not_a_whole_time_is_refused(value):
    with pytest.raises(InputError, match="is not a time"):
        parse_time(value)
