"""The operator commands."""

import json
import time
from contextlib import closing

import numpy as np
import pytest

from d3cas.errors import D3CASError, StateError
from d3cas_services.common.file_store import FileStore
from d3cas_services.offline_master import Master, checkpoints
from tests.pipeline.harness import CENTRES, blobs
from tests.pipeline.test_master import SETTINGS, take_round
from tests.recovery.helpers import assert_nothing_was_published_twice, drop, ids, moment, send
from tests.support import wait_until

FAR = np.array([[50.0, 50.0]])


def test_a_restore_leaves_out_a_span_and_counts_the_rest_once(make_pipeline, d3cas, monkeypatch):
    monkeypatch.setattr(checkpoints, "_SHORTEST_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "_BYTES_A_SECOND", 1e9)
    monkeypatch.setattr(checkpoints, "_HISTORY", {"often": (0.1, 10_000)})
    pipeline = make_pipeline(fields="x,y", half_life="1h", eps=0.5, min_weight=10, partitions=4)
    pipeline.worker()
    master = pipeline.master()
    start = moment()
    send(pipeline, 900)
    pipeline.send([b"bad"])
    first = pipeline.settled(900, 1)
    settled = moment()
    with closing(checkpoints.Checkpoints(pipeline.settings)) as saved:
        wait_until(lambda: any(stored.at > settled for stored in saved.load().history.values()))
    since = moment()
    send(pipeline, 400, FAR)
    pipeline.send([b"nonsense"] * 5)
    until = moment()
    send(pipeline, 600, seed=1)
    spoilt = pipeline.settled(1900, 6)
    restore = ("restore", "--to", since, "--skip-until", until, "--yes")
    with pytest.raises(D3CASError, match="stop every master"):
        d3cas(pipeline, *restore)
    master.stop()

    output = d3cas(pipeline, *restore)
    assert "replays 1005 offsets" in output
    assert "leaving out 405 messages: 1500 points and 1 rejected" in output
    master = pipeline.master()
    send(pipeline, 300, seed=2)
    restored = pipeline.settled(1800, 1)
    assert (ids(restored), ids(restored, FAR), restored.version > spoilt.version) == (ids(first), [-1], True)
    assert restored.micro_clusters.weight.sum() == pytest.approx(1800, rel=0.01)
    assert [event["kind"] for event in assert_nothing_was_published_twice(pipeline)][3:] == ["birth", "death"]
    assert len(pipeline.read("rejected")) == 6

    master.stop()
    assert "1800 points and 1 rejected" in d3cas(pipeline, "restore", "--to", start, "--yes")
    drop(pipeline, "points", 2)
    with pytest.raises(D3CASError, match="retention no longer allows it"):
        d3cas(pipeline, "restore", "--to", start, "--yes")
    assert pipeline.store.status().points_seen == 1800


def test_a_name_that_no_master_has_used_is_given_as_the_cause(pipeline, d3cas, tmp_path):
    with pytest.raises(D3CASError, match="is missing; has a master run, and is --name right"):
        d3cas(pipeline, "export", tmp_path / "file", "--name", f"{pipeline.given['name']}-mistyped")


def test_a_deployment_is_exported_reset_and_imported(pipeline, d3cas, client, tmp_path):
    file = tmp_path / "model.d3cas"
    pipeline.worker()
    master = pipeline.master()
    send(pipeline, 900)
    first = pipeline.settled(900)
    pipeline.pause(2)
    assert "900 points in 3 clusters" in d3cas(pipeline, "export", file)
    status = json.loads(d3cas(pipeline, "status", "--json"))
    assert (status["master"], status["points_seen"], status["lag"], status["problems"]) == (
        "running",
        900,
        0,
        [],
    )
    master.stop()
    with pytest.raises(D3CASError, match="nothing was changed"):
        d3cas(pipeline, "reset", answer="n\n")
    assert pipeline.store.status().points_seen == 900

    d3cas(pipeline, "reset", answer="y\n")
    client.delete(f"{pipeline.settings.name}:model")  # not even a rebuild undoes it
    master = pipeline.master()
    send(pipeline, 600, seed=1)
    assert min(ids(pipeline.settled(600))) > max(ids(first))
    master.stop()
    assert len(assert_nothing_was_published_twice(pipeline)) == 9
    with pytest.raises(D3CASError, match="before the last reset"):
        d3cas(pipeline, "restore", "--to", time.time() - 600, "--yes")

    d3cas(pipeline, "import", file, "--yes")
    pipeline.master()
    assert ids(pipeline.settled(1500)) == ids(first)


@pytest.fixture
def folder(tmp_path):
    store = FileStore(tmp_path / "state")
    store.acquire()
    take_round(Master(SETTINGS, store), blobs(900)[0])
    store.release()
    return tmp_path / "state"


def test_a_folders_model_moves_to_a_deployment(folder, pipeline, d3cas, tmp_path):
    d3cas(folder, "export", tmp_path / "file")
    d3cas(pipeline, "import", tmp_path / "file", "--yes")
    pipeline.worker()
    pipeline.master()
    send(pipeline, 300)
    assert ids(pipeline.settled(1200)) == ids(FileStore(folder).snapshot())


def test_a_model_from_elsewhere_gets_ids_that_were_never_used_here(folder, d3cas, tmp_path):
    d3cas(folder, "export", tmp_path / "file")
    other = FileStore(tmp_path / "other")
    other.acquire()
    take_round(Master(SETTINGS, other), blobs(300, centres=FAR)[0])
    assert "running" in d3cas(tmp_path / "other", "status")
    with pytest.raises(D3CASError, match="stop it first"):
        d3cas(tmp_path / "other", "import", tmp_path / "file", "--yes")
    other.release()
    d3cas(tmp_path / "other", "import", tmp_path / "file", "--yes")
    other.acquire()
    snapshot = take_round(Master(SETTINGS, other), blobs(300)[0])
    assert (sorted(ids(snapshot, CENTRES)), snapshot.points_seen) == ([1, 2, 3], 1200)
    assert [event.kind for event in other.events()] == ["birth", "death", "birth", "birth", "birth"]
    other.release()


def test_after_a_reset_a_folder_takes_other_fields(folder, d3cas):
    d3cas(folder, "reset", "--yes")
    store = FileStore(folder)
    store.acquire()
    snapshot = take_round(Master(SETTINGS.model_copy(update={"fields": ("a", "b")}), store), blobs(300)[0])
    assert (sorted(ids(snapshot)), snapshot.points_seen, snapshot.version) == ([3, 4, 5], 300, 3)
    store.release()


def test_a_damaged_or_newer_export_changes_nothing(folder, d3cas, tmp_path):
    file, rng = tmp_path / "file", np.random.default_rng(0)
    d3cas(folder, "export", file)
    sound, before = file.read_bytes(), FileStore(folder).read_all()
    with pytest.raises(D3CASError, match="exists already"):
        d3cas(folder, "export", file)
    cases = [(b"d3c\x09" + sound[4:], "upgrade"), (b"", "damaged")]
    for at in rng.integers(4, len(sound), 5):
        cases += [(sound[:at], "damaged"), (sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :], "damaged")]
    for data, cause in cases:
        file.write_bytes(data)
        with pytest.raises(StateError, match=cause):
            d3cas(folder, "import", file, "--yes")
    assert FileStore(folder).read_all() == before


def test_a_model_outlives_the_loss_of_its_topics(pipeline, d3cas, tmp_path):
    worker, master = pipeline.worker(), pipeline.master()
    send(pipeline, 900)
    first = pipeline.settled(900)
    pipeline.pause(2)
    worker.stop()
    master.stop()
    other = {
        "micro_clusters_topic": f"{pipeline.settings.name}.new",
        "checkpoints_topic": f"{pipeline.settings.name}.c",
    }
    pipeline.given |= other
    with pytest.raises(StateError, match="Kafka has lost data, or is another cluster"):
        pipeline.master().future.result(30)
    pipeline.services.pop()
    d3cas(pipeline, "export", tmp_path / "file")
    d3cas(pipeline, "import", tmp_path / "file", "--yes")
    pipeline.worker()
    pipeline.master()
    send(pipeline, 300)
    assert ids(pipeline.settled(1200)) == ids(first)
