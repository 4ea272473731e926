import numpy as np
import pytest

from d3cas import BurstDetector, InputError
from d3cas.bursts.watch import Watch

forecast = BurstDetector().forecast


def errors(counts, steps):
    """Root mean square errors of the forecast and of the two plain rules, over the second half."""
    watch, forecasts = Watch(), []
    watch.add(counts.shape[1])
    for bucket in counts:
        watch.step(bucket)
        forecasts.append(watch.forecast(steps)[:, -1])
    half = len(counts) // 2
    return [
        np.sqrt(np.mean((guess[half:-steps] - counts[half + steps :]) ** 2))
        for guess in (np.array(forecasts), counts, 0.8 * counts + 0.2 * counts.mean(axis=0))
    ]


def autoregressive(lag, strength):
    noise = np.random.default_rng(0).normal(0, 10, (300, 50))
    for time in range(lag, len(noise)):
        noise[time] += strength * noise[time - lag]
    return 500 + noise


@pytest.mark.parametrize("steps", [1, 4])
@pytest.mark.parametrize("strength", [0, 0.5])
def test_forecasts_beat_both_plain_rules(strength, steps):
    ours, *rules = errors(autoregressive(1, strength), steps)
    assert ours < 0.96 * min(rules)


@pytest.mark.parametrize("steps", [1, 4])
def test_the_sixth_lag_is_learnt_down_to_the_noise(steps):
    assert errors(autoregressive(6, 0.8), steps)[0] < 11


def test_a_constant_is_forecast_across_a_gap():
    assert forecast([7] * 20 + [np.nan] * 3, steps=3).tolist() == [7, 7, 7]


def test_forecasts_stay_finite_and_not_negative():
    for counts in ([], 1.5 ** np.arange(100), [0, 1e18] * 100, np.arange(1_000, -1, -10)):
        ahead = forecast(counts, steps=10_000)
        assert np.isfinite(ahead).all()
        assert ahead.min() >= 0


@pytest.mark.parametrize("steps", [0, 1.5, 10**9])
def test_impossible_steps_are_refused(steps):
    with pytest.raises(InputError, match="steps"):
        forecast([1, 2], steps)
