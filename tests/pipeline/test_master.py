"""The master's core and its messages, which need no broker."""

import json

import numpy as np
import pytest

from d3cas.errors import StateError
from d3cas.summariser import Summariser
from d3cas_services.api.cache import SnapshotCache
from d3cas_services.common import wire
from d3cas_services.common.file_store import FileStore
from d3cas_services.common.settings import EngineSettings
from d3cas_services.common.state.store import StoreUnavailableError
from d3cas_services.common.wire.bundle import Bundle
from d3cas_services.offline_master import Master, core
from d3cas_services.offline_master.outputs import snapshot_messages
from tests.pipeline.harness import CENTRES, blobs

SETTINGS = EngineSettings.load(fields="x,y", eps=0.5, min_weight=10, half_life="never")


@pytest.fixture
def store(tmp_path):
    store = FileStore(tmp_path)
    assert store.acquire()
    yield store
    store.release()


def bundle_of(points):
    summariser = Summariser(SETTINGS.parameters(), 2)
    summariser.add(points, 0.0)
    return Bundle.of(summariser.flush())


def take_round(master, points, **options):
    master.merge(bundle_of(points))
    master.advance(0.0)
    ((_, snapshot),) = master.cluster()
    master.write(master.changes(**options))
    return snapshot


@pytest.mark.parametrize(
    "other", [{"fields": "y,x"}, {"fields": "a,b"}, {"fields": "x,y", "metric": "cosine"}]
)
def test_an_api_with_other_features_than_the_model_refuses_to_serve_it(store, other):
    cache = SnapshotCache(store, EngineSettings.load(**other).layout())
    assert cache.refresh() is None  # it started before the master
    take_round(Master(SETTINGS, store), blobs(900)[0])
    cache.refresh()
    with pytest.raises(StoreUnavailableError, match="give this API the same settings"):
        cache.current()


def test_an_idle_master_writes_nothing(store):
    master = Master(SETTINGS, store)
    take_round(master, blobs(900)[0])
    master.advance(100.0)
    assert master.cluster() == []
    assert master.commit(), "the points' bucket has closed"
    master.advance(10_000.0)
    assert master.cluster() == []
    assert not master.commit()


def test_a_commit_without_clustering_keeps_the_points_and_the_counts(store):
    master = Master(SETTINGS, store)
    master.merge(bundle_of(blobs(900)[0]), rejected=2)
    master.commit()
    again = Master(SETTINGS, store)
    again.advance(0.0)
    assert (again.ledger.points_seen, again.ledger.rejected) == (900, 2)
    ((_, snapshot),) = again.cluster()
    assert (snapshot.points_seen, len(snapshot.clusters)) == (900, 3)


def test_a_model_older_than_its_snapshot_reuses_no_version_and_keeps_every_id(store, monkeypatch):
    monkeypatch.setattr(core, "_STATE_BYTES_A_SECOND", 1)  # as if the model were huge
    master = Master(SETTINGS, store)
    small, large = blobs(300, centres=CENTRES[1:2])[0], blobs(3000, centres=CENTRES[2:])[0]
    take_round(master, blobs(300, centres=CENTRES[:1])[0], replayable=True)
    take_round(master, small, replayable=True)
    published = take_round(master, large, replayable=True)

    successor = Master(SETTINGS, store)
    assert successor.behind
    replayed = take_round(successor, np.vstack([large, small]))
    assert not successor.behind
    assert replayed.version > published.version
    assert replayed.assign(CENTRES)[0].tolist() == published.assign(CENTRES)[0].tolist()


def test_state_is_refused_under_settings_that_change_its_meaning(store):
    take_round(Master(SETTINGS, store), blobs(100)[0])
    with pytest.raises(StateError, match=r"--fields x,y \(here: y,x\)"):
        Master(EngineSettings.load(fields="y,x"), store)


@pytest.mark.parametrize("other", [{"fields": "a,b,c"}, {"fields": "x,y", "group_by": "g"}, {"text": "t"}])
def test_a_model_with_no_points_yet_takes_other_settings(store, other):
    Master(SETTINGS, store).commit()
    master = Master(settings := EngineSettings.load(**other), store)
    master.cluster()
    master.commit()
    assert store.status().meaning == wire.Meaning.of(settings)
    assert [entry.name for entry in store.groups()] == ([] if settings.group_by else [""])


@pytest.mark.parametrize("part", ["status", "groups", "ledger", "state", "snapshot"])
def test_a_newer_format_is_refused(store, part):
    take_round(Master(SETTINGS, store), blobs(100)[0])
    store.write({part: b"d3c\x02anything"})
    with pytest.raises(StateError, match="upgrade"):
        Master(SETTINGS, store)


def test_only_the_last_message_of_a_flush_carries_progress():
    progress = (wire.Progress(wire.Partition("points", 0), 3000, 0.0),)
    last = wire.Report(wire.Meaning.of(SETTINGS), 7, progress)
    reports = wire.reports_of(last, bundle_of(blobs(3000)[0]), 5000)
    reports = [wire.decode(wire.encode(report), wire.Report) for report in reports]
    assert len(reports) > 2
    assert [report.progress for report in reports] == [()] * (len(reports) - 1) + [progress]
    assert (sum(r.bundle.accepted for r in reports), sum(r.rejected for r in reports)) == (3000, 7)


def test_a_large_snapshot_is_dealt_over_numbered_messages(store):
    centres = np.array([[10.0 * index, 0] for index in range(40)])
    snapshot = take_round(Master(SETTINGS, store), blobs(8000, centres=centres)[0])
    messages = list(snapshot_messages(snapshot, max_bytes=3000))
    parts = [json.loads(message) for message in messages]
    assert len(parts) > 1
    assert max(map(len, messages)) <= 3000
    assert [(part["part"], part["parts"]) for part in parts] == [
        (n + 1, len(parts)) for n in range(len(parts))
    ]
    assert [c["id"] for part in parts for c in part["clusters"]] == [c.id for c in snapshot.clusters]
