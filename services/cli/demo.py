"""`d3cas demo`: `d3cas up` fed by a generated stream, with its clusters drawn in the terminal."""

import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.live import Live

from d3cas.synthetic import drifting_stream

from ..api.inlet import InletUnavailableError
from ..common.decoding import Batch
from ..common.settings import UpSettings
from . import up
from .picture import Picture, headline

_STEP_SECONDS = 0.1
_LINE_SECONDS = 2.0
_RECORD = {"fields": ("x", "y"), "dimensions": None, "lat": None, "lon": None, "time": None, "metric": None}


def run(settings: UpSettings, rate: int, seed: int, stop: threading.Event) -> None:
    with tempfile.TemporaryDirectory(prefix="d3cas-demo-") as folder:
        own = settings.model_copy(update=_RECORD | {"state_dir": Path(folder)})
        up.run(own, stop, partial(_feed, rate, seed), _show)


def _feed(rate: int, seed: int, running: up.Running, stop: threading.Event) -> None:
    stream, started, sent = drifting_stream(seed), time.monotonic(), 0
    while not stop.wait(_STEP_SECONDS):
        seconds = time.monotonic() - started
        due = int(seconds * rate)
        count, sent = min(due - sent, rate), due  # after a pause, skip ahead rather than catch up
        batch = Batch(stream.sample(count, seconds), None, np.arange(count), [])
        with suppress(InletUnavailableError):
            for stored in running.engine.submit(batch):
                stored.result()


def _show(running: up.Running, stop: threading.Event) -> None:
    console, url = Console(highlight=False, markup=False, soft_wrap=True), running.address
    console.print(f"The clusters, live:  {url}/v1/clusters\nEvery route:         {url}/docs\nCtrl-C stops.\n")
    if not console.is_terminal:
        while not stop.wait(_LINE_SECONDS):
            console.print(headline(running.cache.current().snapshot))
        return
    picture = Picture()
    with Live(console=console, auto_refresh=False) as live:
        while not stop.wait(2 * _STEP_SECONDS):
            live.update(picture.draw(running.cache.current().snapshot, *console.size), refresh=True)
