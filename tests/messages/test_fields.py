import json

import numpy as np
import pyarrow as pa
import pytest

from d3cas.errors import InputError
from d3cas_services.api.bodies import read_body
from d3cas_services.common.conditions import Condition
from d3cas_services.common.decoding import Decoder, encode_packed
from d3cas_services.common.settings import WorkerSettings


def decoder(predicts=False, **given):
    layout = WorkerSettings.load(**given).layout()
    return Decoder(layout.for_prediction() if predicts else layout)


def as_json(records):
    return [json.dumps(record).encode() for record in records]


def as_arrow(records):
    table, sink = pa.Table.from_pylist(records), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return [bytes(sink.getvalue())]


def named(batch):
    rows = batch.named(np.arange(len(batch.points)))
    return [{name: json.loads(bytes(value)) for name, value in row.items()} for row in rows]


@pytest.mark.parametrize("write", [as_json, as_arrow])
def test_paths_vectors_conditions_and_weights_mean_the_same_in_json_and_arrow(write):
    def record(n, kind, weight):
        return {"a": {"x": str(n), "v": [n, -n], "kind": kind, "id": n}, "w": weight, "at": {"t": 100 + n}}

    given = {"fields": "a.v,a.x", "dimensions": 3, "time": "at.t", "weight": "w", "id": "a.id"}
    records = [record(1, "bus", -1), record(2, "car", 2.5), record(3, "car", -1), record(4, "van", 0)]
    batch = decoder(**given, where=["a.kind=car|van", "a.x<9"]).decode([None, *write(records)])
    assert batch.points.tolist() == [[2, -2, 2], [4, -4, 4]]
    assert (batch.times.tolist(), batch.weights.tolist(), batch.passed_over) == ([102, 104], [2.5, 0], 2)
    assert named(batch) == [{"a.id": 2}, {"a.id": 4}]
    [rejection] = batch.rejected
    assert rejection.reason.startswith("row 2: w is not" if write is as_arrow else "w is not a weight")


def test_a_name_is_tried_as_it_is_before_it_is_a_path():
    records = [
        {"a": {"b": {"c": 1}}},
        {"a.b.c": 2, "a": {"b": {"c": 9}}},
        {"a.b": {"c": 3}},
        {"a": {"b.c": 4}},
    ]
    reader = decoder(fields="a.b.c", keep="a.b.c")
    for part, expected in ((records, [1, 2, 3, 4]), (records[:2], [1, 2]), (records[1:2], [2])):
        batch = reader.decode(as_json(part))
        assert batch.points.ravel().tolist() == [row["a.b.c"] for row in named(batch)] == expected


def test_a_number_in_a_path_is_a_place_in_a_list():
    reader = decoder(lat="g.coordinates.1", lon="g.coordinates.0", id="g.coordinates.2")
    batch = reader.decode(as_json([{"g": {"coordinates": [5, 6, 7]}}, {"g": {"coordinates": [5]}}]))
    assert (batch.points.tolist(), named(batch), len(batch.rejected)) == (
        [[6, 5]],
        [{"g.coordinates.2": 7}],
        1,
    )


@pytest.mark.parametrize("name", ["x", "a.x"])
def test_numbers_may_be_strings_and_nothing_else(name):
    good, bad = ["1.5", " +1.50 ", "15e-1", 1.5], ["", "1,5", "nan", "1_0", True, None, {}, [1, 2], 10**400]
    for values in (good + bad, *([1.5] * 4 + [one] for one in bad)):
        batch = decoder(fields=name).decode(as_json([{"x": one, "a": {"x": one}} for one in values]))
        assert batch.points.tolist() == [[1.5]] * 4
        assert [one.index for one in batch.rejected] == list(range(4, len(values)))


def test_a_vector_of_another_length_is_rejected_alone():
    records = as_json([{"e": [1, 2]}, {"e": [1, 2, 3]}, {"e": ["4", 5, 6]}, {"e": 1}, {"e": [1, 2, [3]]}])
    assert decoder(fields="e", dimensions=3).decode(records).points.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert "--dimensions" in decoder(fields="e").decode(records).rejected[0].reason


@pytest.mark.parametrize(
    ("text", "met", "unmet"),
    [
        ("a=1|x", [1, 1.0, "1", "x"], [2, "X", None, True]),
        ("a != x|y", ["z", None, 3], ["x", "y"]),
        ("a=", [None, ""], [0, "x"]),
        ("a=true", [True, "true"], [1, False]),
        ("a>=2.5", [2.5, "10"], [2, "many", None]),
        ("a<2030-01-02", ["2030-01-01T12:00:00Z"], ["2030-01-02", None]),
        ("a=9007199254740993", [9007199254740993], [9007199254740992]),
    ],
)
def test_a_condition_compares_numbers_as_numbers_and_the_rest_as_text(text, met, unmet):
    batch = decoder(fields="x", where=text).decode(as_json([{"x": 1, "a": one} for one in met + unmet]))
    assert (batch.source.tolist(), batch.rejected) == (list(range(len(met))), [])
    assert Condition.parse(str(Condition.parse(text))) == Condition.parse(text)


@pytest.mark.parametrize("text", ["a", "=1", "a<", "a>1|2", "a=>1", "a<>1", "a>=3/9/2025", "a<b"])
def test_a_broken_condition_is_refused(text):
    with pytest.raises(InputError, match="--where"):
        WorkerSettings.load(where=text)


def test_records_without_names_cannot_slip_past_a_condition():
    batch = decoder(fields="x,y", where="k!=a").decode([b"[1, 2]", b"1,2", *as_arrow([{"x": 1, "y": 2}])])
    assert (len(batch.points), len(batch.rejected)) == (0, 3)


def test_what_the_api_forwards_keeps_its_weights_and_is_not_filtered_twice():
    reader = decoder(fields="a.e", dimensions=2, where="k=1", weight="w", id="a.id")
    records = [{"a": {"e": [n, 2], "id": n}, "k": n, "w": "3"} for n in range(2)]
    posted = read_body(json.dumps(records).encode(), "application/json", reader)
    carried = posted.named(np.arange(1))
    batch = reader.decode(
        list(encode_packed(posted.points, None, reader.layout, 9999, carried, posted.weights))
    )
    assert (batch.points.tolist(), batch.weights.tolist(), named(batch)) == ([[1, 2]], [3], [{"a.id": 1}])


def test_a_posted_csv_is_filtered_and_weighed_but_a_prediction_is_not():
    given, body = {"fields": "x", "where": "k=a", "weight": "w"}, b"k,w,x\nb,1,1\na,2,2\na,oops,3\n"
    batch = read_body(body, "text/csv", decoder(**given))
    assert (batch.points.tolist(), batch.weights.tolist(), len(batch.rejected)) == ([[2]], [2], 1)
    assert len(read_body(body, "text/csv", decoder(predicts=True, **given)).points) == 3


@pytest.mark.parametrize("write", [as_json, as_arrow])
def test_a_condition_compares_times_as_times(write):
    dates = ["3/8/2025", "10/1/2025", "4/1/2024", None, "2025-03-09T01:00+02:00", "2025-03-09 00:00"]
    messages = write([{"x": n, "at": date} for n, date in enumerate(dates)])
    batch = decoder(fields="x", where="at>=2025-03-09", date_order="month-first").decode(messages)
    assert (batch.points.ravel().tolist(), batch.rejected) == ([1, 5], [])
    assert "--date-order" in decoder(fields="x", where="at>=2025-03-09").decode(messages).rejected[0].reason


def test_a_record_whose_time_cannot_be_judged_is_rejected_alone():
    records = as_json([{"x": 1, "at": at} for at in ("2020-01-01", "soon", "2026-01-01", None)])
    batch = decoder(fields="x", where="at>2025-03-09").decode(records)
    assert (batch.source.tolist(), [one.index for one in batch.rejected], batch.passed_over) == ([2], [1], 2)


@pytest.mark.parametrize("write", [as_json, as_arrow])
def test_a_rejection_names_a_field_in_another_letter_case(write):
    [rejection] = decoder(fields="latitude").decode(write([{"Latitude": 1}])).rejected
    assert "Latitude" in rejection.reason and "letter case" in rejection.reason


@pytest.mark.parametrize("write", [as_json, as_arrow])
@pytest.mark.parametrize("where", ["at.kind=a", "at.kind!=a", "at.kind>1", "at.kind>2025-03-09"])
def test_a_condition_on_a_field_in_another_letter_case_rejects_the_record(write, where):
    batch = decoder(fields="x", where=where).decode(write([{"x": 1, "At": {"kind": "a"}}]))
    assert (len(batch.points), len(batch.rejected), batch.passed_over) == (0, 1, 0)


def test_a_record_that_lacks_a_conditions_field_in_every_case_is_passed_over():
    records = [
        {"Kind": "a"},
        {"other": "Kind"},
        {"kind": None, "Kind": "a"},
        {"Kind": "a", "n": 1},
        {"kind": "a"},
    ]
    batch = decoder(fields="x", where="kind=a AND n=").decode(as_json([one | {"x": 1} for one in records]))
    [rejection] = batch.rejected
    assert (batch.source.tolist(), rejection.index, batch.passed_over) == ([4], 0, 3)
    assert "found `Kind`: letter case matters" in rejection.reason


def test_a_prediction_is_not_asked_for_a_time():
    for predicts in (True, False):
        [rejection] = decoder(predicts, fields="x,y", time="t").decode([b"[1]"]).rejected
        assert ("the time" in rejection.reason) != predicts
