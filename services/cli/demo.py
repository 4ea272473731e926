"""`d3cas demo`: `d3cas up` fed by a generated stream, with its clusters drawn in the terminal."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.live import Live

from d3cas.arrays import Floats
from d3cas.errors import InputError

from ..api.inlet import InletUnavailableError
from ..common.decoding import Batch
from ..common.lifecycle import configure_logging
from ..common.settings import UpSettings
from . import up
from .picture import Picture, headline

Source = Callable[[threading.Event], Iterator[Floats]]

_FRAME_SECONDS = 0.2
_LINE_SECONDS = 2.0
_RECORD = {"fields": ("x", "y")} | dict.fromkeys(("dimensions", "lat", "lon", "text", "time", "metric"))


def run(settings: UpSettings, source: Source, stop: threading.Event) -> None:
    if settings.group_by:  # from a variable or a settings file
        raise InputError("the demo has no groups: unset group_by, or feed `d3cas up` from `d3cas generate`")
    with tempfile.TemporaryDirectory(prefix="d3cas-demo-") as folder:
        own = settings.model_copy(update=_RECORD | {"state_dir": Path(folder)})
        up.run(own, stop, partial(_feed, source), partial(_show, settings.log_level))


def _feed(source: Source, running: up.Running, stop: threading.Event) -> None:
    for points in source(stop):
        batch = Batch(points, None, np.arange(len(points)), [])
        with suppress(InletUnavailableError):
            for stored in running.engine.submit(batch):
                stored.result()


def _show(log_level: str, running: up.Running, stop: threading.Event) -> None:
    console, url = Console(highlight=False, markup=False, soft_wrap=True), running.address
    console.print(f"The live page:  {url}/\nThe clusters:   {url}/v1/clusters\nEvery route:    {url}/docs")
    console.print("Ctrl-C stops.\n")
    if not console.is_terminal:
        said = None
        while not stop.wait(_LINE_SECONDS):
            if said != (said := headline(running.cache.current().snapshot)):
                console.print(said)
        return
    picture = Picture()
    with Live(console=console, auto_refresh=False) as live:
        configure_logging(log_level, again=True)  # Live has replaced standard error, to print above itself
        while not stop.wait(_FRAME_SECONDS):
            live.update(picture.draw(running.cache.current().snapshot, *console.size), refresh=True)
