import csv
import io
import json

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from typer.testing import CliRunner

from d3cas.errors import InputError
from d3cas_services.cli.files.messages import MessageMaker
from d3cas_services.cli.files.reading import open_points
from d3cas_services.cli.files.report import Faults
from d3cas_services.cli.files.settings import ProduceSettings
from d3cas_services.cli.main import app
from d3cas_services.common.decoding import Decoder

SCALES = {"=1+1": 1, "[bold]b[/x]": 1000, "$c^$ 🙂": 0.001}


def run(*arguments, env=None):
    return CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)


def cluster(*arguments):
    result = run("cluster", *arguments)
    return list(csv.DictReader(io.StringIO(result.stdout))), result.stderr


def write(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture
def blobs(tmp_path):
    random = np.random.default_rng(0)
    names = random.choice(list(SCALES), 1500).tolist()
    points = random.normal(size=(1500, 2)) + 20 * random.integers(0, 2, (1500, 1))
    rows = [[*(point * SCALES[name]).tolist(), name] for point, name in zip(points, names, strict=True)]
    return write(tmp_path / "blobs.csv", [["x", "y", "g"], *rows]), names


def assert_as_alone(path, names, *flags):
    rows, _ = cluster(path, "--group-by", "g", *flags)
    taken, (header, *lines) = set(), csv.reader(path.read_text().splitlines())
    for name in set(names):
        own = [row for row, its in zip(rows, names, strict=True) if its == name]
        kept = [line for line, its in zip(lines, names, strict=True) if its == name]
        alone, _ = cluster(write(path.with_name("alone.csv"), [header, *kept]), *flags)
        pairs = {(a["cluster"], b["cluster"]) for a, b in zip(own, alone, strict=True)} - {("-1", "-1")}
        ids = {a for a, _ in pairs}
        assert len(pairs) == len(ids) == len({b for _, b in pairs}) >= 2
        assert [row["score"] for row in own] == [row["score"] for row in alone]
        assert taken.isdisjoint(ids)
        taken |= ids


@pytest.mark.parametrize("flags", [(), ("--half-life", "300s")])
def test_each_group_is_clustered_as_if_alone_with_ids_of_its_own(blobs, flags, monkeypatch):
    monkeypatch.setattr("d3cas_services.cli.files.clustering.batch_rows", lambda _: 200)  # several blocks
    assert_as_alone(*blobs, *flags)


def test_each_group_of_texts_has_its_own_topics(tmp_path):
    random = np.random.default_rng(0)
    themes = ["printer toner paper jam tray ink", "invoice refund payment card charge bank"]
    names = random.choice(["a", "b"], 400).tolist()
    rows = [[" ".join(random.choice(themes[at % 2].split(), 5)), name] for at, name in enumerate(names)]
    assert_as_alone(write(tmp_path / "texts.csv", [["body", "g"], *rows]), names, "--text", "body")


def test_names_stay_text_in_the_rows_the_summary_and_the_plot(blobs, tmp_path):
    rows, said = cluster(blobs[0], "--group-by", "g", "--plot", tmp_path / "plot.svg")
    assert {row["g"] for row in rows} == {"'=1+1", *list(SCALES)[1:]}
    assert "3 groups:" in said
    for name in SCALES:
        assert said.count(name) >= 3  # its own row, and its two clusters'
        assert name in (tmp_path / "plot.svg").read_text()


def test_rows_with_no_group_or_past_the_limit_are_reported_and_the_rest_go_on(tmp_path):
    cells = [("no", "c"), (1, "a"), (2, ""), (3, " b "), (4, "c"), (5, "b"), (6, "n" * 201)]
    path = write(tmp_path / "rows.csv", [["x", "y", "g"], *([x, 0, name] for x, name in cells)])
    rows, said = cluster(path, "--fields", "x,y", "--group-by", "g", "--max-groups", 2)
    assert [row["x"] for row in rows if row["cluster"]] == ["1", "3", "5"]
    assert "line 2: x is not a number: 'no' (group 'c')" in said
    assert "line 4: the group `g` is missing or empty" in said
    assert "line 6: no room after --max-groups 2 (group 'c')" in said
    assert "line 8: the group `g` is longer than 200 characters" in said


def test_a_numeric_group_is_not_taken_for_a_feature(tmp_path):
    path = write(tmp_path / "rows.csv", [["x", "y", "shop"], *([at / 7, at / 3, at % 2] for at in range(50))])
    assert "Features: x, y." in cluster(path, "--group-by", "shop")[1]


def produced_groups(path, field="g"):
    settings = ProduceSettings.load(fields="x", group_by=field)
    with open_points(path, settings, needs_features=False) as reader:
        (batch,) = MessageMaker(reader, settings).messages(reader, Faults())
    return Decoder(settings.layout()).decode(batch["json"].cast("binary").to_pylist()).groups.tolist()


def test_produce_sends_each_name_as_it_is_in_the_file(tmp_path):
    rows = [["x", "G"], *([1.5, name] for name in ("1.10", "1.1", "", "007", " 7"))]
    assert produced_groups(write(tmp_path / "rows.csv", rows)) == ["1.10", "1.1", "007", "7"]
    parquet.write_table(pa.table({"x": [1.0] * 3, "g": [7.0, None, 1e15]}), tmp_path / "rows.parquet")
    assert produced_groups(tmp_path / "rows.parquet") == ["7", str(10**15)]


@pytest.mark.parametrize("field", ["g", "in.g"])
def test_a_json_file_names_its_groups_as_messages_do(tmp_path, field):
    values = [7, 7.0, "7", " a", True, None, "[b]"]
    lines = [json.dumps({"x": 1, "g": value, "in": {"g": value}}) for value in values]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(lines))
    assert produced_groups(path, field) == ["7", "7", "7", " a", "true", "[b]"]


@pytest.mark.parametrize("command", [["duplicates"], ["bursts"], ["kmeans", "-k", 2]])
def test_a_command_that_cannot_group_neither_offers_nor_ignores_it(blobs, command):
    assert "--group-by" not in run(command[0], "--help").stdout
    with pytest.raises(InputError, match="cannot group"):
        run(*command, blobs[0], env={"D3CAS_GROUP_BY": "g"})
