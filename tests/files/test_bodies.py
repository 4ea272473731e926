import pytest
from fastapi import HTTPException
from hypothesis import example, given, settings
from hypothesis import strategies as st

from d3cas.errors import InputError
from d3cas_services.api.bodies import read_body
from d3cas_services.api.limits import MAX_VALUES
from d3cas_services.common.conditions import Condition
from d3cas_services.common.decoding import Decoder, Layout
from d3cas_services.common.tables.in_memory import records_of_text, regular_rows, rows_of_records
from tests.files.test_tables import POINTS, SAVED_FORMS

CSV_FORMS = {name: text for name, text in SAVED_FORMS.items() if name not in ("gzip", "JSON Lines", "ARFF")}


def post(text, content_type="", fields=("x", "y"), **more):
    return read_body(text.encode(), content_type, Decoder(Layout(fields, 2, **more)))


@pytest.mark.parametrize("text", CSV_FORMS.values(), ids=CSV_FORMS)
@pytest.mark.parametrize("fields", [("x", "y"), None])
def test_a_posted_csv_reads_as_the_file_does(text, fields):
    batch = post(text, fields=fields)
    assert (batch.points.tolist(), batch.rejected) == (POINTS, [])


@pytest.mark.parametrize("text", ["1,oops\n3,4\n", "1,2,3\n3,4\n", "x,y\na,b,c\n3,4\n"])
def test_a_bad_first_row_is_rejected_alone(text):
    batch = post(text)
    assert (batch.points.tolist(), [one.index for one in batch.rejected]) == ([[3, 4]], [0])


CELL = st.sampled_from(["1", "2.5", " 3", "4 ", "", " ", "NA", "é", "\t5", "a b", "#", "\\", "\0"])
LINE = st.lists(CELL, min_size=2, max_size=2).map(",".join) | st.sampled_from(["", "1,2", "3,4", "1", "1,2,"])


@settings(max_examples=500, derandomize=True, deadline=None)
@given(
    st.sampled_from(["", "\ufeff"]), st.lists(LINE), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(0, 3)
)
@example("\ufeff", ["", "title", "", "x,y", "1,2", "3,4"], "\r\n", 4)
def test_the_quick_csv_reader_agrees_with_the_general_one(mark, lines, newline, skip):
    text = (mark + newline.join(lines)).encode()
    if quick := regular_rows(text, ",", skip, 2):
        assert quick == rows_of_records(records_of_text(text, ",", skip, 1000), 2)


def test_an_ordinary_csv_is_read_the_quick_way():
    rows = regular_rows(b"x,y\r\n1, 2\r\n\r\n3,4\r\n", ",", 1, 2)
    assert [cells.to_pylist() for cells in rows.columns] == [["1", "3"], ["2", "4"]]


def test_a_body_is_filtered_weighed_and_timed():
    text = "kind;w;t;x;y\na;2,5;13/02/2024;1;2\nb;1;;oops;4\na;-1;13/02/2024;5;6\n"
    batch = post(text, where=(Condition.parse("kind=a"),), weight="w", time="t")
    assert (batch.weights.tolist(), batch.times.tolist(), batch.passed_over) == ([2.5], [1707782400], 1)
    assert [one.index for one in batch.rejected] == [2]


def test_the_content_type_settles_a_doubtful_comma():
    with pytest.raises(InputError, match="text/csv; decimal=comma"):
        post("x;y\n1,234;5\n")
    assert post("x;y\n1,234;5\n", "text/csv; decimal=comma").points.tolist() == [[1.234, 5]]


@pytest.mark.parametrize(
    "make",
    [
        lambda: "x;y\n" + "1;2\n" * 300 + "1;" * MAX_VALUES,
        lambda: "x,y" + ",z" * 4000 + "\n" + "1,2\n" * 2000,
        lambda: "x,y" + ",z" * 6000 + "\n1,2\n",
    ],
    ids=["semicolons", "padding", "columns"],
)
def test_no_separator_or_shape_gets_round_the_limits(make):
    with pytest.raises(HTTPException, match="413"):
        post(make())
