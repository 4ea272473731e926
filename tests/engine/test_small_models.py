from dataclasses import replace

import numpy as np
import pytest

from d3cas import order
from d3cas.fading import DEFAULT_HALF_LIFE, SILENCES, WANTED_WEIGHT, Pace
from d3cas.micro_clusters import MicroClusters
from d3cas.model import Model, ModelState
from d3cas.packing import pack, unpack
from d3cas.parameters import Parameters
from d3cas.summary import Summary
from d3cas.text.model import TextModel
from d3cas.text.summariser import TextSummariser

SMALL = Parameters(half_life="auto", max_micro_clusters=128)
CENTRES = np.array([[0.0, 0], [12, 0], [3, 12]])


def blobs(count, seed=0):
    random = np.random.default_rng(seed)
    points = CENTRES[random.integers(3, size=count)] + random.normal(size=(count, 2))
    points[9::10] = random.uniform(-8, 20, points[9::10].shape)
    return points


def points_at(points, now):
    times = now - np.linspace(0, 1, len(points))
    rows = MicroClusters("euclidean", np.ones(len(points)), points, np.zeros(points.shape), times, times)
    return Summary(len(points), rows, rows[:0], sample=points)


def texts_at(count, now, topics=3):
    random, summariser = np.random.default_rng(int(now)), TextSummariser(SMALL)
    words = [[f"t{n % topics}w{word}" for word in random.integers(40, size=12)] for n in range(count)]
    summariser.add([" ".join(text) for text in words], np.full(count, float(now)))
    return summariser.flush()


def turn(model, summary, now):
    model.merge(summary)
    model.advance(now)
    return model.cluster()


def reopened(model, budget):
    state = unpack(pack(model.state()), ModelState)
    return model.restore(replace(model.parameters, max_micro_clusters=budget), state)


def test_a_small_bag_keeps_its_clusters_and_its_size_as_the_stream_grows():
    model = Model(SMALL, 2)
    for second in range(100):
        snapshot = turn(model, points_at(blobs(500, second), second), second)
        assert sorted(snapshot.predict(CENTRES)) == [0, 1, 2]
        assert len(pack(model.state().memory)) < 12_000
        assert len(pack(snapshot)) < 24_000


def test_a_bag_too_light_for_a_cluster_still_ranks_points():
    snapshot = turn(Model(SMALL, 2), points_at(np.array([[0.0, 0], [1, 0], [0, 1]]), 0), 0)
    labels, scores = snapshot.assign(np.array([[0.3, 0.3], [5, 5], [50, 50]]))

    assert labels.tolist() == [-1, -1, -1]
    assert scores[0] > scores[1] > scores[2]
    assert len(pack(snapshot)) < 2_000


@pytest.mark.parametrize(("before", "after"), [(4_000, 128), (128, 4_000)])
def test_a_model_opens_with_another_budget(before, after):
    model = Model(replace(SMALL, max_micro_clusters=before), 2)
    first = turn(model, points_at(blobs(10_000), 0), 0)
    model = reopened(model, after)
    assert len(model.micro_clusters) <= after
    assert model.micro_clusters.weight.sum() == pytest.approx(first.micro_clusters.weight.sum())

    last = turn(model, points_at(blobs(10_000, 1), 1), 1)
    assert after / 10 < len(last.micro_clusters) <= after
    assert last.predict(CENTRES).tolist() == first.predict(CENTRES).tolist()


def test_a_text_model_opens_with_another_budget():
    model = TextModel(SMALL)
    assert len(turn(model, texts_at(600, 0, topics=30), 0).clusters) == 30

    model = reopened(model, 16)
    assert 8 < len(model.cluster().clusters) <= 16
    assert len(turn(reopened(model, 128), texts_at(600, 1, topics=30), 1).clusters) == 30


@pytest.mark.parametrize("kind", [Model, TextModel])
def test_a_model_says_whether_it_waits_knows_its_pace_and_has_faded(kind):
    def summary(count, now):
        return points_at(blobs(count), now) if kind is Model else texts_at(count, now)

    model = kind(SMALL, 2)
    assert (model.waits, model.knows_pace, model.is_faded) == (False, False, True)
    model.merge(summary(3, 1_000))
    model.advance(0)
    assert (model.waits, model.knows_pace, model.is_faded) == (True, False, False)
    turn(model, summary(3, 1_000), 1_000)
    assert (model.waits, model.knows_pace, model.is_faded) == (False, True, False)
    model.advance(1e6)
    assert model.is_faded
    assert kind(Parameters(half_life=60), 2).knows_pace


def half_life_from_every_time(times):
    gaps = np.sort(np.diff(times))
    return max(DEFAULT_HALF_LIFE, WANTED_WEIGHT * np.log(2) * gaps[:-SILENCES].sum() / len(times))


@pytest.mark.parametrize("stream", ["steady", "bursts", "late points", "slow, silent, then fast"])
def test_the_compact_pace_gives_the_half_life_that_every_time_would(stream):
    random = np.random.default_rng(0)
    gaps = random.exponential(30, 15_000)
    if stream == "bursts":
        gaps = np.where(random.random(len(gaps)) < 0.01, 100 * gaps, 0.01)
    if stream == "slow, silent, then fast":
        gaps[5_000:], gaps[[8_000, 8_001, 8_002]] = 1.0, 1e6
    times = gaps.cumsum() - (random.exponential(300, len(gaps)) if stream == "late points" else 0)
    pace = Pace()
    for end in range(50, len(times), 50):
        pace = pace.after(times[end - 50 : end], np.ones(50))
        kept = int(pace.weights.sum())  # the oldest run leaves as one
        assert min(end, WANTED_WEIGHT) <= kept <= 1.03 * WANTED_WEIGHT
        expected = half_life_from_every_time(np.sort(times[:end])[-kept:])
        assert pace.half_life() == pytest.approx(expected, rel=0.01 if stream == "late points" else 1e-6)
        assert len(pace.weights) <= 200


@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_the_quick_order_statistics_are_numpys(count):
    random = np.random.default_rng(count)
    values, weight = random.integers(20, size=count).astype(float), random.random(count)

    assert order.median(values) == np.median(values)
    assert order.distinct(values).tolist() == np.unique(values).tolist()
    for share in (0.25, 0.5, 0.95):
        assert order.quantile(np.sort(values), share) == pytest.approx(np.quantile(values, share))
        expected = np.quantile(values, share, weights=weight, method="inverted_cdf")
        assert order.weighted_quantile(values, weight, share) == expected
