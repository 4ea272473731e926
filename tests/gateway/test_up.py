import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from d3cas_services.api.inlet import InletUnavailableError
from d3cas_services.cli.local_engine import LocalEngine
from d3cas_services.common.decoding import Decoder
from d3cas_services.common.file_store import FileStore
from d3cas_services.common.settings import UpSettings
from tests.gateway.serving import MODEL, blobs, clusters_after, start_server, without_broker
from tests.support import free_port


@pytest.fixture
def alone(tmp_path):
    with without_broker(tmp_path) as deployment:
        yield deployment


def test_acknowledged_points_and_ids_survive_a_kill(alone):
    process, client = start_server(alone, "up")
    client.post("/v1/points", json=blobs())
    ids = {cluster["id"] for cluster in clusters_after(client, 900)["clusters"]}
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda _: client.post("/v1/points", json=[[0, 0]]), range(40)))
    process.kill()
    assert {answer.status_code for answer in answers} == {200}

    _, client = start_server(alone, "up")
    assert client.get("/v1/status").json()["points_seen"] == 940
    assert {cluster["id"] for cluster in clusters_after(client, 940)["clusters"]} == ids


def test_points_after_a_quiet_interval_are_clustered_at_once_and_the_next_ones_wait(alone):
    _, client = start_server(alone, "up", "--interval", "1h")
    client.post("/v1/points", json=blobs())
    clusters_after(client, 900)
    for _ in range(3):
        client.post("/v1/points", json=blobs())
    assert client.get("/v1/status").json()["points_waiting"] == 2700


def test_a_folder_that_is_in_use_or_means_something_else_is_a_clear_error(alone):
    first, client = start_server(alone, "up")
    client.post("/v1/points", json=[[0, 0]])
    second = alone.start("up", "--port", free_port(), env=MODEL)
    assert second.wait() == 1
    assert second.log().startswith("error: another d3cas is using d3cas-state")
    assert first.stop() == 0
    other = alone.start("up", "--port", free_port(), "--fields", "a,b")
    assert other.wait() == 1
    assert other.log().startswith("error: the saved model was built with --fields x,y")


def test_the_records_own_time_drives_the_fading(alone):
    _, client = start_server(alone, "up", "--time", "t", "--half-life", "1h")
    for hour, points in enumerate([blobs()[:300], blobs()[300:600]]):
        client.post("/v1/points", json=[[*point, 1_700_000_000 + 3600 * hour] for point in points])
    answer = clusters_after(client, 600)
    assert answer["as_of"] == 1_700_003_600
    assert sorted(one["weight"] for one in answer["clusters"]) == pytest.approx([150, 300], rel=0.03)
    for body in ("[[20, 0]]", '[[20, 0, "later"]]', '{"x": 20, "y": 0}', "x,y\n20,0"):  # needs no time
        assert client.post("/v1/predict", content=body).json()["labels"][0] >= 0


class Bench:
    """An engine on a thread of this process, with each commit's count recorded."""

    def __init__(self, folder):
        settings = UpSettings.load(fields="x,y", interval="1h")
        self.store, self.commits, self.stop = FileStore(folder), [], threading.Event()
        self.store.acquire()
        self.engine = LocalEngine(settings, self.store, lambda: self.commits.append(self.store.status()))
        self.thread = threading.Thread(target=self.engine.run, args=(self.stop,))
        self._point = Decoder(settings.layout()).decode([b"1,2"])

    def post(self):
        return self.engine.submit(self._point)[0]


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    bench.stop.set()
    bench.thread.join()
    bench.store.release()


def test_waiting_requests_share_one_commit_which_does_not_recluster(bench):
    waiting = [bench.post() for _ in range(20)]
    bench.thread.start()
    for request in waiting:
        request.result(120)
    assert (bench.commits[0].points_seen, bench.commits[0].version) == (20, 0)
    bench.post().result(120)
    assert (bench.commits[-1].points_seen, bench.commits[-1].version) == (21, 1)


def test_points_whose_commit_failed_are_not_counted_later(bench, tmp_path):
    bench.thread.start()
    for _ in range(2):  # the second is committed after the one clustering
        bench.post().result(120)
    away = (state := tmp_path / "state.d3cas").rename(tmp_path / "away")
    with pytest.raises(InletUnavailableError, match="none of these points was stored"):
        bench.post().result(120)
    assert "cannot write" in bench.engine.missing
    away.rename(state)
    bench.post().result(120)
    assert (bench.store.status().points_seen, bench.engine.missing) == (3, None)
