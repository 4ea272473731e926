"""Groups through the loss of Redis, takeovers and the operator commands, on real Kafka and Redis."""

import json
from contextlib import closing
from itertools import count

import pytest

from d3cas_services.common.file_store import FileStore
from d3cas_services.common.state.store import Parts, part_and_group
from d3cas_services.offline_master import checkpoints, core, term
from tests.faults import checks
from tests.groups.mastering import FIXED, ODD_NAMES, START, Rig, blob, cramp, hurry, saved_rows, strays
from tests.recovery.conftest import client, d3cas, make_pipeline
from tests.recovery.helpers import moment
from tests.support import wait_until

__all__ = ["client", "d3cas", "make_pipeline"]

NAMES = ODD_NAMES[:6]
GROUPED = FIXED | {"group_by": "g", "partitions": 1, "interval": 0.1}
_SEEDS = count()


def send(pipeline, counts, at=START):
    rows = [(name, *point) for name, size in counts.items() for point in blob(size, 0, next(_SEEDS)).tolist()]
    pipeline.send([json.dumps({"g": name, "x": x, "y": y, "t": at}).encode() for name, x, y in rows])


def each(size):
    return dict.fromkeys(NAMES, size)


def settled(pipeline, counts):
    """Each group's ids, once there are just these groups and each shows all its points."""

    def is_shown():
        pipeline.check_alive()
        entries = pipeline.store.groups()
        return {one.name: (one.points_seen, one.points_shown) for one in entries} == {
            name: (size, size) for name, size in counts.items()
        } and all(pipeline.store.of(name).members() for name in counts)

    wait_until(is_shown)
    return {name: [one.id for one in pipeline.store.of(name).snapshot().clusters] for name in counts}


def assert_in_order(pipeline, weights=None):
    """Call it while no master runs."""
    assert checks.events(checks.read_topic(pipeline.settings, "events"), pipeline.store) is None
    versions = [one["version"] for one in checks.read_topic(pipeline.settings, "clusters")]
    assert versions == sorted(set(versions))
    assert strays(pipeline.store) == []
    for name, weight in (weights or {}).items():
        assert saved_rows(pipeline.store, name).weight.sum() == pytest.approx(weight)


def wait_for_checkpoint(pipeline):
    serial = pipeline.store.status().serial
    with closing(checkpoints.Checkpoints(pipeline.settings)) as kept:
        wait_until(lambda: (last := kept.load().checkpoint) and last.serial >= serial)


def checkpoint_of(pipeline):
    with closing(checkpoints.Checkpoints(pipeline.settings)) as kept:
        kept.load()
        return {key: data for key, data in kept.lacking_in(Parts({}, "no store")).items() if data}


@pytest.fixture
def checkpoint_every(monkeypatch):
    """Sets the seconds between checkpoints. Redis gets the model with every commit."""
    monkeypatch.setattr(core, "_LONGEST_UNSAVED_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "_BYTES_A_SECOND", 1e12)
    return lambda seconds: monkeypatch.setattr(checkpoints, "_SHORTEST_SECONDS", seconds)


def test_a_checkpoint_has_the_changed_groups_and_a_dropped_one_stays_dropped(
    make_pipeline, client, checkpoint_every
):
    pipeline = make_pipeline(**GROUPED | {"half_life": "1m", "time": "t"})
    key = f"{pipeline.settings.name}:model"
    checkpoint_every(0)
    pipeline.worker()
    master = pipeline.master()
    send(pipeline, {"gone": 50, "quiet": 50, "busy": 50})
    settled(pipeline, {"gone": 50, "quiet": 50, "busy": 50})
    older = client.dump(key)
    for minute in range(1, 13):
        send(pipeline, {"quiet": 50, "busy": 50}, START + 60 * minute)
    before = settled(pipeline, {"quiet": 650, "busy": 650})
    wait_for_checkpoint(pipeline)

    written = len(pipeline.read("checkpoints"))
    send(pipeline, {"busy": 50}, START + 60 * 12)
    settled(pipeline, counts := {"quiet": 650, "busy": 700})
    wait_for_checkpoint(pipeline)
    master.stop()
    states = {name: pipeline.store.of(name).read("state") for name in counts}
    since = b"".join(filter(None, pipeline.read("checkpoints")[written:]))
    assert {name: state in since for name, state in states.items()} == {"quiet": False, "busy": True}
    assert {part_and_group(key)[1] for key in checkpoint_of(pipeline)} == {"", "quiet", "busy"}

    for lose in (lambda: client.restore(key, 0, older, replace=True), lambda: client.delete(key)):
        lose()
        master = pipeline.master()
        assert settled(pipeline, counts) == before
        master.stop()
        assert (pipeline.store.status().points_seen, pipeline.store.of("gone").snapshot()) == (1400, None)
        assert_in_order(pipeline)


def test_no_group_goes_back_in_a_rebuild_that_takes_many_rounds(
    make_pipeline, client, checkpoint_every, monkeypatch
):
    pipeline = make_pipeline(**GROUPED)
    checkpoint_every(0)
    pipeline.worker()
    master = pipeline.master()
    send(pipeline, each(50))
    settled(pipeline, each(50))
    wait_for_checkpoint(pipeline)
    checkpoint_every(300)
    send(pipeline, dict.fromkeys([*NAMES[:3], "new"], 5))
    before = settled(pipeline, counts := each(50) | dict.fromkeys(NAMES[:3], 55) | {"new": 5})
    master.stop()
    shown = {one.name: one.version for one in pipeline.store.groups()}
    client.delete(f"{pipeline.settings.name}:model")

    with monkeypatch.context() as patch:  # a master that ends with its first commit
        hurry(patch)
        commit = term.Term._commit
        patch.setattr(term.Term, "_commit", lambda self: (commit(self), self._stop.set()))
        pipeline.master().future.result(30)
    entries = pipeline.store.groups()
    assert {one.name: one.points_shown for one in entries} == counts
    assert all(one.version >= shown[one.name] for one in entries)
    assert not all(pipeline.store.of(name).members() for name in counts), "some still wait for a turn"

    master = pipeline.master()
    assert settled(pipeline, counts) == before
    master.stop()
    assert_in_order(pipeline, counts)


def test_a_redis_that_returns_with_commits_that_a_rebuild_left_behind_counts_nothing_twice(
    make_pipeline, client, checkpoint_every
):
    pipeline = make_pipeline(**GROUPED)
    key = f"{pipeline.settings.name}:model"
    checkpoint_every(0)
    pipeline.worker()
    master = pipeline.master()
    send(pipeline, {"a": 50, "b": 50})
    settled(pipeline, {"a": 50, "b": 50})
    wait_for_checkpoint(pipeline)
    master.stop()
    kept = checkpoint_of(pipeline)["state@a"]

    # In one line of commits, a has merged its next rows. In the other they are still in the inbox.
    checkpoint_every(300)
    master = pipeline.master()
    send(pipeline, {"a": 5})
    settled(pipeline, {"a": 55, "b": 50})
    master.stop()
    abandoned = client.dump(key)
    client.delete(key)
    checkpoint_every(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(term.Term, "_cluster", lambda *_: [])
        patch.setattr(core.Master, "_resume", lambda *_: None)
        master = pipeline.master()
        wait_until(lambda: pipeline.store.status().points_seen == 105)
        send(pipeline, {"b": 5})
        wait_until(lambda: pipeline.store.status().points_seen == 110)
        wait_for_checkpoint(pipeline)
        master.stop()
    assert checkpoint_of(pipeline)["state@a"] == kept

    client.restore(key, 0, abandoned, replace=True)
    master = pipeline.master()
    settled(pipeline, counts := {"a": 55, "b": 55})
    master.stop()
    assert_in_order(pipeline, counts)


def test_a_standby_takes_over_rows_that_wait_and_groups_that_are_not_in_memory(
    make_pipeline, checkpoint_every, monkeypatch
):
    cramp(monkeypatch), hurry(monkeypatch)
    pipeline, sent = make_pipeline(**GROUPED), 0
    pipeline.worker()
    master = pipeline.master()
    for _ in range(3):
        send(pipeline, each(50))
        sent += 50
        wait_until(lambda sent=sent: pipeline.store.status().points_seen == sent * len(NAMES), interval=0.002)
        master.stop()
        master = pipeline.master()
    assert all(len(ids) == 1 for ids in settled(pipeline, each(sent)).values())
    master.stop()
    assert_in_order(pipeline, each(sent))
    assert pipeline.store.status().next_event == len(NAMES)


def test_groups_are_exported_reset_imported_and_moved_to_a_folder(
    make_pipeline, d3cas, client, checkpoint_every, tmp_path
):
    pipeline, file = make_pipeline(**GROUPED), tmp_path / "file"
    pipeline.worker()
    master = pipeline.master()
    send(pipeline, each(50))
    first = settled(pipeline, each(50))
    assert "300 points in 6 clusters" in d3cas(pipeline, "export", file)
    status = json.loads(d3cas(pipeline, "status", "--json"))
    assert (status["groups"], status["clusters"], status["problems"]) == (6, 6, [])
    master.stop()

    d3cas(pipeline, "reset", "--yes")
    assert_in_order(pipeline)
    client.delete(f"{pipeline.settings.name}:model")  # not even a rebuild brings the groups back
    master = pipeline.master()
    send(pipeline, later := {NAMES[0]: 20, "new": 30})
    assert min(min(settled(pipeline, later).values())) >= 6
    master.stop()

    d3cas(pipeline, "import", file, "--yes")
    client.delete(f"{pipeline.settings.name}:model")
    master = pipeline.master()
    assert settled(pipeline, counts := each(50) | {NAMES[0]: 70, "new": 30}).items() > first.items()
    master.stop()
    assert strays(pipeline.store) == []
    assert {name: round(saved_rows(pipeline.store, name).weight.sum()) for name in counts} == counts

    d3cas(tmp_path / "folder", "import", file, "--yes")
    status = json.loads(d3cas(tmp_path / "folder", "status", "--json"))
    assert (status["groups"], status["clusters"], status["points_seen"]) == (6, 6, 300)
    assert FileStore(tmp_path / "folder").status().max_groups == pipeline.settings.max_groups


def test_a_new_limit_is_published_though_no_point_comes(tmp_path):
    rig = Rig(tmp_path, **FIXED, max_groups=2)
    rig.send({"a": blob(50)})
    rig.round()
    rig.start(max_groups=3)
    rig.round()
    assert rig.store.status().max_groups == 3
    rig.store.release()


def test_a_restore_drops_the_groups_that_only_nonsense_had(
    make_pipeline, d3cas, client, checkpoint_every, monkeypatch
):
    checkpoint_every(0)
    monkeypatch.setattr(checkpoints, "_HISTORY", {"often": (0.1, 10_000)})
    pipeline = make_pipeline(**GROUPED)
    pipeline.worker()
    master = pipeline.master()
    send(pipeline, {"old": 50})
    settled(pipeline, {"old": 50})
    wait_for_checkpoint(pipeline)
    since = moment()
    send(pipeline, {"old": 7, "junk": 40})
    until = moment()
    send(pipeline, {"old": 10, "new": 30})
    before = settled(pipeline, {"old": 67, "junk": 40, "new": 30})
    master.stop()

    assert "leaving out 47 messages" in d3cas(
        pipeline, "restore", "--to", since, "--skip-until", until, "--yes"
    )
    assert_in_order(pipeline, counts := {"old": 60, "new": 30})
    client.delete(f"{pipeline.settings.name}:model")
    master = pipeline.master()
    assert settled(pipeline, counts).items() < before.items()
    master.stop()
    assert_in_order(pipeline, counts)
