"""Anomalies in KDD Cup 99, in its original order: scores beside HalfSpaceTrees, and events for its floods."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from river.anomaly import HalfSpaceTrees
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import minmax_scale

from d3cas import D3CAS
from d3cas.arrays import Floats, Mask
from d3cas_services.common.decoding import Batch
from d3cas_services.common.judging.anomalies import Lookout
from d3cas_services.common.settings import EngineSettings

from .datasets import kdd_cup

BATCH = 1_000
ATTACK_SHARE = FALSE_ALARMS = 0.01
# Trees, height and window. Of seven settings, these had the best recall and the best AUC.
FORESTS = ((25, 15, 250), (25, 12, 10_000))
FLOOD = 1_000  # rows of one kind of attack, at least
ROWS_A_SECOND = 100


def scores(data: Path) -> list[dict[str, Any]]:
    """Attacks are thinned at random. Every row after the first 1,000 is scored before it is learnt."""
    points, kinds = kdd_cup(data)
    is_attack = kinds != kinds[0]
    chance = (~is_attack).sum() * ATTACK_SHARE / (1 - ATTACK_SHARE) / is_attack.sum()
    kept = ~is_attack | (np.random.default_rng(0).random(len(points)) < chance)
    raw, scaled, is_attack = points[kept], minmax_scale(points[kept]), is_attack[kept]
    rows = [
        _row("d3cas", f"{name} columns, batches of {size:,}", _ours(columns, size), is_attack)
        for name, columns, size in (("raw", raw, BATCH), ("0-1", scaled, BATCH), ("raw", raw, 250))
    ]
    for forest in FORESTS:
        setting = "0-1 columns, {} trees of height {}, window {:,}".format(*forest)
        rows.append(_row("HalfSpaceTrees", setting, _trees(scaled, *forest), is_attack))
    return rows


def floods(data: Path) -> list[dict[str, Any]]:
    """The whole stream, with the services' defaults. A flood is a long run of one kind of attack."""
    points, kinds = kdd_cup(data)
    settings = EngineSettings(dimensions=points.shape[1], alert_rate=0.001)
    model, lookout, told = D3CAS(half_life="auto"), Lookout(settings), np.zeros(len(points), dtype=bool)
    for start in range(0, len(points), BATCH):
        batch = points[start : start + BATCH]
        times, rows = (start + np.arange(len(batch))) / ROWS_A_SECOND, np.arange(len(batch))
        events = lookout.find(model.snapshot_ if start else None, Batch(batch, times, rows, []), times)
        told[[round(event.time * ROWS_A_SECOND) for event in events]] = True
        model.partial_fit(batch, times)
    edges = np.flatnonzero(np.diff(kinds, prepend=-1, append=-1))
    runs = [(a, b) for a, b in pairwise(edges) if b - a >= FLOOD and kinds[a] != kinds[0]]
    return [
        {
            "first row": int(start),
            "rows": int(end - start),
            "first event after": int(told[start:end].argmax()) if told[start:end].any() else None,
            "events": int(told[start:end].sum()),
        }
        for start, end in runs
    ] + [
        {
            "first row": "normal",
            "rows": int((kinds == kinds[0]).sum()),
            "first event after": None,
            "events": int(told[kinds == kinds[0]].sum()),
        }
    ]


def _ours(points: Floats, size: int) -> Floats:
    model, oddness = D3CAS().partial_fit(points[:BATCH]), np.zeros(len(points))
    for start in range(BATCH, len(points), size):
        oddness[start : start + size] = -model.score_samples(points[start : start + size])
        model.partial_fit(points[start : start + size])
    return oddness


def _trees(points: Floats, trees: int, height: int, window: int) -> Floats:
    forest, oddness = HalfSpaceTrees(trees, height, window, seed=0), []
    for point in points.tolist():
        record = dict(enumerate(point))
        oddness.append(forest.score_one(record))
        forest.learn_one(record)
    return np.array(oddness)


def _row(detector: str, setting: str, oddness: Floats, is_attack: Mask) -> dict[str, Any]:
    oddness, is_attack = oddness[BATCH:], is_attack[BATCH:]
    threshold = np.quantile(oddness[~is_attack], 1 - FALSE_ALARMS)
    return {
        "detector": detector,
        "setting": setting,
        "AUC": float(roc_auc_score(is_attack, oddness)),
        "recall at 1% false alarms": float((oddness[is_attack] > threshold).mean()),
    }
