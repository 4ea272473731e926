"""The page of commands, from their help."""

import inspect
import textwrap
from collections.abc import Iterator
from typing import Any, cast, get_type_hints

import typer
from typer.core import TyperGroup

from d3cas_services.cli.main import app
from d3cas_services.common.settings import Settings

from .markdown import page, prose, table

COMMANDS: dict[str, Any] = dict(cast(TyperGroup, typer.main.get_command(app)).commands)

_INTRODUCTION = """\
Besides what is listed here, each command takes [settings](settings.md), which `d3cas COMMAND --help` lists.
A command exits with 2 for a mistake in its input or its settings, and with 1 for any other failure."""


def settings_of(command: Any) -> type[Settings]:
    return cast(type[Settings], get_type_hints(inspect.unwrap(command.callback))["settings"])


def commands_page() -> str:
    sections = (block for name, command in COMMANDS.items() for block in _section(name, command))
    return page("Commands", [_INTRODUCTION, *sections])


def _section(name: str, command: Any) -> Iterator[str]:
    text, _, example = inspect.cleandoc(command.help).partition("\b")
    yield f"## `d3cas {name}`"
    yield from map(prose, text.split("\n\n"))
    yield f"```sh\n{textwrap.dedent(example.partition(':')[2]).strip()}\n```"
    own = [one for one in command.params if one.name not in settings_of(command).model_fields]
    yield table(["argument", "meaning"], [[f"`{spelling(one)}`", prose(one.help or "")] for one in own])


def spelling(parameter: Any) -> str:
    """Such as `FILE`, `--yes` or `--port N`."""
    if parameter.param_type_name == "argument":
        return str(parameter.metavar or parameter.name.upper())
    return " ".join(filter(None, [", ".join(parameter.opts), parameter.metavar]))
