"""Where settings come from: a flag, a `D3CAS_*` variable or a TOML key, in that order of precedence."""

import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from d3cas.errors import InputError

from ..setting_types import KafkaName


class Settings(BaseSettings):
    """What every command takes. Make settings with `load`, which reads the TOML file and words the errors."""

    model_config = SettingsConfigDict(
        env_prefix="D3CAS_",
        env_ignore_empty=True,
        enable_decoding=False,
        extra="ignore",
        frozen=True,
        defer_build=True,  # a command uses one class, and building them all would slow every start
    )

    config: Path | None = Field(None, description="A TOML file of settings; flags and variables override it.")
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="How much to log.")

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """Read the settings; a flag that is None was not given. Raises InputError."""
        given = {name: value for name, value in flags.items() if value is not None}
        try:
            path = Settings(**given).config
            from_file = _read_toml(path) if path else {}
            return cls(**from_file | EnvSettingsSource(cls)() | given)
        except ValidationError as error:
            raise InputError(_explain(error)) from None


class NameSettings(Settings):
    name: KafkaName = Field(
        "d3cas", description="The deployment's name: it prefixes its names in Kafka and Redis."
    )


def _explain(error: ValidationError) -> str:
    """Say what is wrong by the names that the user typed. Pydantic's own text would echo secrets."""
    lines = []
    for fault in error.errors():
        reason = fault["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
        reason = reason.partition(", unable to parse")[0]
        name = str(fault["loc"][0]) if fault["loc"] else None
        lines.append(f"--{name.replace('_', '-')} (D3CAS_{name.upper()}): {reason}" if name else reason)
    return "; ".join(lines)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        values = {
            key.replace("-", "_"): value for key, value in tomllib.loads(path.read_text("utf-8")).items()
        }
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the settings in {path}: {error}") from None
    # One file serves every command, so only a key that none of them takes is a mistake.
    if unknown := values.keys() - _setting_names(Settings):
        raise InputError(f"{path} has settings that d3cas does not know: {', '.join(sorted(unknown))}")
    return values


def _setting_names(kind: type[Settings]) -> set[str]:
    return set(kind.model_fields).union(*map(_setting_names, kind.__subclasses__()))
