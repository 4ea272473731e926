"""What a month of history takes, and how a window compares with its raw points."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

from d3cas import D3CAS
from d3cas.model import Model
from d3cas.parameters import Parameters
from d3cas.pyramid import FINEST_SPAN
from d3cas.summariser import Summariser
from d3cas.summary import Summary
from d3cas_services.common.file_store import FileStore
from d3cas_services.common.settings import EngineSettings
from d3cas_services.common.state.past import Past
from d3cas_services.common.wire.bundle import Bundle
from d3cas_services.offline_master import Master

from .generated import blobs

MONTH, STEPS, POINTS_A_STEP = 30 * 86_400, 320, 3_000
WINDOWS = {"15m": 900, "1d": 86_400, "30d": MONTH}


def run() -> list[dict[str, Any]]:
    return [month(dimensions) for dimensions in (2, 128)]


def month(dimensions: int) -> dict[str, Any]:
    """Steps shorten towards the end, so that there is one for every cell that the pyramids can keep."""
    edges = 1.7e9 - np.geomspace(MONTH, 1, STEPS + 1)
    points, _ = blobs(np.random.default_rng(0), STEPS * POINTS_A_STEP, dimensions, 20, 0.05)
    times = np.interp(np.arange(len(points)) / POINTS_A_STEP, np.arange(STEPS + 1), edges)
    settings = EngineSettings.load(dimensions=dimensions, half_life="1h")
    with tempfile.TemporaryDirectory() as folder:
        store = FileStore(Path(folder))
        store.acquire()
        master, summariser = (
            Master(settings, store),
            Summariser(settings.parameters(), dimensions, FINEST_SPAN),
        )
        for rows in np.split(np.arange(len(points)), STEPS):
            summariser.add(points[rows], times[rows])
            master.merge(Bundle.of(summariser.flush()))
            master.advance(times[rows[-1]])
            master.cluster()
            master.commit()
        past, size = Past(store), sum(map(len, store.read_segments(store.segment_names())))
        catalogue = past.catalogue()
        row = {"dimensions": dimensions, "buckets": len(catalogue.buckets), "frames": len(catalogue.frames)}
        row["MB"] = round(size / 1e6)
        for name, seconds in WINDOWS.items():
            row[f"ARI, {name}"], row[f"seconds, {name}"] = agreement(past, seconds, points, times)
    return row


def agreement(past: Past, seconds: float, points: np.ndarray, times: np.ndarray) -> tuple[float, float]:
    started, model = time.process_time(), Model(Parameters(), points.shape[1])
    rows = past.window(times[-1] - seconds, times[-1]).rows
    model.merge(Summary(int(rows.weight.sum()), rows, rows[:0]))
    snapshot, took = model.cluster(), time.process_time() - started
    raw = points[times >= times[-1] - seconds]
    scored = raw[:: 1 + len(raw) // 10_000]
    return adjusted_rand_score(D3CAS().partial_fit(raw).predict(scored), snapshot.assign(scored)[0]), took
