import pickle
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from queue import Queue

import numpy as np
import pandas as pd
import pytest

from d3cas.errors import InputError
from d3cas.results import Event
from d3cas_services.cli import up
from d3cas_services.client import Client, ListedCluster, RequestError, SendError
from d3cas_services.client import client as client_module
from d3cas_services.client.packing import as_table, parts
from d3cas_services.common.settings import UpSettings
from tests.follow.topics import Topic, following, settled
from tests.gateway.serving import blobs
from tests.support import free_port, wait_until

TOKEN = "a-token-that-is-long-enough"


@pytest.fixture
def url(tmp_path):
    flags = {"fields": "x,y", "time": "t", "keep": "who", "eps": 1, "min_weight": 20, "interval": "50ms"}
    settings = UpSettings.load(**flags, port=0, state_dir=tmp_path, api_token=TOKEN)
    stop, addresses = threading.Event(), Queue()

    def tell(running, ended):
        addresses.put(running.address)
        ended.wait()

    thread = threading.Thread(target=up.run, args=(settings, stop, tell))
    thread.start()
    yield addresses.get(timeout=60)
    stop.set()
    thread.join()


def test_frames_and_arrays_go_in_parts_and_the_librarys_records_come_back(url, monkeypatch):
    monkeypatch.setattr(client_module, "_BODY_BYTES", 8000)
    points = np.array(blobs())
    frame = pd.DataFrame({"who": "me", "y": points[:, 1], "x": points[:, 0], "t": pd.Timestamp("2024-01-01")})
    frame.loc[[3, 800], "x"] = np.nan
    with Client(url, token=TOKEN) as client:
        receipt = client.send(frame)
        assert (receipt.accepted, receipt.rejected, [one.index for one in receipt.reasons]) == (
            898,
            2,
            [3, 800],
        )
        assert client.send(np.column_stack([points, np.full(900, 1704067200)])).accepted == 900
        wait_until(lambda: client.clusters().points_seen == 1798)
        clusters = client.clusters().clusters
        assert [type(one) for one in clusters] == [ListedCluster] * 3

        predicted = client.predict(frame[["x", "y"]])
        assert np.flatnonzero(np.isnan(predicted.scores)).tolist() == [3, 800]
        expected = [min(clusters, key=lambda one: np.hypot(*(one.center - at))).id for at in points[::300]]
        assert predicted.labels[::300].tolist() == expected
        assert client.predict([*points[::300], [90, 90]]).labels.tolist() == [*expected, -1]

        events = client.events()
        assert {type(one) for one in events} == {Event}
        assert client.events(after=events[0].sequence) == events[1:]
        assert client.events(kind=["birth", "death"], limit=1) == events[-1:]
        assert client.events(kind="burst") == []

        with pytest.raises(SendError, match=r"422: .*'y'.*0 rows were sent"):
            client.send(frame[["x", "t"]])
    with Client(url) as client, pytest.raises(RequestError, match="needs a valid token"):
        client.clusters()


def test_more_than_a_message_goes_over_kafka(stack, tmp_path):
    topic = Topic(stack.kafka).create()
    points = np.random.default_rng(0).normal(0, 0.2, (70_000, 2))
    with Client(kafka=stack.kafka, points_topic=topic.name) as client:
        assert client.send(points).accepted == 70_000
        client.send(pd.DataFrame({"y": [0.1], "x": [0.2]}))
    with following(topic, tmp_path) as store:
        assert settled(store, 70_001).points_seen == 70_001


def test_parts_stay_under_the_limit_when_rows_are_uneven():
    frame = pd.DataFrame({"x": range(1000), "text": ["a"] * 900 + [f"{n:1000}" for n in range(100)]})
    found = list(parts(as_table(frame.astype({"text": "category"})), 10_000, 500))
    assert max(len(part.data) for part in found) <= 10_000
    assert [row for part in found for row in range(part.start, part.start + part.rows)] == list(range(1000))


@pytest.mark.parametrize("points", [[1, 2], [[1, 2], [3]], [["a", "b"]], None, np.ones((2, 2), complex)])
def test_what_is_not_rows_of_numbers_is_refused(points):
    with pytest.raises(InputError, match="points must be"):
        as_table(points)


@pytest.mark.parametrize(
    ("status", "stored", "requests"), [(429, "", 2), (503, "none", 2), (503, "unknown", 1), (503, "", 1)]
)
def test_a_send_is_repeated_only_if_nothing_was_stored(status, stored, requests):
    arrivals = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            arrivals.append(time.monotonic())
            self.send_response(status if len(arrivals) == 1 else 200)
            self.send_header("retry-after", "0")
            self.send_header("d3cas-stored", stored)
            self.end_headers()
            self.wfile.write(b'{"accepted": 1, "rejected": 0, "reasons": []}')

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with Client(f"http://127.0.0.1:{server.server_port}") as client:
            if requests == 2:
                assert client.send([[1, 2]]).accepted == 1
            else:
                with pytest.raises(SendError) as raised:
                    client.send([[1, 2]])
                assert pickle.loads(pickle.dumps(raised.value)).in_doubt == 1
        server.shutdown()
    assert len(arrivals) == requests


def test_an_api_that_is_not_there_is_named():
    with (
        Client(f"http://127.0.0.1:{free_port()}") as client,
        pytest.raises(SendError, match="cannot reach") as raised,
    ):
        client.send([[1, 2]])
    assert (raised.value.sent, raised.value.in_doubt) == (0, 0)


@pytest.mark.parametrize("shape", [list, pd.DataFrame])
def test_a_column_of_mixed_types_goes_as_text(shape):
    table = as_table(shape([{"x": 1.5}, {"x": 2, "zip": 10001}, {"x": 3, "zip": "N/A"}]))
    assert table.to_pydict() == {"x": [1.5, 2, 3], "zip": [None, "10001", "N/A"]}


@pytest.mark.parametrize("shape", [list, pd.DataFrame])
def test_a_mixed_column_names_the_same_groups_as_json(shape):
    table = as_table(shape([{"tenant": one} for one in ("7.0", 7.0, 7.5, True, np.nan)]))
    assert table["tenant"].to_pylist() == ["7.0", "7", "7.5", "true", None]


@pytest.mark.parametrize("record", [{"title": "No toner"}, {"x": 1.5, "y": 2}])
def test_a_single_record_is_not_taken_for_columns(record):
    with pytest.raises(InputError, match="put a single record in a list"):
        as_table(record)
