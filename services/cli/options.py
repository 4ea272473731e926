"""Turns a class of settings into a command's flags, so that each setting is defined once."""

import functools
import inspect
import logging
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import BeforeValidator, SecretStr
from pydantic.fields import FieldInfo

from ..common.settings import KafkaSettings, Settings

Command = Callable[..., None]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for a script.")]

# What a command hides if it only sends points.
OTHER_TOPICS = {name for name in KafkaSettings.model_fields if "topic" in name} - {"points_topic"}

_PLACEHOLDERS = {int: "N", float: "NUMBER", Path: "PATH"}
_NAMED_PLACEHOLDERS = {
    **dict.fromkeys(("lat", "lon", "text", "time", "weight", "id", "group_by", "count_by"), "FIELD"),
    **dict.fromkeys(("fields", "keep"), "FIELD,..."),
    **dict.fromkeys(("redis", "api", "webhook", "schema_registry"), "URL"),
    "kafka": "HOST:PORT",
    "topics": "TOPIC,...",
    "where": "CONDITION",
}
_SHORT = {"n_clusters": "-k", "output": "-o"}


def with_settings(kind: type[Settings], *, hide: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give a Typer command a flag for each setting of `kind`, and pass it the result as `settings`.

    The command's other parameters stay as they are:

        @with_settings(ModelSettings)
        def cluster(settings: ModelSettings, file: Path) -> None: ...
    """
    flags = [_flag(kind, name) for name in kind.model_fields if name not in hide]
    flags.sort(key=lambda flag: flag.name in Settings.model_fields)  # the general ones come last

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            values = {flag.name: given.pop(flag.name) for flag in flags}
            settings = kind.load(**values)
            logging.getLogger("d3cas").setLevel(settings.log_level.upper())  # all that a file command logs
            command(settings=settings, **given)

        own = inspect.signature(command, eval_str=True).parameters.values()
        parameters = [one.replace(kind=one.KEYWORD_ONLY) for one in own if one.name != "settings"] + flags
        run.__dict__["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        return run

    return decorate


def _flag(kind: type[Settings], name: str) -> inspect.Parameter:
    """A flag is text, and None when absent: parsing, defaults and variables stay with the settings."""
    field = kind.model_fields[name]
    is_switch = field.annotation is bool
    flag = f"--{name.replace('_', '-')}"
    option = typer.Option(
        f"{flag}/--no-{flag[2:]}" if is_switch else flag,
        *filter(None, [_SHORT.get(name)]),
        help=_help(field),
        metavar=None if is_switch else _NAMED_PLACEHOLDERS.get(name) or _placeholder(field),
        show_default=False,
    )
    annotation: Any = Annotated[bool | None, option] if is_switch else Annotated[str | None, option]
    if name == "where":  # the one flag that may be repeated
        annotation = Annotated[list[str] | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _kinds(field: FieldInfo) -> tuple[Any, ...]:
    return (field.annotation, *get_args(field.annotation))


def _help(field: FieldInfo) -> str:
    words = [field.description or ""]
    default = field.default.get_secret_value() if isinstance(field.default, SecretStr) else field.default
    if isinstance(default, float):
        default = f"{default:g}s" if _is_time(field) else f"{default:g}"
    if (
        default is not None
        and default is not False
        and not field.is_required()
        and "Default:" not in words[0]
    ):
        words.append(f"Default: {default}.")
    return " ".join(words)


def _is_time(field: FieldInfo) -> bool:
    """Lengths of time are the only numbers with a parser of their own."""
    return float in _kinds(field) and any(isinstance(rule, BeforeValidator) for rule in field.metadata)


def _choices(field: FieldInfo) -> tuple[str, ...]:
    kinds = _kinds(field)
    if float in kinds:  # a few words beside a number: the description lists them
        return ()
    return next((get_args(kind) for kind in kinds if get_origin(kind) is Literal), ())


def _placeholder(field: FieldInfo) -> str:
    if choices := _choices(field):
        return "|".join(choices)
    if _is_time(field):
        return "TIME"
    return next((text for kind, text in _PLACEHOLDERS.items() if kind in _kinds(field)), "TEXT")
