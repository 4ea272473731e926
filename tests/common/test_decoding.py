import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from d3cas_services.common.decoding import Decoder, Layout, Rejection, encode_packed, encode_rejected
from d3cas_services.common.times import parse_time

XY = Layout(("x", "y"), 2)
TIMED = Layout(("x", "y"), 2, time="t")
UNNAMED = Layout(None, 2)
NOON = 1_704_110_400.0  # 2024-01-01T12:00:00Z


def arrow(open_writer=pa.ipc.new_stream, **columns):
    table, sink = pa.table(columns), pa.BufferOutputStream()
    with open_writer(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


GOOD = [
    b'{"x": 1.5, "y": 2}',
    b'{"y": 2, "other": {"x": 9}, "x": 1.5}',
    b'\xef\xbb\xbf {"x": 1.5, "y": 2}\n',
    b"[1.5, 2]",
    b" [15e-1, 2.0]\r\n",
    b"1.5,2",
    b'"1.5", +2.\r\n',
    arrow(y=[2], name=["a"], x=[1.5]),
    arrow(pa.ipc.new_file, x=pa.array([1.5], pa.float32()), y=[2.0]),
]
BAD = [
    (b"", "empty"),
    (b" \n", "found 0 values"),
    (b'{"x": 1}', "missing required field `y`"),
    (b'{"x": 1, "y": null}', "got `null`"),
    (b'{"x": 1, "y": true}', "got `bool`"),
    (b'{"x": 1, "y": 2', "truncated"),
    (b'{"x": 1, "y": 2}\n{"x": 3, "y": 4}', "trailing characters"),
    (b'{"x": 1, "y": 2, "z": ' + b"[" * 100_000, "nested too deeply"),
    (b"[1]", "expected 2 numbers (x, y)"),
    (b"[1, 2, 3]", "expected 2 numbers (x, y)"),
    (b"[[1, 2], [3, 4]]", "got `array`"),
    (b"[1e999, 2]", "out of range"),
    (b"x,y", "'x' is not a number"),
    (b"1_0,2", "'1_0' is not a number"),
    (b"1,5,2,5", "found 4 values"),
    (b"1,2\n3,4", "one line"),
    (b"1,\n2", "one line"),
    (b"nan,2", "NaN"),
    (np.float32([1.5, 2]).tobytes(), "--raw"),
    (np.float64([1.5, 2]).tobytes(), "--raw"),
    (b"[" + np.float64([1.5, 2]).tobytes()[1:], "--raw"),
    (arrow(x=[1.0]), "column named 'y'"),
    (arrow(x=[1.0], y=[True]), "does not hold numbers"),
    (arrow(x=[1.0], y=[2.0])[:-20], "unreadable Arrow"),
    (arrow(x=[1.0], y=[2.0]) * 2, "goes on after"),
]


@pytest.mark.parametrize("message", GOOD, ids=range(len(GOOD)))
def test_every_format_gives_the_same_point(message):
    batch = Decoder(XY).decode([message])
    assert (batch.points.tolist(), batch.times, batch.rejected) == ([[1.5, 2]], None, [])


@pytest.mark.parametrize("neighbour", [b'{"x": 7, "y": 8}', b"[7, 8]", b"7,8"])
@pytest.mark.parametrize(("message", "reason"), BAD, ids=[reason for _, reason in BAD])
def test_a_bad_message_is_rejected_alone_with_its_reason(neighbour, message, reason):
    batch = Decoder(XY).decode([neighbour, message, neighbour])
    assert (batch.points.tolist(), batch.source.tolist()) == ([[7, 8], [7, 8]], [0, 2])
    [rejection] = batch.rejected
    assert rejection.index == 1
    assert reason in rejection.reason


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(GOOD + [message for message, _ in BAD]) | st.binary(), max_size=12))
def test_a_message_reads_the_same_in_any_company(messages):
    decoder = Decoder(XY)
    together, alone = decoder.decode(messages), [decoder.decode([message]) for message in messages]
    assert together.points.tolist() == [point for batch in alone for point in batch.points.tolist()]
    assert together.source.tolist() == [at for at, batch in enumerate(alone) for _ in batch.points]
    assert together.rejected == [
        Rejection(at, one.reason, one.points) for at, batch in enumerate(alone) for one in batch.rejected
    ]


def test_a_damaged_arrow_message_never_raises():
    message, random = arrow(x=[1.0, 2], y=[3, 4], t=["2024-01-01", None]), np.random.default_rng(0)
    damaged = np.tile(np.frombuffer(message, np.uint8), (1000, 1))
    damaged[np.arange(1000), random.integers(4, len(message), 1000)] = random.integers(0, 256, 1000)
    batch = Decoder(TIMED).decode([row.tobytes() for row in damaged])
    assert len(batch.points) > 0
    assert any("unreadable Arrow" in one.reason for one in batch.rejected)


def test_times_are_read_in_every_format():
    messages = [
        b'{"x": 1, "y": 2, "t": "2024-01-01T12:00:00Z"}',
        b'{"x": 1, "y": 2, "t": 1704110400000}',
        b"[1, 2, 1704110400]",
        b"1,2,2024-01-01T13:00:00+01:00",
        arrow(x=[1], y=[2], t=pa.array([int(NOON) * 10**6], pa.timestamp("us", "Asia/Tokyo"))),
        arrow(x=[1], y=[2], t=["2024-01-01 12:00"]),
        arrow(x=[1], y=[2], t=[int(NOON) * 10**9]),
    ]
    batch = Decoder(TIMED).decode(messages)
    assert batch.times.tolist() == [NOON] * 7
    assert batch.points.tolist() == [[1, 2]] * 7


@pytest.mark.parametrize("message", [b'{"x":1,"y":2}', b'{"x":1,"y":2,"t":"soon"}', b"[1,2,1e30]", b"1,2,"])
def test_a_record_without_a_usable_time_is_rejected(message):
    batch = Decoder(TIMED).decode([b'{"x": 3, "y": 4, "t": 5}', message])
    assert (batch.times.tolist(), [one.index for one in batch.rejected]) == ([5], [1])


def test_the_time_may_also_be_a_feature():
    layout = Layout(("t", "y"), 2, time="t")
    batch = Decoder(layout).decode([b'{"t": 5, "y": 1}', b"[6, 2]", b"7,3"])
    assert (batch.points.tolist(), batch.times.tolist()) == ([[5, 1], [6, 2], [7, 3]], [5, 6, 7])


def test_fields_may_have_any_letters():
    record = {"größe": 1, "class": 2}
    messages = [json.dumps(record, ensure_ascii=escaped).encode() for escaped in (True, False)]
    assert Decoder(Layout(tuple(record), 2)).decode(messages).points.tolist() == [[1, 2], [1, 2]]


def test_an_objects_features_are_never_guessed():
    [rejection] = Decoder(UNNAMED).decode([b'{"x": 1, "y": 2}']).rejected
    assert "--fields" in rejection.reason


def test_bad_rows_of_a_packed_message_are_rejected_alone():
    batch = Decoder(XY).decode([b"[0, 0]", arrow(x=[1, None, 3, None], y=[1, 2, 3, 4])])
    assert (batch.points.tolist(), batch.source.tolist()) == ([[0, 0], [1, 1], [3, 3]], [0, 1, 1])
    [rejection] = batch.rejected
    assert (rejection.index, rejection.points) == (1, 2)
    assert rejection.reason.startswith("rows 1, 3: ")


def test_ragged_arrow_lists_do_not_shift_rows():
    batch = Decoder(UNNAMED).decode([arrow(v=[[1, 2], [3], [4, 5, 6], [7, 8]])])
    assert batch.points.tolist() == [[1, 2], [7, 8]]
    assert sum(one.points for one in batch.rejected) == 2


@pytest.mark.parametrize("raw", ["float32", "float64"])
def test_raw_floats_are_read_as_the_setting_says_whatever_they_look_like(raw):
    points = np.random.default_rng(0).normal(size=(20_000, 2)).astype(raw)
    points[0, 0] = np.nextafter(1, 0)  # as float64, it begins with Arrow's mark
    batch = Decoder(Layout(None, 2, raw=raw)).decode([row.tobytes() for row in points])
    np.testing.assert_array_equal(batch.points, points)


@pytest.mark.parametrize(
    "message",
    [
        b"1.5,22.5",
        b'{"x":NaN,"y":22}',
        b"one line of a log, 32 bytes long",
        b"\0" * 12,
    ],
)
def test_text_and_part_rows_are_not_read_as_raw_floats(message):
    batch = Decoder(Layout(("x", "y"), 2, raw="float32")).decode([message])
    assert (len(batch.points), len(batch.rejected)) == (0, 1)


@pytest.mark.parametrize("message", [b'{"x":1.5,"y":22}', b"[1.5,22]", b"1.5,22"])
def test_text_that_cannot_be_floats_is_still_read_beside_raw_floats(message):
    batch = Decoder(Layout(("x", "y"), 2, raw="float32")).decode([message, np.float32([3, 4]).tobytes()])
    assert batch.points.tolist() == [[1.5, 22], [3, 4]]


@pytest.mark.parametrize(
    ("order", "date"), [("month-first", "1/2/2024 12:00"), ("day-first", "2/1/2024 12:00")]
)
def test_the_date_order_settles_a_date_in_every_format(order, date):
    messages = [
        json.dumps({"x": 1, "y": 2, "t": date}).encode(),
        f"1,2,{date}".encode(),
        arrow(x=[1], y=[2], t=[date]),
    ]
    assert (
        Decoder(Layout(("x", "y"), 2, "t", date_order=order)).decode(messages).times.tolist()
        == [NOON + 86400] * 3
    )
    assert "--date-order" in Decoder(TIMED).decode(messages).rejected[0].reason


def test_raw_times_need_float64():
    row = np.array([1, 2, NOON])
    assert Decoder(Layout(None, 2, "t", raw="float64")).decode([row.tobytes()]).times.tolist() == [NOON]
    [rejection] = Decoder(Layout(None, 2, "t", raw="float32")).decode([row.astype("f4").tobytes()]).rejected
    assert "too coarse" in rejection.reason


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "layout",
    [XY, TIMED, Layout(None, 768, "t"), Layout(None, 3, raw="float32"), Layout(tuple("abcdefg"), 7)],
)
def test_packed_points_come_back_exactly_from_messages_within_the_limit(layout, dtype):
    points = np.random.default_rng(0).normal(size=(3001, layout.dimensions)).astype(dtype)
    times = NOON + np.arange(3001) / 7 if layout.time else None
    messages = list(encode_packed(points, times, layout, 20_000))
    assert len(messages) > 1
    assert max(map(len, messages)) <= 20_000
    batch = Decoder(layout).decode(messages)
    np.testing.assert_array_equal(batch.points, points)
    np.testing.assert_array_equal(batch.times, times)


@pytest.mark.parametrize("layout", [XY, Layout(None, 1, raw="float32")])
def test_points_that_the_api_refused_are_counted(layout):
    [rejection] = (
        Decoder(layout).decode([encode_rejected([Rejection(3, "no y"), Rejection(5, "no x")])]).rejected
    )
    assert rejection.points == 2
    assert "point 3: no y" in rejection.reason


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-01-02",
        "2024-01-02 03:04",
        "2024-01-02T03:04:05.123456789-0330",
        "1969-12-31T23:59:59.5Z",
        "1700",
    ],
)
def test_times_read_together_are_those_read_one_by_one(stamp):
    batch = Decoder(TIMED).decode([json.dumps([1, 2, stamp]).encode()] * 2)
    assert batch.times.tolist() == [parse_time(stamp)] * 2


def test_packed_points_do_not_load_pandas():
    code = """
import sys, numpy as np
from d3cas_services.common.decoding import Decoder, Layout, encode_packed
for layout in Layout(None, 2), Layout(("x", "y"), 2, "t"):
    values = list(encode_packed(np.ones((5, 2)), np.ones(5), layout, 10_000))
    assert Decoder(layout).decode(values).points.sum() == 10
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
