"""The settings of the operator's commands."""

from pathlib import Path

from pydantic import Field

from ...common.settings import ConsumerSettings, RedisSettings, WorkerSettings


class TargetSettings(RedisSettings, ConsumerSettings):
    """Which model a command acts on."""

    state_dir: Path | None = Field(None, description="The folder of `d3cas up`, in place of Kafka and Redis.")


class RestoreSettings(TargetSettings, WorkerSettings):
    """`d3cas restore`"""

    @property
    def listens(self) -> bool:
        return False
