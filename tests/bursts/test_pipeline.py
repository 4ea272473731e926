"""Counts from messages to events, on a master with no Kafka."""

import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from benchmarks.key_bursts import messages
from d3cas.counts import tally
from d3cas.counts.keys import WATCHED
from d3cas.counts.tally import Tally
from d3cas.errors import InputError
from d3cas.parameters import Parameters
from d3cas.summariser import Summariser
from d3cas_services.api.bodies import read_body
from d3cas_services.common import wire
from d3cas_services.common.decoding import Decoder, encode_packed
from d3cas_services.common.file_store import FileStore
from d3cas_services.common.settings import EngineSettings
from d3cas_services.common.state.rates import Watched
from d3cas_services.common.summarising.bundler import Bundler
from d3cas_services.common.wire.bundle import Bundle
from d3cas_services.offline_master import Master

START = 1_800_000_000
POINTS = {"fields": "x,y", "eps": 1.0, "min_weight": 10}


class Stream:
    def __init__(self, folder, **given):
        self.settings = EngineSettings.load(time="t", **given)
        self.random = np.random.default_rng(0)
        self.store = FileStore(folder)
        assert self.store.acquire()
        self.restart()

    def restart(self):
        self.master = Master(self.settings, self.store)

    def send(self, bucket, records, *, close=True):
        times = START + (bucket + self.random.random(len(records))) * self.settings.bucket
        lines = [json.dumps(one | {"t": t}).encode() for one, t in zip(records, times.tolist(), strict=True)]
        batch = Decoder(self.settings.layout()).decode(lines)
        assert not batch.rejected
        bundler = Bundler(self.settings, samples=False)
        bundler.add(batch, batch.times)
        self.master.merge(bundler.flush())
        if close:
            self.reach(bucket + 1.1)

    def reach(self, bucket):
        self.master.advance(START + bucket * self.settings.bucket)
        self.master.cluster()
        self.master.commit()

    def keys(self, **rates):
        return [{"q": key} for key, rate in rates.items() for _ in range(self.random.poisson(rate))]

    def blob(self, x, rate):
        return [{"x": a, "y": b} for a, b in self.random.normal((x, 0), 0.3, (rate, 2)).tolist()]

    @property
    def watched(self):
        return self.store.decode("rates", Watched)

    @property
    def bursts(self):
        events = [event for event in self.store.events() if event.burst]
        return [(one.burst.key or one.ids[0], (one.time - START) / self.settings.bucket) for one in events]

    @property
    def kinds(self):
        return {event.kind for event in self.store.events()}


@pytest.fixture
def make(tmp_path):
    made = []
    yield lambda **given: made.append(Stream(tmp_path / str(len(made)), **given)) or made[-1]
    for stream in made:
        stream.store.release()


@pytest.mark.parametrize("live", [True, False])
def test_a_key_that_takes_off_is_one_burst_live_or_from_a_backlog(make, live):
    stream = make(count_by="q")
    for bucket in range(30):
        stream.send(bucket, stream.keys(busy=300, rare=1, new=80 * (15 <= bucket < 19)), close=live)
        if live and bucket % 2:
            stream.restart()
    stream.reach(30.1)

    assert stream.bursts == [("new", 15)]
    (burst,) = stream.watched.keys.bursts()
    assert burst.end == START + 19 * 60 and burst.size == pytest.approx(320, rel=0.2)


def test_an_open_bucket_survives_a_restart_and_a_late_record_is_told_as_late(make):
    stream = make(count_by="q")
    stream.send(0, [{"q": "a"}] * 7, close=False)
    stream.reach(0.5)
    stream.restart()
    stream.send(0, [{"q": "a"}] * 4)
    stream.send(0, [{"q": "a"}] * 2)

    assert stream.watched.keys.outlook("a", 1)[0] == [(START, 11)]
    assert stream.watched.late == 2


def test_an_outage_of_years_is_no_burst_and_a_burst_ends_in_silence(make):
    stream = make(count_by="q", bucket="1s")
    for bucket in range(12):
        stream.send(bucket, stream.keys(old=100))
    for bucket in range(10**8, 10**8 + 12):
        stream.send(bucket, stream.keys(old=100, newer=100))
    assert stream.bursts == []

    stream.send(10**8 + 12, stream.keys(old=900))
    stream.reach(10**8 + 100)
    assert [(one.key, one.end - one.start) for one in stream.watched.keys.bursts()] == [("old", 1)]


def test_an_unwatched_key_is_caught_and_a_scan_of_unique_keys_is_no_burst(make, monkeypatch):
    monkeypatch.setattr(tally, "SKETCH_BITS", 13)
    stream = make(count_by="q")
    for bucket in range(13):
        unique = [{"q": f"{bucket}-{n}"} for n in range(40_000 if bucket == 10 else 5000)]
        stream.send(bucket, stream.keys(busy=200, hot=100 * (bucket == 12)) + unique)

    assert stream.bursts == [("hot", 12)]
    assert len(stream.watched.keys.names) == WATCHED


@pytest.mark.parametrize(("bucket", "live"), [("1m", True), ("2s", True), ("1m", False)])
def test_a_cluster_that_speeds_up_is_a_burst_by_default(make, bucket, live):
    stream = make(**POINTS, bucket=bucket, max_micro_clusters=100)
    for number in range(16):
        stream.send(number, stream.blob(0, 150) + stream.blob(9, 400 if number >= 13 else 40), close=live)
    stream.reach(16.1)

    (fast,) = (one.id for one in stream.store.snapshot().clusters if one.center[0] > 5)
    assert stream.bursts == [(fast, 13)]
    assert [one.number for one in stream.watched.clusters.outlook(str(fast), 1)[0][-4:]] == [
        40,
        400,
        400,
        400,
    ]


def test_a_cluster_that_has_moved_to_where_another_was_has_no_burst_in_a_backlog(make):
    stream = make(**POINTS, half_life="1m")
    for bucket in range(60):
        passing = stream.blob(0, 400) if 20 <= bucket < 24 else stream.blob(50, 400)  # it is here for a while
        stream.send(
            bucket, passing + stream.blob(0 if bucket >= 50 else -50, 40) + stream.blob(0, 20), close=False
        )
    stream.reach(60.1)

    assert stream.bursts == []


def test_a_cluster_that_stays_has_its_burst_however_far_back_in_a_backlog(make):
    stream = make(**POINTS, half_life="1m")
    for bucket in range(60):
        stream.send(bucket, stream.blob(0, 400 if 20 <= bucket < 24 else 40), close=False)
    stream.reach(60.1)

    assert stream.bursts == [(0, 20)]


def test_a_flood_of_rows_dated_far_ahead_does_not_blind_the_present(make, monkeypatch):
    monkeypatch.setattr("d3cas_services.offline_master.per_group.rates._HELD_VALUES", 1_000)
    stream = make(**POINTS)
    for bucket in range(20):
        stream.send(bucket, stream.blob(0, 200 if bucket == 16 else 20))
        if bucket == 3:
            stream.send(500_000, stream.blob(0, 1_000), close=False)

    assert stream.bursts == [(0, 16)]


def test_a_merge_and_a_split_are_no_bursts_but_a_newborn_flood_is(make):
    stream = make(**POINTS, half_life="1m")
    for bucket in range(36):
        records = [one for x in (0, 4, 8, 12) for one in stream.blob(x, 100)]
        bridge = [{"x": x, "y": 0} for x in np.linspace(0, 12, 100).tolist()] * (12 <= bucket < 16)
        stream.send(bucket, records + bridge + stream.blob(50, 300 * (bucket >= 34)))

    assert {"merge", "split"} <= stream.kinds
    (flood,) = (one.id for one in stream.store.snapshot().clusters if one.center[0] > 40)
    assert [who for who, _ in stream.bursts] == [flood]


@pytest.mark.parametrize(("usual", "buckets_a_round"), [(10, 1), (0, 6)])
def test_a_topic_that_speeds_up_or_is_born_in_a_replay_is_a_burst(make, usual, buckets_a_round):
    stream = make(text="text")
    words = {name: [f"{name}{letter}" for letter in "abcdefghijklmn"] for name in ("storm", "match")}

    def texts(name, count):
        return [{"text": " ".join(stream.random.permutation(words[name])[:7])} for _ in range(count)]

    for bucket in range(18):
        records = texts("match", 20) + texts("storm", 200 if bucket >= 15 else usual)
        stream.send(bucket, records, close=(bucket + 1) % buckets_a_round == 0)

    topics = {one.id: one.terms[0][:5] for one in stream.store.snapshot().clusters}
    assert {(topics[who], start) for who, start in stream.bursts} == {("storm", 15)}


def test_small_clusters_that_keep_dying_do_not_hide_a_newborn_flood(make):
    stream = make(**POINTS, half_life="1m")
    for bucket in range(44):
        passing = stream.blob(100 + 10 * bucket, 25)
        stream.send(bucket, stream.blob(0, 100) + passing + stream.blob(50, 400 * (bucket >= 41)))

    assert "death" in stream.kinds
    (flood,) = (one.id for one in stream.store.snapshot().clusters if 40 < one.center[0] < 60)
    assert [who for who, _ in stream.bursts] == [flood]


def test_a_newborn_that_stays_below_the_scattered_noise_is_still_a_burst(make):
    stream = make(**POINTS, half_life="10m")
    for bucket in range(18):
        scattered = [{"x": x, "y": y} for x, y in stream.random.uniform(100, 10_000, (100, 2)).tolist()]
        stream.send(bucket, stream.blob(0, 50) + scattered + stream.blob(50, {14: 12, 15: 90}.get(bucket, 0)))

    (newborn,) = (one.id for one in stream.store.snapshot().clusters if one.center[0] > 40)
    assert stream.bursts == [(newborn, 15)]


def test_merged_sketches_bound_every_count_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(tally, "SKETCH_BITS", 9)
    monkeypatch.setattr(tally, "MAX_ROWS", 600)
    keys = np.random.default_rng(0).zipf(1.2, (6, 20_000)).astype(str).astype(object)
    master = Tally("q", 60)
    for number, own in enumerate(keys):
        worker = Tally("q", 60)
        worker.add(own, np.full(len(own), 20.0 * number + 60 * (number % 3)))
        for part in Bundle.of(Summariser(Parameters(), 1).flush(), keys=worker.flush()).split(2000):
            data = wire.encode(part)
            assert len(data) <= 2000
            if table := wire.decode(data, Bundle).keys:
                master.merge(table)
        assert master.rows <= 600

    counts, error = master.take(1)
    truth = Counter(keys[[1, 3]].ravel())
    assert 0 < error < 400
    assert all(counts.get(key, 0) <= count <= counts.get(key, 0) + error for key, count in truth.items())


def test_every_format_gives_the_same_keys_and_a_point_needs_none():
    layout = EngineSettings.load(fields="x", count_by="q").layout()
    decoder, long, keys = Decoder(layout), "é" * 5000, ["<b>", "7", None, "é" * 200]
    records = [{"x": 1, "q": "<b>"}, {"x": 1, "q": 7}, {"x": 1}, {"x": 1, "q": long}]
    posted = read_body(json.dumps(records).encode(), "", decoder)
    forwarded = encode_packed(posted.points, None, layout, 10**5, posted.named(np.arange(4)))
    table = pa.table({"x": [1.0] * 4, "q": ["<b>", "7", None, long]})

    for batch in (
        posted,
        decoder.decode(list(forwarded)),
        decoder.decode(list(messages(table, 1))),
        read_body(f"x,q\n1,<b>\n1,7\n1,\n1,{long}".encode(), "text/csv", decoder),
    ):
        assert (batch.keys.tolist(), batch.rejected) == (keys, [])
    assert decoder.decode([b"[1]", b'{"x": 1, "q": "a"}', b'{"x": 1, "q": []}']).keys.tolist() == [
        None,
        "a",
        None,
    ]


def test_keys_alone_are_weighed_and_forwarded_and_a_record_needs_one():
    settings = EngineSettings.load(count_by="page.url", weight="n")
    decoder, bundler = Decoder(layout := settings.layout()), Bundler(settings)
    posted = read_body(b'[{"page": {"url": "/a"}, "n": 2.5}, {"n": 1}]', "", decoder)
    named = posted.named(np.arange(1))
    bundler.add(
        decoder.decode(list(encode_packed(posted.points, None, layout, 10**5, named, posted.weights))),
        np.zeros(1),
    )

    assert "`page.url` is missing" in posted.rejected[0].reason
    assert (table := bundler.flush().keys).counts[table.keys.index("/a")] == 2.5


@pytest.mark.parametrize("bucket", ["500ms", "1500ms", "2d"])
def test_a_bucket_is_whole_seconds_up_to_a_day(bucket):
    with pytest.raises(InputError, match="bucket"):
        EngineSettings.load(count_by="q", bucket=bucket)
