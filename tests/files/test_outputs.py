import json
import sys

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from typer.testing import CliRunner

from d3cas.extras import install_command
from d3cas_services.cli.files.csv_output import csv_lines
from d3cas_services.cli.main import app

TEXT = "zip;lat;lon;n;w\n" + "01234;48,5;200,25;7;1\n" * 6 + "x;oops;2;;1\n" + "5;10;10;8;9\n"
GEO = ("--lat", "lat", "--lon", "lon", "--eps", "1000", "--min-weight", "5")


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(TEXT)
    return lambda *more, file="in.csv": CliRunner().invoke(app, ["cluster", file, *GEO, *more])


def test_json_lines_hold_numbers_as_numbers_and_codes_as_text(cluster, tmp_path):
    assert cluster("--output", "out.jsonl").stdout == ""
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert rows[0].items() >= {"zip": "01234", "lat": 48.5, "n": 7, "cluster": 0}.items()
    assert [row["cluster"] for row in rows[5:]] == [0, None, -1]


def test_geojson_puts_longitude_first_and_keeps_unusable_rows(cluster, tmp_path):
    cluster("--output", "out.geojson")
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert features[0]["geometry"] == {"type": "Point", "coordinates": [-159.75, 48.5]}
    assert (len(features), features[6]["geometry"], features[6]["properties"]["lat"]) == (8, None, "oops")


def test_parquet_has_types_and_keeps_those_of_a_typed_file(cluster, tmp_path):
    cluster("--output", "out.parquet")
    table = parquet.read_table(tmp_path / "out.parquet")
    assert table.schema.types[:4] == [pa.string(), pa.float64(), pa.float64(), pa.int64()]
    assert table["cluster"].to_pylist() == [0] * 6 + [None, -1]
    cluster("--output", "out.parquet", file="out.parquet")
    again = parquet.read_table(tmp_path / "out.parquet")
    assert again.columns[:7] == table.columns and again.column_names[5] == "input_cluster"


def test_a_heavy_row_is_a_cluster_and_a_filtered_one_is_left_out(cluster):
    result = cluster("--weight", "w", "--where", "n=8")
    assert [line.split(",")[:6] for line in result.stdout.splitlines()[1:]] == [
        ["5", "10", "10", "8", "9", "0"]
    ]
    assert "--where left out 7 rows" in result.stderr


def test_a_failure_leaves_the_output_as_it_was(cluster, tmp_path):
    assert "with their letter case" in str(cluster("--where", "n=0", "--output", "in.csv").exception)
    assert [path.read_text() for path in tmp_path.iterdir()] == [TEXT]


def test_the_plot_shows_a_cluster_in_colour(cluster, tmp_path):
    from matplotlib.image import imread

    cluster("--plot", "out.png")
    assert np.ptp(imread(tmp_path / "out.png")[..., :3], axis=2).max() > 0.3


def test_an_output_that_is_a_folder_is_named_as_it_was_given(cluster, tmp_path):
    (tmp_path / "out.csv").mkdir()
    assert str(cluster("-o", "out.csv").exception) == "cannot write out.csv: it is a folder"


def test_a_plot_without_its_extra_says_how_to_install_it(cluster, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "d3cas_services.cli.files.plot", raising=False)
    assert install_command("plot") in str(cluster("--plot", "out.png").exception)


def test_no_cell_can_become_a_formula():
    cells = pa.array(["skipped", "=1", " +A1", "-2+3", "@x", "a;=1", "-1.5e3", "-", "a-b"])[1:]
    expected = ["'=1", "' +A1", "'-2+3", "'@x", '"a;=1"', "-1.5e3", "-", "a-b"]
    assert bytes(csv_lines([cells])).decode().splitlines() == expected
