import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from d3cas.errors import InputError
from d3cas_services.api.bodies import read_body
from d3cas_services.client.packing import as_table, parts
from d3cas_services.common.decoding import Batch, Decoder, Layout, encode_packed
from d3cas_services.common.settings import WorkerSettings

FLAT = Layout(("x", "y"), 2, group_by="g")
LAYOUTS = {
    "flat": FLAT,
    "timed": replace(FLAT, time="t"),
    "weighed": replace(FLAT, weight="w"),
    "vector": Layout(("v",), 2, group_by="g"),
    "text": Layout(None, 16, text="say", group_by="g"),
    "counts": Layout((), 1, count_by="say", group_by="g"),
}
RECORD = {"x": 1, "y": 2, "t": 1.7e9, "w": 1, "v": [1, 2], "say": "hello"}
NAMES = ["a", "a\0", " a", 'q"/\\', "two\nlines", "🙂" * 200, "=1+1", "7.0", "007"]
each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


def messages(groups):
    return [json.dumps(RECORD | {"g": group}).encode() for group in groups]


def arrow(*chunks):
    sink = pa.BufferOutputStream()
    tables = [pa.table({"x": [1.0] * len(one), "y": [2.0] * len(one), "g": one}) for one in chunks]
    with pa.ipc.new_stream(sink, tables[0].schema) as writer:
        writer.write_table(pa.concat_tables(tables))
    return bytes(sink.getvalue())


@each_layout
def test_a_name_stays_as_it_was_written_and_survives_the_trip_through_kafka(layout):
    batch = Decoder(layout).decode(messages(NAMES))
    assert batch.groups.tolist() == NAMES
    named = batch.named(np.arange(len(NAMES)))
    columns = (named, batch.weights, batch.texts, batch.groups)
    packed = list(encode_packed(batch.points, batch.times, layout, 1500, *columns))
    again = Decoder(layout).decode(packed)
    assert again.groups.tolist() == NAMES
    assert again.points.tolist() == ([[1, 2]] if layout.has_points else [[]]) * len(NAMES)


@each_layout
def test_numbers_and_booleans_name_the_group_of_their_text(layout):
    batch = Decoder(layout).decode(messages([7, "7", 7.0, True, 1, 0, 1.5, 2**70]))
    assert batch.groups.tolist() == ["7", "7", "7", "true", "1", "0", "1.5", str(2**70)]


@each_layout
def test_a_record_with_no_usable_group_is_rejected_alone(layout):
    bad = [json.dumps(RECORD).encode(), *messages([None, "", "n" * 201, ["a"], {"a": 1}, 1e30])]
    batch = Decoder(layout).decode([*messages("a"), *bad, *messages("b")])
    assert (batch.groups.tolist(), batch.source.tolist()) == (["a", "b"], [0, 8])
    assert [one.reason.removeprefix("the group `g` is ") for one in batch.rejected] == [
        *["missing or empty"] * 3,
        "longer than 200 characters",
        *["no text, boolean or exact number"] * 3,
    ]


def test_a_group_may_be_a_path():
    assert Decoder(replace(FLAT, group_by="g.id")).decode(messages([{"id": 4}])).groups.tolist() == ["4"]


def test_formats_mix_in_order_and_those_without_names_are_rejected():
    batch = Decoder(FLAT).decode([*messages("a"), b"[1,2]", arrow(["b", "c"]), b"1,2", *messages("d")])
    assert batch.groups.tolist() == list("abcd")
    assert [one.index for one in batch.rejected if "--group-by needs" in one.reason] == [1, 3]
    assert batch.size > batch.points.nbytes
    assert Batch.join(FLAT, []).groups.tolist() == []


@pytest.mark.parametrize(
    "kind",
    [
        *(pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.int8(), pa.uint64()),
        *(pa.float32(), pa.float64(), pa.dictionary(pa.int32(), pa.string())),
    ],
    ids=str,
)
def test_arrow_columns_of_any_plain_type_name_groups(kind):
    chunks = [pa.array(one, pa.string()).cast(kind) for one in (["7", None, "8"], ["9", "7"])]
    batch = Decoder(FLAT).decode([arrow(*chunks)])
    assert batch.groups.tolist() == ["7", "8", "9", "7"]
    assert [one.reason for one in batch.rejected] == ["row 1: the group `g` is missing or empty"]


@pytest.mark.parametrize("cells", [pa.nulls(2), pa.array([[1], [2]]), pa.array([np.nan, np.inf])])
def test_an_arrow_column_that_names_nothing_is_rejected(cells):
    batch = Decoder(FLAT).decode([arrow(cells)])
    assert not len(batch.groups)
    assert "`g`" in batch.rejected[0].reason


def test_an_arrow_uuid_names_the_group_of_its_text():
    batch = Decoder(FLAT).decode([arrow(pa.array([bytes(range(16)), None], pa.uuid()))])
    assert batch.groups.tolist() == ["00010203-0405-0607-0809-0a0b0c0d0e0f"]


def packed(points, group):
    return next(parts(as_table(points), 100_000, 100, group)).data


@pytest.mark.parametrize(
    ("layout", "points", "groups"),
    [
        (FLAT, [[1, 2]], ["given\0"]),
        (FLAT, {"x": [1], "y": [2]}, ["given\0"]),
        (
            FLAT,
            {"x": [1] * 4, "y": [2] * 4, "g": ["own", None, "", "g" * 201]},
            ["own", "given\0", "given\0"],
        ),
        (LAYOUTS["text"], ["some words"], ["given\0"]),
    ],
)
def test_an_arrow_message_may_name_the_group_of_rows_that_have_none(layout, points, groups):
    assert Decoder(layout).decode([packed(points, "given\0")]).groups.tolist() == groups


@pytest.mark.parametrize(
    ("layout", "group", "reason"),
    [
        (FLAT, "g" * 201, "at most 200"),
        (FLAT, b"\xff", "utf-8"),
        (replace(FLAT, group_by=None), "a", "--group-by"),
    ],
)
def test_a_message_whose_group_cannot_be_used_is_rejected(layout, group, reason):
    batch = Decoder(layout).decode([packed([[1, 2]], group)])
    assert (len(batch.points), reason in batch.rejected[0].reason) == (0, True)


def test_the_group_column_is_no_feature():
    batch = Decoder(Layout(None, 2, group_by="g")).decode([arrow([5])])
    assert (batch.points.tolist(), batch.groups.tolist()) == ([[1, 2]], ["5"])


@pytest.mark.parametrize("layout", [FLAT, LAYOUTS["text"], LAYOUTS["counts"]])
def test_a_csv_body_gives_groups_without_their_padding(layout):
    batch = read_body(b"x,y,say,G\n1,2,hi, a \n1,2,hi,\n1,2,hi,007\n", "text/csv", Decoder(layout))
    assert batch.groups.tolist() == ["a", "007"]
    assert [one.index for one in batch.rejected] == [1]


def test_a_csv_body_needs_a_header_to_name_its_groups():
    with pytest.raises(InputError, match="header that names 'g'"):
        read_body(b"1,2\n3,4\n", "text/csv", Decoder(FLAT))


@pytest.mark.parametrize(
    ("body", "groups"),
    [
        (b'[{"x":1,"y":2},[1,2],{"x":1,"y":2,"g":7},{"x":1,"y":2,"g":[]}]', [None, None, "7"]),
        (b"1,2\n3,4\n", [None, None]),
        (b"x,y\n1,2\n", [None]),
        (b"x,y,g\n1,2,\n3,4,a\n", [None, "a"]),
    ],
)
def test_a_prediction_may_leave_its_group_out(body, groups):
    assert read_body(body, "", Decoder(FLAT.for_prediction())).groups.tolist() == groups


@pytest.mark.parametrize("given", [{"raw": "float32", "group_by": "g"}, {"group_by": "x"}])
def test_settings_that_cannot_give_groups_are_refused(given):
    with pytest.raises(InputError, match="--group-by"):
        WorkerSettings.load(fields="x,y", **given).layout()
