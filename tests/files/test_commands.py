import csv
import io
import json
import os
import subprocess
import sys
import time

import httpx
import numpy as np
import pyarrow as pa
import pytest
from confluent_kafka import Consumer, TopicPartition

from d3cas.errors import D3CASError
from d3cas_services.cli.files import destinations, producing
from d3cas_services.cli.files.settings import ProduceSettings
from tests.support import free_port

GIVEN = ("--eps", "1", "--min-weight", "5")


def run(*arguments, text, env=None):
    command = [sys.executable, "-m", "d3cas_services.cli", *arguments]
    return subprocess.run(command, input=text, capture_output=True, text=True, env=os.environ | (env or {}))


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


def blob(center, count=100):
    return np.random.default_rng(center).normal(center, 0.3, (count, 2))


def test_cluster_keeps_every_row_and_cell_and_labels_the_usable_ones():
    lines = [f'{n:04},{x:.3f},{y:.2e},"a, ""b"""' for n, (x, y) in enumerate([*blob(0), *blob(20)])]
    text = "\n".join(["id,x,y,cluster", *lines, "0200,oops,1,", "0201,-50,70,far"])
    result = run("cluster", "-", *GIVEN, text=text)
    header, *rows = rows_of(result.stdout)
    assert header == ["id", "x", "y", "input_cluster", "cluster", "score"]
    assert [row[:4] for row in rows] == rows_of(text)[1:]
    first, second = {row[4] for row in rows[:100]}, {row[4] for row in rows[100:200]}
    assert len(first) == len(second) == 1 and len(first | second | {"-1", ""}) == 4
    assert rows[200][4:] == ["", ""]
    assert rows[201][4] == "-1" and float(rows[201][5]) < float(rows[0][5])
    for said in ("Features: x, y", "id (an id)", "line 202: x is not a number", "2 clusters in 201 rows"):
        assert said in result.stderr


def test_cluster_forgets_only_with_a_half_life_even_if_the_newest_row_is_first():
    days = [("2024-06-01", blob(20)), ("2024-01-01", blob(0))]
    text = "t,x,y\n" + "".join(f"{day},{x},{y}\n" for day, points in days for x, y in points)
    kept = rows_of(run("cluster", "-", "--time", "t", *GIVEN, text=text).stdout)
    faded = rows_of(run("cluster", "-", "--time", "t", "--half-life", "1d", *GIVEN, text=text).stdout)
    assert "-1" not in (kept[1][3], kept[-1][3], faded[1][3])
    assert faded[-1][3] == "-1"


def test_cluster_prints_formulas_as_text():
    result = run("cluster", "-", *GIVEN, text="x,y,note\n-1,2,=1+1\n3,4,@home\n5,6,-cmd|x\n")
    assert [row[:3] for row in rows_of(result.stdout)[1:]] == [
        ["-1", "2", "'=1+1"],
        ["3", "4", "'@home"],
        ["5", "6", "'-cmd|x"],
    ]


def test_cluster_prints_no_rows_if_none_is_usable():
    result = run("cluster", "-", "--fields", "x,y", text="x,y\n1,a\n2,b\n")
    assert (result.returncode, result.stdout) == (2, "")
    assert "line 2: y is not a number" in result.stderr and "Traceback" not in result.stderr


def consume(deployment, count):
    consumer = Consumer({"bootstrap.servers": deployment.env["D3CAS_KAFKA"], "group.id": deployment.name})
    consumer.assign([TopicPartition(f"{deployment.name}.points", 0, 0)])
    messages = consumer.consume(count, timeout=30)
    consumer.close()
    return [json.loads(message.value()) for message in messages]


def test_produce_sends_typed_objects_oldest_first_with_plain_times(deployment):
    text = (
        'When;X;id;zip;note\n13/02/2024;1,5;9007199254740993;01234;a "b"\nnever;2;2;2;\n01/02/2024;,5;3;4;\n'
    )
    result = run("produce", "-", "--time", "when", "--partitions", "1", text=text, env=deployment.env)
    assert "2 rows accepted" in result.stderr and "line 3: When is not a time" in result.stderr
    assert consume(deployment, 2) == [
        {"when": 1706745600, "X": 0.5, "id": 3, "zip": 4, "note": None},
        {"when": 1707782400, "X": 1.5, "id": 9007199254740993, "zip": "01234", "note": 'a "b"'},
    ]


def test_produce_keeps_the_structure_of_json_lines(deployment):
    records = [{"x": 1, "v": [1, 2], "ok": True, "p": {"a": "b"}}, {"x": 2, "v": [], "ok": False, "p": None}]
    run("produce", "-", "--partitions", "1", text="\n".join(map(json.dumps, records)), env=deployment.env)
    assert consume(deployment, 2) == records


def test_produce_sends_arrays_if_the_features_have_no_names(deployment):
    run("produce", "-", "--dimensions", "2", "--partitions", "1", text="1,2\n3,4\n", env=deployment.env)
    assert consume(deployment, 2) == [[1, 2], [3, 4]]


def test_produce_waits_for_an_api_and_reports_its_answer(deployment, tmp_path, monkeypatch):
    port = free_port()
    api = f"http://127.0.0.1:{port}"
    up = deployment.start(
        "up", "--fields", "x,y", "--port", str(port), "--state-dir", str(tmp_path / "state")
    )
    result = run("produce", "-", "--api", api, text="x,y\n1,2\n3,\n5,6\n")
    assert "2 rows accepted" in result.stderr and "1 rejected" in result.stderr and "line 3:" in result.stderr
    assert httpx.get(f"{api}/v1/status").json()["points_seen"] == 2
    up.stop()
    monkeypatch.setattr(destinations, "_PATIENCE_SECONDS", 0.5)
    (file := tmp_path / "points.csv").write_text("x,y\n1,2\n")
    with pytest.raises(D3CASError, match="cannot reach the API"):
        producing.produce_file(file, ProduceSettings(api=api))


def test_a_rate_spreads_the_rows_evenly(monkeypatch):
    clock = [100.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
    batches = [pa.record_batch({"row": range(start, start + 15)}) for start in (0, 15)]
    sent = [(row, clock[0] - 100) for part in producing.paced(batches, 10) for row in part["row"].to_pylist()]
    np.testing.assert_allclose(sent, [(row, row / 10) for row in range(30)], atol=0.03)
