"""Forecasts of tweet counts by the models of the bursty queries paper, and the cost of a step."""

import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor

from d3cas.arrays import Floats
from d3cas.bursts.keys import ORDER
from d3cas.bursts.watch import Watch

from .bursts import tweet_counts

AHEAD, HIDDEN, ERRORS = 4, 14, 2  # ERRORS is the order of the moving average
KEYS, RIVER_KEYS = 100_000, 10_000  # river's time is scaled up, as its models are independent

# Counts of shape (series, time) -> forecasts of shape (series, time, AHEAD), made after each count.
Method = Callable[[Floats], Floats]


def ours(counts: Floats) -> Floats:
    watch, forecasts = Watch(), []
    watch.add(len(counts))
    for bucket in counts.T:
        watch.step(bucket)
        forecasts.append(watch.forecast(AHEAD))
    return np.stack(forecasts, axis=1)


def plain_rule(counts: Floats, last: float) -> Floats:
    mean = counts.cumsum(axis=1) / np.arange(1, counts.shape[1] + 1)
    return np.repeat((last * counts + (1 - last) * mean)[..., None], AHEAD, axis=2)


def lags(values: Floats, order: int) -> Floats:
    """The last `order` values at each time, oldest first."""
    return sliding_window_view(np.pad(values, ((0, 0), (order, 0))), order, axis=1)[:, 1:]


def papers_model(counts: Floats, neural: bool, errors: int) -> Floats:
    """One model for all series, fitted on their standardised first halves and fed its own forecasts.

    A moving average's errors are those of a long linear autoregression (Hannan and Rissanen's method).
    """
    half = counts.shape[1] // 2
    mean, deviation = (f(counts[:, :half], axis=1, keepdims=True) for f in (np.mean, np.std))
    values = (counts - mean) / deviation

    def fitted(model: Any, inputs: Floats) -> Callable[[Floats], Floats]:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(np.vstack(inputs[:, : half - 1]), values[:, 1:half].ravel())
        return lambda inputs: model.predict(np.vstack(inputs)).reshape(values.shape)

    long = lags(values, 4 * ORDER)
    residuals = values - lags(fitted(LinearRegression(), long)(long), 2)[..., 0]
    past, noise = lags(values, ORDER), lags(residuals, errors)
    network = MLPRegressor(hidden_layer_sizes=HIDDEN, activation="tanh", solver="lbfgs", random_state=0)
    predict, forecasts = fitted(network if neural else LinearRegression(), np.dstack([past, noise])), []
    for _ in range(AHEAD):
        forecasts.append(predict(np.dstack([past, noise])))
        past, noise = np.dstack([past, forecasts[-1]])[..., 1:], np.dstack([noise, 0 * values])[..., 1:]
    return np.maximum(np.dstack(forecasts) * deviation[..., None] + mean[..., None], 0)


METHODS: dict[str, Method] = {
    "d3cas": ours,
    "AR": lambda counts: papers_model(counts, False, 0),
    "ARMA": lambda counts: papers_model(counts, False, ERRORS),
    "NAR": lambda counts: papers_model(counts, True, 0),
    "NARMA": lambda counts: papers_model(counts, True, ERRORS),
    "last value": lambda counts: plain_rule(counts, 1.0),
    "0.8 last + 0.2 mean": lambda counts: plain_rule(counts, 0.8),
}


def indices(observed: Floats, predicted: Floats) -> dict[str, Floats]:
    """The paper's three indices, for each series. RSD is the root mean square error."""
    squares, mean = ((observed - predicted) ** 2).sum(axis=1), observed.mean(axis=1, keepdims=True)
    return {
        "IA": 1 - squares / ((abs(observed - mean) + abs(predicted - mean)) ** 2).sum(axis=1),
        "RMS": np.sqrt(squares / (observed**2).sum(axis=1)),
        "RSD": np.sqrt(squares / observed.shape[1]),
    }


def run(data: Path) -> list[dict[str, Any]]:
    series = {name: counts for name, (counts, _) in tweet_counts(data).items()}
    length = min(map(len, series.values()))
    counts, half = np.array([each[:length] for each in series.values()]), length // 2
    forecasts, rows = {name: method(counts) for name, method in METHODS.items()}, []
    for steps in (1, AHEAD):
        for name, forecast in forecasts.items():
            scores = indices(counts[:, half + steps :], forecast[:, half:-steps, steps - 1])
            rows.append(
                {"steps": steps, "model": name}
                | {index: round(float(values.mean()), 3) for index, values in scores.items()}
                | {f"RSD {key}": round(float(rsd), 2) for key, rsd in zip(series, scores["RSD"], strict=True)}
            )
    return rows


def speed(keys: int = KEYS) -> list[dict[str, Any]]:
    """Learning one bucket and forecasting the next. Ours looks for bursts as well."""
    from river.time_series import SNARIMAX

    random = np.random.default_rng(0)
    buckets = random.poisson(random.lognormal(2, 1.5, keys), (40, keys)).astype(np.float64)
    watch, models = Watch(60), [SNARIMAX(p=ORDER, d=0, q=0) for _ in range(min(keys, RIVER_KEYS))]
    watch.add(keys)

    def our_step(counts: Floats) -> None:
        watch.step(counts)
        watch.forecast()

    def their_step(counts: Floats) -> None:
        for model, count in zip(models, counts[: len(models)].tolist(), strict=True):
            model.learn_one(count)
            model.forecast(1)

    our_time = np.median([milliseconds(our_step, counts) for counts in buckets][-20:])
    for model, history in zip(models, buckets[:ORDER, : len(models)].T.tolist(), strict=True):
        model.y_diff.extendleft(history)  # full windows, without six slow steps
    their_time = min(milliseconds(their_step, counts) for counts in buckets[ORDER : ORDER + 2])
    their_time *= keys / len(models)
    return [
        {
            "keys": keys,
            "d3cas ms": round(float(our_time), 1),
            "river ms": round(their_time),
            "ratio": round(their_time / our_time),
            "target": 100,
        }
    ]


def milliseconds(step: Callable[[Floats], None], counts: Floats) -> float:
    start = time.process_time()
    step(counts)
    return 1e3 * (time.process_time() - start)
