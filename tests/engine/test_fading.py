from datetime import timedelta

import numpy as np
import pytest

from d3cas import D3CAS, InputError
from d3cas.clock import StreamClock
from d3cas.model import Model
from d3cas.parameters import Parameters
from d3cas.summariser import Summariser

DAY = 86_400.0


def blob(centre, count=600, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 2)) + centre


def weight(model):
    return model.micro_clusters_.weight.sum()


def centres(model):
    return sorted(round(cluster.center[0]) for cluster in model.snapshot_.clusters)


def test_weight_halves_each_half_life_and_late_points_count_faded():
    model = D3CAS(half_life=60).partial_fit(blob(0), timestamps=0)
    model.partial_fit(blob(0), timestamps=120).partial_fit(blob(0), timestamps=60)

    assert weight(model) == pytest.approx(150 + 600 + 300)


def test_datetimes_and_timedeltas_are_seconds():
    start = np.datetime64("2024-05-01T12:00:00.000")
    model = D3CAS(half_life=timedelta(minutes=1)).partial_fit(blob(0), timestamps=start)
    model.partial_fit(blob(0), timestamps=np.full(600, start + np.timedelta64(1, "m")))

    assert weight(model) == pytest.approx(900)
    assert model.snapshot_.as_of == 1_714_564_860


def test_a_cluster_that_gets_no_points_fades_away():
    model = D3CAS(half_life=10).partial_fit(np.vstack([blob(0), blob(30)]), timestamps=0)
    assert centres(model) == [0, 30]

    for second in range(10, 130, 10):
        model.partial_fit(blob(0, seed=second), timestamps=second)
    assert centres(model) == [0]


@pytest.mark.parametrize("place", ["first", "inside", "last", "alone"])
def test_one_timestamp_400_days_ahead_does_not_wipe_the_bag(place):
    times, model = np.linspace(0, 1, 600), D3CAS(half_life=300)
    if place == "alone":
        model.partial_fit(blob(0), times).partial_fit(blob(0, 1), timestamps=400 * DAY)
    else:
        times[{"first": 0, "inside": 300, "last": -1}[place]] = 400 * DAY
        for row in range(600):
            model.partial_fit(blob(0)[[row]], times[[row]])

    assert weight(model) > 590
    assert centres(model) == [0]
    assert "ahead of the clock" in model.snapshot_.notes[0]


def test_wrong_stamps_scattered_over_a_long_stream_never_add_up():
    times, clock = np.arange(20_000.0), StreamClock()
    times[::97] += 400 * DAY
    for batch in np.array_split(times, 700):
        clock.observe(batch, slack=300)

    assert clock.time == 19_999


def test_a_gap_of_10_000_half_lives_leaves_only_the_new_points():
    model = D3CAS(half_life=1).partial_fit(blob(0), timestamps=0)
    assert centres(model) == [0]

    model.partial_fit(blob(30), timestamps=10_000)
    assert centres(model) == [30]
    assert weight(model) == pytest.approx(600)


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_the_automatic_half_life_stretches_for_a_slow_stream(order):
    points = np.random.default_rng(0).permutation(np.vstack([blob(0, 1_000), blob(30, 1_000)]))
    times, model = np.arange(2_000)[::order] * 1_200.0, D3CAS(half_life="auto")
    for start in range(0, 2_000, 50):
        model.partial_fit(points[start : start + 50], times[start : start + 50]).micro_clusters_  # noqa: B018

    assert centres(model) == [0, 30]
    assert model.snapshot_.parameters.half_life == pytest.approx(5_000 * np.log(2) * 1_200, rel=0.05)


def test_silence_alone_does_not_stretch_it_and_a_note_blames_fading():
    model = D3CAS(half_life="auto").partial_fit(blob(0), np.linspace(0, 5, 600))
    model.partial_fit(
        np.random.default_rng(0).uniform(size=(40, 2)), DAY + np.linspace(0, 1, 40), np.full(40, 0.1)
    )

    assert model.snapshot_.parameters.half_life == 300
    assert "because of fading" in model.snapshot_.notes[0]


def test_rows_merged_before_the_clock_starts_are_kept():
    parameters = Parameters(half_life=300)
    summariser, model = Summariser(parameters, 2), Model(parameters, 2)
    summariser.add(blob(0), 1_000.0)
    model.merge(summariser.flush())
    model.cluster()
    model.advance(1_000.0)

    assert model.micro_clusters.weight.sum() == 600


def test_timestamps_after_batches_that_were_timed_on_arrival_are_refused():
    model = D3CAS(half_life=60).partial_fit(blob(0))
    with pytest.raises(InputError, match="give all or none"):
        model.partial_fit(blob(0), timestamps=5)


def test_a_note_says_when_new_points_are_too_far_behind_the_clock():
    model = D3CAS(half_life=60).partial_fit(blob(0), timestamps=400 * DAY)
    assert model.snapshot_.notes == []
    assert "behind the clock" in model.partial_fit(blob(0), timestamps=0).snapshot_.notes[0]
