import gzip

import numpy as np
import pytest

from d3cas.errors import InputError
from d3cas_services.common.tables import PointReader, Spelling, choose_features, open_table
from d3cas_services.common.tables.database import connect
from d3cas_services.common.times import parse_time

CLEAN = "x,y\n1.5,-2.25\n1234.5,4\n0.125,6\n"
POINTS = [[1.5, -2.25], [1234.5, 4], [0.125, 6]]
LONG = "x,y\n" + "1,2\n" * 999_989 + "3,4\n"  # 36 bytes short of DuckDB's buffer
ARFF = "% note\n@RELATION r\n\n@attribute x real\n@ATTRIBUTE 'y' NUMERIC\n@attribute c {1,'a, b'}\n@data\n"


@pytest.fixture
def write(tmp_path):
    def write(content):
        path = tmp_path / "it's [1].csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def read(path, fields=("x", "y"), time=None, **told):
    """The usable points, their times, and the faults by row."""
    spelling = Spelling(**told)
    with open_table(path, spelling) as table:
        columns = [table.find(name) for name in fields]
        batches = list(PointReader(table, columns, time and table.find(time), "euclidean", spelling))
    return (
        np.concatenate([one.values[one.usable] for one in batches]).tolist(),
        time and np.concatenate([one.times[one.usable] for one in batches]).tolist(),
        {row: reason for one in batches for row, reason in one.faults_in_table.items()},
    )


SAVED_FORMS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped with points": "x;y\n1,5;-2,25\n1.234,5;4\n0,125;6\n",
    "quoted and grouped": '"x","y"\n"1.5","\N{MINUS SIGN}2.25"\n"1,234.5","4"\n"0.125","6"\n',
    "negative in brackets": CLEAN.replace("-2.25", "(2.25)"),
    "trailing minus": CLEAN.replace("-2.25", "2.25-"),
    "capitals": CLEAN.upper(),
    "title": "Readings\n\n" + CLEAN,
    "padded title": "Readings,\n,\n" + CLEAN,
    "title of two lines": '"Readings\nof May",\n' + CLEAN,
    "title with an inch mark": 'The 5" pipe\n' + CLEAN,
    "blank lines first": "\ufeff\r\n\r\n" + CLEAN.replace("\n", "\r\n"),
    "empty rows": CLEAN.replace("4\n", "4\n\n,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "one trailing separator": CLEAN.replace("4\n", "4,\n"),
    "JSON Lines": '{"x": 1.5, "y": -2.25}\n\n{"y": "4", "x": 1234.5, "z": [1]}\n{"x": 0.125, "y": 6}',
    "ARFF": ARFF + "1.5,-2.25,1\n% note\n\n1234.5, 4,'a, b'\n0.125,6,?\n%\n",
}


@pytest.mark.parametrize("content", SAVED_FORMS.values(), ids=SAVED_FORMS)
def test_every_saved_form_gives_the_same_points(write, content):
    assert read(write(content)) == (POINTS, None, {})


@pytest.mark.parametrize("content", [CLEAN[4:], CLEAN[4:].replace(",", ";").replace(".", ",")])
def test_a_file_with_no_header_keeps_its_first_row(write, content):
    assert read(write(content), fields=("column1", "2"))[0] == POINTS


def test_a_header_of_numbers_can_be_declared(write):
    assert read(write(CLEAN.replace("x,y", "2023,2024")), ("2023", "2024"), header="yes")[0] == POINTS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(write, encoding):
    path = write(CLEAN.replace("x", "é").encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        read(path)
    assert read(path, ("é", "y"), encoding=encoding)[0] == POINTS


def test_each_unusable_row_has_its_reason(write):
    points, _, faults = read(write("x,y\noops,1\n1,2\n3\n4,5,6\ninf,7\n8,9\n"))
    assert points == [[1, 2], [8, 9]]
    assert faults == {
        0: "x is not a number: 'oops'",
        2: "y is empty",
        3: "it has more than 2 cells",
        4: "x is not a number: 'inf'",
    }


def test_a_broken_json_line_spoils_only_itself(write):
    points, _, faults = read(write('{"x":1,"y":2}\n{"x":3,\n[1]\n{"x":true,"y":1}\n{"x":5,"y":6}\n'))
    assert points == [[1, 2], [5, 6]]
    assert sorted(faults) == [1, 2, 3]


def test_a_quote_that_never_closes_does_not_swallow_rows_silently(write):
    with pytest.raises(InputError, match="quote"):
        read(write('x,y,note\n1,2,fine\n3,4,"oops\n5,6,lost\n7,8,lost\n'))


def test_a_comma_that_could_mean_either_names_the_flag(write):
    path = write("x;y\n1,234;5\n2,345;6\n")
    with pytest.raises(InputError, match="--decimal comma"):
        read(path)
    assert read(path, decimal="comma")[0] == [[1.234, 5], [2.345, 6]]
    assert read(path, decimal="point")[0] == [[1234, 5], [2345, 6]]
    assert read(write("x;y\n1,234;5,5\n"))[0] == [[1.234, 5.5]]


def test_the_last_row_of_a_long_file_can_settle_the_date_order(write):
    rows = "t,x,y\n" + "01/02/2024,1,2\n" * 200_000
    with pytest.raises(InputError, match="--date-order"):
        read(write(rows), time="t")
    assert read(write(rows + "13/02/2024,1,2\n"), time="t")[1][0] == parse_time("2024-02-01")


@pytest.mark.parametrize(
    "cell", ["2024-02-01", "2024-02-01T01:00:00+01:00", "20240201", "20240201000000", "1706745600000"]
)
def test_a_column_of_times_is_read_in_any_spelling(write, cell):
    assert read(write(f"t,x,y\n{cell},1,2\n"), time="t")[1] == [1706745600]


def test_a_spreadsheets_day_numbers_are_not_taken_for_seconds(write):
    path = write("t,x,y\n45323.5,1,2\n")
    with pytest.raises(InputError, match="--time-unit"):
        read(path, time="t")
    assert read(path, time="t", time_unit="spreadsheet-days")[1] == [parse_time("2024-02-01 12:00")]
    assert read(path, time="t", time_unit="epoch")[1] == [45323.5]


def test_an_unknown_field_lists_those_that_exist(write):
    with pytest.raises(InputError, match="no field 'z'; the fields are: x, y"):
        read(write(CLEAN), ("x", "z"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("x,y\n", "no rows"),
        (gzip.compress(CLEAN.encode() * 9)[:-12], "cannot read"),
        (gzip.compress(("x,y\n" + "".join(f"{n},1\n" for n in range(99_999))).encode())[:-99], "cannot read"),
        (ARFF + "{0 1, 1 2}\n", "sparse"),
        ('{\n "x": 1\n', "not valid JSON"),
        ('[{"x": 1, "y": 2},\n{"x": 3,', "cannot read"),
        (b"PAR1\x15 and no more", "cannot read"),
        ('[{"x": 1, "y": 2},\n{"x": 3, "y": 4},\n', "cut off"),
        (gzip.compress(LONG.encode(), 0).replace(b"1,2\n3", b"1,2\n4"), "CRC"),
        (LONG + '5,"6\n' + "7,8\n" * 20, "never closed"),
        (LONG + "5," + "6" * 2_000_000 + "\n7,8\n", "row 999992 is longer"),
        (LONG + "5," + "6" * 5_000_000, "last row is longer"),
    ],
    ids=[
        "empty",
        "header alone",
        "cut gzip",
        "long cut gzip",
        "sparse ARFF",
        "cut object",
        "cut list",
        "cut Parquet",
        "list cut at a comma",
        "damaged gzip",
        "open quote across buffers",
        "long row",
        "long last row",
    ],
)
def test_a_file_that_cannot_be_read_says_why(write, content, cause):
    with pytest.raises(InputError, match=cause):
        read(write(content))


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        (
            "userId,ts,x,response_time,name,label\n",
            "{n}7,1700000{n},{n}.5,{n}.25,a,1",
            ["x", "response_time"],
        ),
        (",x,y\n", "{n},{n}.5,{n}.25", ["x", "y"]),
        ("", "{n}.5,{n}.25,2", ["column1", "column2"]),
        ("", "{n}.5,2", ["column1", "column2"]),
        (ARFF, "{n}.5,{n}.25,1", ["x", "y"]),
    ],
    ids=["by name", "row number", "last label", "two columns", "ARFF class"],
)
def test_ids_times_and_labels_are_not_features(write, header, row, expected):
    path = write(header + "\n".join(row.format(n=n) for n in range(30)))
    with open_table(path, Spelling()) as table:
        assert [table.names[column] for column in choose_features(table)[0]] == expected


def test_rows_that_outgrow_the_readers_memory_are_each_read_once(write):
    rows = (f"{n},1,{'a' * 20_000 if n >= 100_000 else ''}\n" for n in range(102_500))
    assert [x for x, _ in read(write("x,y,note\n" + "".join(rows)))[0]] == list(range(102_500))


def test_a_last_row_with_no_line_break_is_read_across_the_readers_buffers(write):
    assert read(write(LONG + "5,6." + "0" * 40))[0][-2:] == [[3, 4], [5, 6]]


@pytest.mark.parametrize("name", ["a\\[b].csv", "caf\udce9.csv", "*"])
def test_any_name_will_do(tmp_path, name):
    (tmp_path / "other").write_text("x,y\n9,9\n")
    (tmp_path / name).write_text(CLEAN)
    assert read(tmp_path / name)[0] == POINTS


def test_the_database_never_fetches_an_extension(tmp_path):
    settings = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
    with connect(tmp_path) as database:
        assert database.sql(settings).fetchall() == [("false",), ("false",)]
