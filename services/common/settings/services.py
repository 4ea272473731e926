"""The settings that each long-running command takes."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from d3cas.errors import InputError

from .kafka import ConsumerSettings, KafkaSettings
from .listening import HttpSettings, MonitorSettings
from .model import EngineSettings
from .records import MemberSettings
from .redis import RedisSettings
from .registry import RegistrySettings
from .webhook import WebhookSettings

if TYPE_CHECKING:  # imported on use, so that `d3cas --help` loads no heavy library
    from ..layout import Layout


class WorkerSettings(MonitorSettings, RegistrySettings, ConsumerSettings, EngineSettings):
    """`d3cas worker`"""

    raw: Literal["float32", "float64"] | None = Field(
        None, description="Also read messages that are rows of bare little-endian floats."
    )

    def layout(self) -> "Layout":
        if self.raw and (self.text or self.count_by):
            raise InputError(f"--{'text' if self.text else 'count-by'} cannot be combined with --raw")
        if self.raw and self.group_by:
            raise InputError("bare floats have no field for --group-by: leave out --raw, and send Arrow")
        if self.raw and self.schema_registry:
            raise InputError(
                "bare floats can look like a schema's id: give --raw or --schema-registry, not both"
            )
        return replace(super().layout(), raw=self.raw)


class MasterSettings(WebhookSettings, MonitorSettings, RedisSettings, ConsumerSettings, EngineSettings):
    """`d3cas master`"""


class ApiSettings(HttpSettings, RedisSettings, KafkaSettings, MemberSettings):
    """`d3cas api`"""


class UpSettings(WebhookSettings, HttpSettings, EngineSettings):
    """`d3cas up`"""

    state_dir: Path = Field(Path("d3cas-state"), description="The folder that keeps the model between runs.")
