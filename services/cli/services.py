"""The commands that run until they are stopped."""

import threading
from functools import partial

import typer
from pydantic import Field

from d3cas.errors import InputError

from ..common.lifecycle import configure_logging, stop_on_signals
from ..common.setting_types import HalfLife
from ..common.settings import (
    ApiSettings,
    MasterSettings,
    MemberSettings,
    Settings,
    UpSettings,
    WorkerSettings,
)
from .generate import StreamSettings, live_points
from .loading import loading
from .options import with_settings
from .up_settings import NOT_FOR_FOLLOWING, FollowSettings


class DemoSettings(StreamSettings, UpSettings):
    """`d3cas demo`"""

    half_life: HalfLife = Field(5.0, description=UpSettings.model_fields["half_life"].description)


_FIXED_IN_DEMO = {"state_dir", "searchable", *MemberSettings.model_fields} - Settings.model_fields.keys()


@with_settings(DemoSettings, hide=_FIXED_IN_DEMO)
def demo(settings: DemoSettings) -> None:
    """Cluster a generated, drifting stream, and show the clusters.

    It is `d3cas up` with a stream of its own, and keeps nothing.

    \b
    Example:
      d3cas demo --port 8080
    """
    stop = _begin(settings)
    with loading():
        from .demo import run

    run(settings, partial(live_points, settings), stop)


@with_settings(FollowSettings, hide=NOT_FOR_FOLLOWING)
def up(settings: FollowSettings, context: typer.Context) -> None:
    """Run worker, master and API in one process.

    It needs no broker. With --topics it also follows topics that you have, and writes nothing to Kafka.

    \b
    Example:
      d3cas up --fields x,y
      curl localhost:8000/v1/points -d '[{"x": 1.5, "y": 2}]'
      curl localhost:8000/v1/clusters
      d3cas up --fields x,y --kafka localhost:9092 --topics sensors
    """
    if context.params["kafka"] and not settings.follows:  # the variable may be meant for other commands
        raise InputError("say which topics to follow, with --topics or --topic-pattern")
    stop = _begin(settings)
    with loading():
        from .up import run

    run(settings, stop)


@with_settings(WorkerSettings)
def worker(settings: WorkerSettings) -> None:
    """Summarise points from Kafka. Run as many as you need.

    \b
    Example:
      d3cas worker --kafka localhost:9092 --topics sensors --fields x,y
    """
    stop = _begin(settings)
    with loading():
        from ..online_worker import run

    run(settings, stop)


@with_settings(MasterSettings)
def master(settings: MasterSettings) -> None:
    """Merge and cluster the workers' summaries, into Redis.

    \b
    Example:
      d3cas master --kafka localhost:9092 --redis redis://localhost --topics sensors --fields x,y
    """
    stop = _begin(settings)
    with loading():
        from ..offline_master import run

    run(settings, stop)


@with_settings(ApiSettings)
def api(settings: ApiSettings) -> None:
    """Serve HTTP: clusters from Redis, points into Kafka.

    \b
    Example:
      d3cas api --kafka localhost:9092 --redis redis://localhost --fields x,y
    """
    stop = _begin(settings)
    with loading():
        from ..api.service import run

    run(settings, stop)


def _begin(settings: Settings) -> threading.Event:
    """Catch signals before the slow imports, so that even an early stop is clean."""
    configure_logging(settings.log_level)
    return stop_on_signals()
