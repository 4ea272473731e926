import numpy as np
import pytest

from d3cas import BurstDetector, InputError
from d3cas.bursts.watch import Watch
from d3cas.packing import pack, unpack

detect = BurstDetector().detect
noises = pytest.mark.parametrize("shape", [None, 8], ids=["poisson", "overdispersed"])
levels = pytest.mark.parametrize("level", [5, 50, 5_000])


def draw(means, shape=None):
    random = np.random.default_rng(0)
    means = np.asarray(means, dtype=float)
    return 1.0 * random.poisson(means * (random.gamma(shape, 1 / shape, means.shape) if shape else 1))


def starts(counts, **options):
    return [burst.start for burst in detect(counts, **options)]


def wave(day, days):
    return 1 - 0.8 * np.cos(2 * np.pi * np.arange(day * days) / day)


def office(day, days):
    hour = np.arange(day * days) % day * 24 / day
    return np.where((hour >= 9) & (hour < 17), 400.0, 20.0)


def test_a_burst_is_one_event_with_start_peak_end_and_size():
    (burst,) = detect([20] * 100 + [200, 300, 25, 500, 200] + [20] * 50)
    assert (burst.start, burst.peak, burst.end, burst.ongoing) == (100, 103, 104, False)
    assert (burst.peak_count, burst.expected, burst.size) == (500, 20, 1_120)


def test_a_burst_is_reported_while_it_lasts():
    (burst,) = detect([20] * 100 + [200])
    assert (burst.start, burst.ongoing) == (100, True)


@noises
@levels
def test_every_tenfold_burst_is_caught_within_two_buckets(level, shape):
    means, planted = np.full(5_000, level), np.array([60, 500, 1_000, 2_000, 3_000, 4_000])
    means[planted[:, None] + np.arange(10)] *= 10
    assert starts(draw(means, shape)) == pytest.approx(planted + 0.5, abs=0.5)


def test_a_gradual_burst_is_caught_while_it_rises():
    (start,) = starts(draw(np.r_[[20] * 1_000, np.linspace(20, 200, 60), np.linspace(200, 20, 60)]))
    assert 1_000 < start < 1_030


@noises
@pytest.mark.parametrize("level", [0, 0.05, 1, 5, 50, 1e6])
def test_a_steady_key_never_alarms_however_busy(level, shape):
    assert starts(draw(np.full(10_000, level), shape)) == []


@pytest.mark.parametrize("first", [[], [3], [0, 0, 40], [np.nan] * 50, np.linspace(0, 1_000, 20)])
def test_start_up_is_no_burst(first):
    assert starts(np.r_[first, draw([1_000] * 200)]) == []


@levels
@pytest.mark.parametrize("length", [1, 10, 3_000])
@pytest.mark.parametrize("gap", [0, np.nan])
def test_a_gap_is_no_burst_nor_is_the_backlog_after_it(gap, length, level):
    calm = draw([level] * 300)
    assert starts(np.r_[calm, [gap] * length, level * length, calm]) == []


def test_recovery_from_a_partial_outage_is_no_burst():
    assert starts(draw([1_000] * 300 + [20] * 40 + [1_000] * 100)) == []


def test_a_burst_soon_after_an_outage_is_caught():
    assert starts(draw([50] * 300 + [0] * 100 + [50] * 5 + [500] * 5)) == [405]


def test_a_key_going_from_zero_to_two_is_no_burst():
    assert starts([0] * 1_000 + [2] * 1_000) == []


def test_a_new_key_that_takes_off_is_caught():
    assert starts([0] * 20 + [1, 4, 30, 90, 300]) == [22]


@noises
@pytest.mark.parametrize("day", [24, 96, 200, 288, 1_440, 8_640])
def test_a_daily_rhythm_is_no_burst_even_with_a_gap_from_night_to_noon(day, shape):
    counts = draw(100 * wave(day, 8), shape)
    counts[5 * day : 5 * day + day // 2] = np.nan
    assert starts(counts) == []


def test_a_burst_at_night_is_caught_though_it_is_no_higher_than_noon():
    means = 100 * wave(288, 5)
    means[3 * 288 : 3 * 288 + 5] = 180
    assert starts(draw(means)) == [3 * 288]


@pytest.mark.parametrize(("day", "days_to_learn"), [(24, 1), (288, 1), (1_440, 1), (205, 2)])
def test_opening_time_is_learnt(day, days_to_learn):
    assert max(starts(draw(office(day, 10))), default=0) < days_to_learn * day


def test_a_habit_outlasts_weekends_but_hides_no_larger_burst():
    means = office(288, 18)
    means.reshape(18, 288)[[5, 6, 12, 13]] = 20
    means[16 * 288 + 150 :][:5] = 4_000
    assert starts(draw(means)) == [108, 16 * 288 + 150]


@pytest.mark.parametrize(("bucket", "expected"), [(300, [30]), (None, [30, 318])])
def test_a_nightly_job_is_learnt_sooner_with_the_bucket_size(bucket, expected):
    means = np.full(288 * 10, 20)
    means[30::288] = 500
    assert starts(draw(means), bucket=bucket) == expected


@noises
def test_a_level_shift_is_one_burst_and_then_the_new_level(shape):
    means = [20] * 1_000 + [200] * 2_000 + [2_000] * 5 + [200] * 500 + [10] * 1_000 + [150] * 5
    assert starts(draw(means, shape)) == [1_000, 3_000, 4_505]


def test_cutting_a_series_short_changes_no_earlier_start():
    means = np.full(700, 20)
    means[[100, 101, 250, 600, 601, 602]] = 400
    counts = draw(means, 8)
    whole = starts(counts)
    assert len(whole) == 3
    for cut in range(len(counts)):
        assert starts(counts[:cut]) == [start for start in whole if start < cut]


@pytest.mark.parametrize("counts", [[1, -1], [np.inf], [[1, 2]], ["many"], 3, [1e30]])
def test_what_is_not_a_series_of_counts_is_refused(counts):
    with pytest.raises(InputError, match="counts"):
        detect(counts)


def test_a_watch_that_is_saved_at_every_step_finds_what_detect_finds():
    means = np.full((200, 3), 30)
    means[50:55, 0] = means[120:130, 2] = 600
    counts, watch, found = draw(means), Watch(), [[], [], []]
    watch.add(3)
    for bucket in counts:
        watch = unpack(pack(watch), Watch)
        for row in watch.step(bucket)[1]:
            found[row].append(watch.span(row))
    assert list(map(len, found)) == [1, 0, 1]
    assert found == [detect(series) for series in counts.T]


def test_only_a_key_known_to_have_been_quiet_alarms_in_its_first_bucket():
    watch = Watch(60)
    watch.add(1)
    watch.add(2, usual=[0, 400])
    assert watch.step([500, 500, 500])[0].tolist() == [1]
    watch.keep(np.array([1, 2]))
    assert watch.bursting.tolist() == [True, False]
    assert watch.skip(10**12).tolist() == [0]
    watch.step([0, 400])
    assert watch.step([900, 400])[0].tolist() == [0]
    assert watch.span(0).start == 10**12 + 2


def test_a_key_takes_under_200_bytes():
    watch = Watch()
    watch.add(10_000)
    assert len(pack(watch)) < 200 * 10_000


@pytest.mark.parametrize("past", [200, 1_000])
@pytest.mark.parametrize("level", [0, 5, 500])
def test_a_steady_climb_after_a_flat_past_is_one_burst(past, level):
    climb = np.linspace(level, 10 * max(level, 5), 11)[1:]
    (burst,) = BurstDetector().detect([level] * past + [*climb, *[climb[-1]] * 20] + [level] * 50)

    assert past <= burst.start < past + 20
