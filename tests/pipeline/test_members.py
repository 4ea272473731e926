"""From messages to a cluster's members, with no broker."""

import json

import numpy as np
import pyarrow as pa
import pytest

from d3cas_services.api.view import View
from d3cas_services.common import kafka, wire
from d3cas_services.common.decoding import Decoder, encode_packed
from d3cas_services.common.file_store import FileStore
from d3cas_services.common.settings import EngineSettings
from d3cas_services.common.summarising import sampling
from d3cas_services.common.summarising.bundler import Bundler, sampled
from d3cas_services.offline_master import Master
from d3cas_services.offline_master.per_group import members

SETTINGS = EngineSettings.load(fields="x,y", id="name", keep="note", eps=0.5, min_weight=10, half_life=100)
LAYOUT = SETTINGS.layout()


@pytest.fixture
def store(tmp_path):
    store = FileStore(tmp_path)
    assert store.acquire()
    yield store
    store.release()


def blob(name, x, count, note="", spread=0.1):
    points = np.random.default_rng(count).normal([x, 0], spread, (count, 2)).tolist()
    rows = ({"x": x, "y": y, "name": f"{name}{n}", "note": note} for n, (x, y) in enumerate(points))
    return [json.dumps(row).encode() for row in rows]


def feed(store, values, time, now=None):
    """One round, by a master that has just been restored."""
    master, batch = Master(SETTINGS, store), Decoder(LAYOUT).decode(values)
    bundler = Bundler(SETTINGS)
    bundler.add(batch, np.full(len(values), float(time)))
    master.merge(bundler.flush())
    master.advance(time if now is None else now)
    master.cluster()
    master.commit()


def listed(store, x):
    view = View(store.snapshot(), LAYOUT, [], store.members)
    return json.loads(view.members(int(view.snapshot.assign(np.array([[x, 0.0]]))[0][0]))._body)


def names(entries):
    return {entry["id"] for entry in entries}


def test_records_that_came_before_their_cluster_are_listed_and_outlast_a_busy_neighbour(store):
    feed(store, blob("early", 0, 5), 0.0)
    assert not store.snapshot().clusters
    feed(store, blob("late", 0, 25), 1.0)
    for second in range(2, 8):
        feed(store, blob(f"busy{second}-", 10, 5000), float(second))
    small, busy = listed(store, 0), listed(store, 10)
    assert names(small["recent"][25:]) == {f"early{n}" for n in range(5)}
    assert len(busy["recent"]) == len(busy["typical"]) == members.LISTED
    assert all(name.startswith("busy7-") for name in names(busy["recent"]))
    scores = [entry["score"] for entry in busy["typical"]]
    assert scores == sorted(scores, reverse=True)
    assert scores[-1] > np.median([entry["score"] for entry in busy["recent"]])


def test_a_small_cluster_in_a_flood_is_sampled(store):
    feed(store, blob("small", 0, 20) + blob("busy", 10, 50_000), 0.0)
    assert len(listed(store, 0)["recent"]) == 20


def test_a_faded_cluster_leaves_no_records_to_the_next_one_in_its_place(store):
    feed(store, blob("old", 0, 30), 0.0)
    feed(store, blob("other", 10, 30), 1000.0)
    feed(store, blob("new", 0, 30), 1001.0)
    assert names(listed(store, 0)["recent"]) == {f"new{n}" for n in range(30)}


def test_a_record_from_the_future_is_not_the_most_recent(store):
    feed(store, blob("now", 0, 30), 0.0)
    feed(store, blob("future", 0, 1), 1e8, now=1.0)
    assert "future0" not in names(listed(store, 0)["recent"])


def test_a_huge_kept_field_is_cut(store):
    feed(store, blob("r", 0, 30, note='é"\n' * 10_000), 0.0)
    note = listed(store, 0)["recent"][0]["fields"]["note"]
    assert note.startswith('é"\né') and note.endswith("…") and len(note.encode()) <= 1024


def test_wide_records_stay_within_the_bounds_on_bytes():
    settings = EngineSettings.load(dimensions=4096, keep="note")
    layout, points = settings.layout(), np.random.default_rng(0).normal(size=(400, 4096))
    batch = Decoder(layout).decode(list(encode_packed(points, None, layout, kafka.MAX_MESSAGE_BYTES)))
    bundle = sampled(layout, batch, np.zeros(400))
    sample = bundle.records
    assert sampling.MAX_BYTES / 2 < sample.sizes.sum() <= sampling.MAX_BYTES
    parts = bundle.split(kafka.MAX_MESSAGE_BYTES)
    assert sum(len(part.records or ()) for part in parts) == len(sample)
    assert max(len(wire.encode(part)) for part in parts) <= kafka.MAX_MESSAGE_BYTES
    pool = members.MemberPool("euclidean", sample, sample)
    for _ in range(10):
        pool.add(sample)
    assert pool.unlabelled.sizes.sum() <= members.MAX_UNLABELLED_BYTES


def test_an_arrow_row_keeps_its_own_id_when_an_earlier_row_is_rejected():
    table = pa.table({"x": [1.0, None, 3.0], "y": [0, 0, 0], "name": [2**62 + 1, 2, 3], "note": list("abc")})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    batch = Decoder(LAYOUT).decode([b"[9, 9]", bytes(sink.getvalue())])
    bundler = Bundler(SETTINGS)
    bundler.add(batch, np.zeros(3), lambda index: b"key\xff")
    sample = bundler.flush().records
    assert list(map(json.loads, sample.ids)) == ["key\\xff", 2**62 + 1, 3]
    assert list(map(json.loads, sample.fields)) == [{}, {"note": "a"}, {"note": "c"}]
