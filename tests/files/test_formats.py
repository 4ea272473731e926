import gzip
import io
import json
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from openpyxl import Workbook

from d3cas.errors import InputError
from d3cas_services.cli.files.reading import open_points
from d3cas_services.cli.files.settings import FileSettings

POINTS = [[1.234, -2.25], [1234.5, 4], [0.125, 6]]
FRAME = pd.DataFrame(POINTS, columns=["x", "y"])
RECORDS = FRAME.to_dict("records")
NESTED = [{"at": {"x": x, "y": y}, "v": [x, y], "one": [y]} for x, y in POINTS]


def saved(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def arrow(table, opener=pa.ipc.new_file):
    def save(file):
        with opener(file, table.schema) as writer:
            writer.write(table)

    return saved(save)


def workbook(**sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def lines(records):
    return "\n".join(map(json.dumps, records))


@pytest.fixture
def read(tmp_path):
    def read(content, **given):
        """The usable points, the place of each other row, and the batch."""
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_points(path, FileSettings.load(**given), needs_features=True) as reader:
            (points,) = reader
            places = reader.table.locate(points.faults_in_table)
        return points.of_usable(points.values).tolist(), sorted(places.values()), points

    return read


FORMS = {
    "JSON list": json.dumps(RECORDS),
    "indented, with a mark": "\ufeff" + json.dumps(RECORDS, indent=1),
    "list of lists": json.dumps(POINTS),
    "lines of lists": lines(POINTS),
    "indented objects": "\n".join(json.dumps(one, indent=1) for one in RECORDS),
    "wrapped": json.dumps({"count": 3, "result": {"items": RECORDS}}),
    "lists by column": json.dumps(FRAME.to_dict("list")),
    "pandas columns": FRAME.to_json(),
    "pandas split": FRAME.to_json(orient="split"),
    "nested": lines({"at": one} for one in RECORDS),
    "vector": lines({"id": 7, "v": one} for one in POINTS),
    "Parquet": saved(FRAME.to_parquet),
    "gzipped Parquet": gzip.compress(saved(FRAME.to_parquet)),
    "Arrow file": arrow(pa.table(FRAME)),
    "Arrow stream": arrow(pa.table(FRAME), pa.ipc.new_stream),
    "npy": saved(lambda file: np.save(file, np.asfortranarray(POINTS, ">f8"))),
    "npy of records": saved(lambda file: np.save(file, FRAME.to_records(index=False))),
    "npz": saved(lambda file: np.savez_compressed(file, POINTS)),
    "Excel": workbook(cover=[["Notes"]], data=[["Readings"], [], ["x", "y"], *POINTS]),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_format_gives_the_same_points_with_no_field_named(read, content):
    assert read(content)[:2] == (POINTS, [])


@pytest.mark.parametrize(
    "content", [lines(NESTED), arrow(pa.Table.from_pylist(NESTED))], ids=["JSON", "Arrow"]
)
@pytest.mark.parametrize("fields", ["at.x,at.y", "v", "v.0,one"])
def test_a_field_may_be_a_path_or_a_vector(read, content, fields):
    assert read(content, fields=fields)[0] == POINTS


def test_an_unknown_path_lists_those_that_exist(read):
    with pytest.raises(InputError, match=r"at has: at\.x, at\.y"):
        read(lines(NESTED), fields="at.z")


def test_geojson_points_have_lat_and_lon(read):
    feature = {"geometry": {"type": "Point", "coordinates": [2, 48]}, "properties": None}
    text = json.dumps({"type": "FeatureCollection", "features": [feature]})
    assert read(text, lat="lat", lon="lon")[0] == [[48, 2]]


def test_a_true_number_never_borrows_a_decimal_comma(read):
    assert read('{"x": 1.234, "y": "2,5"}\n{"x": 2.345, "y": "3,5"}')[0] == [[1.234, 2.5], [2.345, 3.5]]


def test_typed_times_are_read(read):
    moment = datetime(2024, 2, 1)
    stamps = pa.array([moment]).cast(pa.timestamp("ns", "Asia/Tokyo"))
    for content in (workbook(data=[["t", "x"], [moment, 1]]), arrow(pa.table({"t": stamps, "x": [1]}))):
        assert read(content, time="t")[2].times.tolist() == [1706745600]


@pytest.mark.parametrize(
    ("content", "place"),
    [
        ('Title\n\nx,y,note\n1,2,"a\nb"\n\n,,\n3,oops,c\n5,6,d\n', "line 8"),
        ('{"x":1,"y":2}\n\n{"x":\n{"x":5,"y":6}\n', "line 3"),
        (b'{"x":1,"y":2}\n{"x":5,"y":6}' + b"\n" * 99_999 + b'{"x":"\xe9"}', "line 100001"),
        ('[{"x":1,"y":2},\n\n{"x":3},{"x":5,"y":6}]', "record 2"),
        ("@relation r\n@attribute x real\n@attribute y real\n@data\n1,2\n% c\n3,?\n5,6\n", "line 7"),
        (workbook(data=[[], [None, "x", "y"], [None, 1, 2], [], [None, 3], [None, 5, 6]]), "row 5"),
        (arrow(pa.table({"x": [1, 3, 5], "y": [2, None, 6]})), "row 2"),
    ],
    ids=["CSV", "JSON Lines", "not UTF-8", "JSON", "ARFF", "Excel", "Arrow"],
)
def test_an_unusable_row_is_reported_where_an_editor_shows_it(read, content, place):
    assert read(content, fields="x,y")[:2] == ([[1, 2], [5, 6]], [place])


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        (["kind=a|c"], [1, 3]),
        (["mag>=2.5"], [2, 3]),
        (["mag!=2.5"], [1, 3, 4]),
        (["mag="], [4]),
        (["mag<10", "kind!=a"], [2]),
        (["id=9007199254740993"], [2]),
    ],
)
def test_where_keeps_the_rows_that_meet_it(read, where, kept):
    text = "x;kind;mag;id\n1;a;0,5;9007199254740992\n2;b;2,50;9007199254740993\n3;c;10;1\n4;A;;2\n"
    assert read(text, fields="x", where=where)[0] == [[x] for x in kept]


def test_a_weight_is_no_feature_and_must_not_be_negative(read):
    points, places, batch = read("x,w\n1,2\n2,-1\n3,\n4,0\n", weight="w")
    assert (points, places) == ([[1], [4]], ["line 3", "line 4"])
    assert batch.of_usable(batch.weights).tolist() == [2, 0]


def test_where_compares_written_dates_as_times(read):
    text = "x,at\n1,3/8/2025\n2,10/1/2025\n3,4/30/2024\n4,\n5,soon\n6,3/9/2025\n"
    assert read(text, fields="x", where="at>=2025-03-09")[:2] == ([[2], [6]], ["line 6"])
    with pytest.raises(InputError, match="--date-order"):
        read("x,at\n1,3/8/2025\n", fields="x", where="at>=2025-03-09")


def far_date():
    book = Workbook()
    book.active.append([1, -1e300])
    book.active["B1"].number_format = "yyyy-mm-dd"
    return saved(book.save)


def damaged_parquet():
    options = {"write_page_checksum": True, "compression": None, "use_dictionary": False}
    content = saved(lambda file: FRAME.to_parquet(file, write_statistics=False, **options))
    return content.replace(np.float64(1234.5).tobytes(), np.float64(7).tobytes())


UNREADABLE = {
    "a date that Calamine cannot hold": far_date(),
    "a date that Python cannot hold": arrow(pa.table({"x": pa.array([[2**30]], pa.list_(pa.date32()))})),
    "a damaged Parquet page": damaged_parquet(),
    "a damaged NumPy header": saved(lambda file: np.save(file, POINTS)).replace(b"2)", b"2 "),
}


@pytest.mark.parametrize("content", UNREADABLE.values(), ids=UNREADABLE)
def test_what_a_library_cannot_read_is_refused(read, content):
    with pytest.raises(InputError, match="cannot read"):
        read(content)
