"""The commands that run until they are stopped."""

import dataclasses
import threading
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from ..common.lifecycle import configure_logging, stop_on_signals
from ..common.setting_types import HalfLife
from ..common.settings import (
    ApiSettings,
    MasterSettings,
    RecordSettings,
    Settings,
    UpSettings,
    WorkerSettings,
)
from .options import with_settings

if TYPE_CHECKING:
    from ..common.decoding import Layout


class RawWorkerSettings(WorkerSettings):
    """`d3cas worker`, the one command that may meet bare floats."""

    raw: Literal["float32", "float64"] | None = Field(
        None, description="Read messages as rows of bare little-endian floats, and not as text."
    )

    def layout(self) -> "Layout":
        return dataclasses.replace(super().layout(), raw=self.raw)


class DemoSettings(UpSettings):
    """`d3cas demo`"""

    half_life: HalfLife = Field(5.0, description=UpSettings.model_fields["half_life"].description)
    rate: int = Field(2000, gt=0, le=10_000_000, description="Points a second.")
    seed: int = Field(0, ge=0, description="Which stream to generate.")


_FIXED_IN_DEMO = {"state_dir", *RecordSettings.model_fields} - Settings.model_fields.keys()


@with_settings(DemoSettings, hide=_FIXED_IN_DEMO)
def demo(settings: DemoSettings) -> None:
    """Cluster a generated, drifting stream, and show the clusters.

    It is `d3cas up` with a stream of its own, and keeps nothing.
    """
    stop = _begin(settings)
    from .demo import run

    run(settings, settings.rate, settings.seed, stop)


@with_settings(UpSettings)
def up(settings: UpSettings) -> None:
    """Run worker, master and API in one process, with no broker."""
    stop = _begin(settings)
    from .up import run

    run(settings, stop)


@with_settings(RawWorkerSettings)
def worker(settings: WorkerSettings) -> None:
    """Summarise points from Kafka. Run as many as you need."""
    stop = _begin(settings)
    from ..online_worker import run

    run(settings, stop)


@with_settings(MasterSettings)
def master(settings: MasterSettings) -> None:
    """Merge and cluster the workers' summaries, into Redis."""
    stop = _begin(settings)
    from ..offline_master import run

    run(settings, stop)


@with_settings(ApiSettings)
def api(settings: ApiSettings) -> None:
    """Serve HTTP: clusters from Redis, points into Kafka."""
    stop = _begin(settings)
    from ..api.service import run

    run(settings, stop)


def _begin(settings: Settings) -> threading.Event:
    """Catch signals before the slow imports, so that even an early stop is clean."""
    configure_logging(settings.log_level)
    return stop_on_signals()
