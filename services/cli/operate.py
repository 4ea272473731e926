"""The operator's commands. Each acts on a Kafka deployment, or on the folder of `d3cas up`."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from d3cas.errors import D3CASError

from ..common.lifecycle import configure_logging
from ..common.settings import MonitorSettings, Settings
from .operating.settings import RestoreSettings, TargetSettings
from .options import AsJson, with_settings

_UNUSED = {"partitions", "assignments", *MonitorSettings.model_fields} - Settings.model_fields.keys()

Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]


@with_settings(TargetSettings, hide=_UNUSED)
def status(settings: TargetSettings, as_json: AsJson = False) -> None:
    """Show the counts, the master, the checkpoint and any problems.

    It exits with 1 if there is a problem.

    \b
    Example:
      d3cas status --kafka localhost:9092 --redis redis://localhost
    """
    from .operating.status import examine

    facts, problems = examine(settings)
    if as_json:
        print(json.dumps(facts | {"problems": problems}, indent=2))
    else:
        shown = facts | {"age": None if facts.get("age") is None else f"{facts['age']} s"}
        lines = [(name.replace("_", " "), value) for name, value in shown.items() if value is not None]
        for name, value in [*lines, *(("PROBLEM", problem) for problem in problems)]:
            print(f"{name:<19}{value}")
    raise typer.Exit(1 if problems else 0)


@with_settings(TargetSettings, hide=_UNUSED)
def export(settings: TargetSettings, file: Annotated[Path, typer.Argument(help="The file to make.")]) -> None:
    """Write the model to a new file. It is safe while everything runs.

    \b
    Example:
      d3cas export model.d3cas --state-dir d3cas-state
    """
    from .operating.changes import export_model

    print(export_model(settings, file))


@with_settings(TargetSettings, hide=_UNUSED)
def import_(
    settings: TargetSettings,
    file: Annotated[Path, typer.Argument(help="What `d3cas export` wrote.")],
    yes: Yes = False,
) -> None:
    """Replace the model with an exported one. Stop the masters first.

    \b
    Example:
      d3cas import model.d3cas --kafka localhost:9092 --redis redis://localhost
    """
    from .operating.changes import import_model

    print(import_model(settings, file, _asking(yes)))


@with_settings(TargetSettings, hide=_UNUSED)
def reset(settings: TargetSettings, yes: Yes = False) -> None:
    """Forget every point and cluster. Stop the masters first.

    \b
    Example:
      d3cas reset --state-dir d3cas-state
    """
    from .operating.changes import reset_model

    print(reset_model(settings, _asking(yes)))


@with_settings(RestoreSettings, hide=_UNUSED)
def restore(
    settings: RestoreSettings,
    to: Annotated[
        str,
        typer.Option(
            metavar="DATE", help="The time to go back to, such as 2026-03-01T14:00Z; UTC by default."
        ),
    ],
    skip_until: Annotated[
        str | None, typer.Option(metavar="DATE", help="Leave out what was sent from --to until this time.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Go back to a time and replay the input, leaving out a span.

    Stop the masters first, and give it the settings of the master and the workers. Times are compared with
    the messages' Kafka timestamps.

    \b
    Example:
      d3cas restore --config d3cas.toml --to 2026-03-01T14:00Z --skip-until 2026-03-01T15:00Z
    """
    configure_logging(settings.log_level)
    from .operating.restore import restore_model

    print(restore_model(settings, to, skip_until, _asking(yes)))


def _asking(yes: bool) -> Callable[[str], None]:
    def ask(plan: str) -> None:
        print(plan, file=sys.stderr)
        if yes:
            return
        print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise D3CASError("nothing was changed: answer y, or give --yes")

    return ask
