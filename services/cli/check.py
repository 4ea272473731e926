"""`d3cas check`: try the settings before a service depends on them."""

import typer

from ..common.settings import (
    EngineSettings,
    MemberSettings,
    MonitorSettings,
    Settings,
)
from .checking.settings import CheckSettings
from .options import with_settings

_UNUSED = (
    (EngineSettings.model_fields.keys() - MemberSettings.model_fields.keys())
    | (MonitorSettings.model_fields.keys() - Settings.model_fields.keys())
    | {"start", "max_groups"}
)


@with_settings(CheckSettings, hide=_UNUSED)
def check(settings: CheckSettings) -> None:
    """Sample a topic, and test connections and rights.

    It shows what would be read and rejected; with no fields named, it shows the fields and the flags to
    use. It writes nothing and joins no group, and exits with 1 if something would stop the services.
    Without --redis, it checks only what `d3cas up` needs.

    \b
    Example:
      d3cas check --kafka localhost:9092 --topics sensors
    """
    from .checking.run import run_checks

    if not run_checks(settings):
        raise typer.Exit(1)
