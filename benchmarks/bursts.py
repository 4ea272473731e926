"""Burst starts against the labelled windows of the Numenta Anomaly Benchmark's tweet counts."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from d3cas import BurstDetector
from d3cas.arrays import Floats


def tweet_counts(data: Path) -> dict[str, tuple[Floats, list[range]]]:
    """Each company's counts, and its labelled windows as ranges of buckets."""
    series = {}
    for name, windows in json.loads((data / "counts" / "windows.json").read_text()).items():
        table = pd.read_csv(data / "counts" / name, parse_dates=["timestamp"])
        edges = [table["timestamp"].searchsorted(pd.to_datetime(window)) for window in windows]
        company = Path(name).stem.rpartition("_")[2]
        series[company] = table["value"].to_numpy(np.float64), [range(a, b + 1) for a, b in edges]
    return series


def starts(counts: Floats) -> list[int]:
    return [burst.start for burst in BurstDetector().detect(counts)]


def z_score_starts(counts: Floats, limit: float) -> list[int]:
    """Where a count first passes `limit` deviations of an exponential mean over about a day."""
    past = pd.Series(counts).shift().ewm(span=288, min_periods=288)
    high = (counts > past.mean() + limit * past.std()).to_numpy()
    return np.flatnonzero(high & ~np.roll(high, 1)).tolist()


def run(data: Path) -> list[dict[str, Any]]:
    methods: dict[str, Callable[[Floats], list[int]]] = {"`BurstDetector`": starts}
    methods |= {f"EWMA z-score over {z}": lambda counts, z=z: z_score_starts(counts, z) for z in (10, 15)}
    series, rows = tweet_counts(data).values(), []
    for method, find in methods.items():
        hit = outside = changed = 0
        for counts, windows in series:
            found = find(counts)
            hit += sum(any(start in window for start in found) for window in windows)
            outside += sum(not any(start in window for window in windows) for start in found)
            changed += sum(find(counts[: start + 1]) != found[: n + 1] for n, start in enumerate(found))
        rows.append(
            {
                "method": method,
                "windows": sum(len(windows) for _, windows in series),
                "with a start": hit,
                "starts outside": outside,
                "changed by a cut": changed,
            }
        )
    return rows
