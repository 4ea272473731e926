from itertools import pairwise

import numpy as np
import pytest

from d3cas.pyramid import FINEST_SPAN, cells_of
from d3cas.summariser import Summariser
from d3cas_services.common.file_store import FileStore
from d3cas_services.common.settings import EngineSettings
from d3cas_services.common.state.past import Past
from d3cas_services.common.state.store import SEGMENT, LeaseLostError
from d3cas_services.common.wire.bundle import Bundle
from d3cas_services.offline_master import Master

START, HOUR, DAY = 1.7e9, 3_600, 86_400


class Stream:
    def __init__(self, folder, **settings):
        self.settings = EngineSettings.load(fields="x,y", time="t", max_micro_clusters=200, **settings)
        self.store, self.random = FileStore(folder), np.random.default_rng(0)
        assert self.store.acquire()
        self.past = Past(self.store)
        self.restart()

    def restart(self):
        self.master = Master(self.settings, self.store)

    def send(self, start, end, count=500, centre=0.0, replayable=False):
        summariser = Summariser(self.settings.parameters(), 2, FINEST_SPAN)
        summariser.add(self.random.normal(centre, size=(count, 2)), START + np.linspace(start, end, count))
        self.master.merge(Bundle.of(summariser.flush()))
        self.master.advance(START + end)
        self.master.cluster()
        self.master.write(self.master.changes(replayable=replayable))

    def weight(self, start=-1e9, end=1e9):
        rows = self.past.window(START + start, START + end).rows
        return 0 if rows is None else rows.weight.sum()


@pytest.fixture
def stream(tmp_path, request):
    stream = Stream(tmp_path, **getattr(request, "param", {}))
    yield stream
    stream.store.release()


def test_cells_tile_time_and_only_ever_join():
    times = np.sort(np.random.default_rng(0).uniform(0, 1e6, 5_000))
    (starts, widths), (later, wider) = (cells_of(times, now, 15, 8) for now in (1e6, 1.3e6))

    assert ((starts <= times) & (times < starts + widths)).all()
    assert all(len(set(widths[starts == start])) == 1 for start in np.unique(starts))
    assert ((later <= starts) & (starts + widths <= later + wider)).all()
    assert (widths <= np.maximum(15, (1e6 - times) / 8)).all()


def test_storage_grows_with_the_logarithm_of_time_and_keeps_every_point(stream):
    counts, edges = [], [0, *np.geomspace(60, 16 * DAY, 40)]
    for start, end in pairwise(edges):
        stream.send(start, end)
        counts.append(len(stream.past.catalogue().buckets))

    assert stream.weight() == 40 * 500
    assert counts[-1] < 12 * np.log2(16 * DAY / FINEST_SPAN / 8)
    catalogue = stream.past.catalogue()
    named = {entry.segment for entry in (*catalogue.buckets, *catalogue.frames)}
    assert set(stream.store.segment_names()) == named


@pytest.mark.parametrize("stream", [{"retention": "1d"}], indirect=True)
def test_nothing_is_kept_past_the_retention(stream):
    stream.send(0, 60)
    stream.send(2 * DAY, 2 * DAY + 60, count=300)

    assert stream.weight() == 300
    assert stream.past.served_at(START + DAY) is None


@pytest.mark.parametrize("stream", [{"half_life": "never"}, {"half_life": "10s"}], indirect=True)
def test_one_batch_that_spans_an_hour_is_told_apart_by_time(stream):
    stream.send(0, HOUR, count=72_000)
    window = stream.past.window(START + HOUR - 900, START + HOUR)

    assert window.start == pytest.approx(START + HOUR - 900, abs=60)
    assert window.rows.weight.sum() == pytest.approx(20 * (window.end - window.start), abs=2)


def test_a_span_shorter_than_its_bucket_gets_that_bucket(stream):
    stream.send(0, 600, count=20_000)
    stream.send(DAY, DAY + 1)
    window = stream.past.window(START + 300, START + 301)

    assert window.end - window.start > 100
    assert window.rows.weight.sum() > 3_000


def test_late_points_join_their_own_time(stream):
    stream.send(0, 60)
    stream.send(HOUR, HOUR + 60)
    stream.send(10, 20, count=70)

    assert (stream.weight(0, 60), stream.weight(HOUR, HOUR + 60)) == (570, 500)


def test_a_new_master_that_replays_summaries_counts_each_point_once(stream):
    stream.send(0, 10)
    stream.master._save_due = np.inf  # as with a large model, which is saved less often than it is served
    for second in (10, 20):
        stream.send(second, second + 10, replayable=True)
    assert stream.weight() == 1_500

    stream.restart()
    for second in (10, 20):
        stream.send(second, second + 10)

    assert stream.weight() == 1_500
    assert [frame.as_of - START for frame in stream.past.frames()] == [10, 20, 30]


def test_points_that_came_ahead_of_the_clock_get_the_buckets_of_a_live_run(stream):
    stream.send(0, 60)
    summariser = Summariser(stream.settings.parameters(), 2, FINEST_SPAN)
    summariser.add(stream.random.normal(size=(7_200, 2)), START + DAY - np.arange(7_200.0))
    stream.master.merge(Bundle.of(summariser.flush()))
    stream.send(60, 70)
    stream.restart()
    stream.send(DAY, DAY, count=10)

    assert stream.weight(DAY - 900, DAY) == pytest.approx(910, abs=60)
    assert stream.weight() == 8_210


def test_a_master_whose_segments_were_replaced_behind_its_back_stands_down(stream):
    stream.send(0, 1, count=10)
    old = stream.master
    stream.restart()
    stream.send(1, 2, count=10)
    stream.master = old

    with pytest.raises(LeaseLostError):
        stream.send(2, 3, count=10)


@pytest.mark.parametrize("lose", [lambda _: None, lambda data: data[:-9]])
def test_lost_or_damaged_segments_are_owned_up_to_and_the_rest_goes_on(stream, lose):
    stream.send(0, 60)
    parts = stream.store.read_all()
    stream.store.write({key: lose(data) for key, data in parts.items() if key.startswith(SEGMENT)})
    stream.restart()
    stream.send(60, 120, count=300)

    assert stream.weight() == 300
    assert "lost" in stream.past.window(START, START + 120).notes[0]
    assert stream.past.window(START + 100, START + 120).notes == []
