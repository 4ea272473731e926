"""The settings of `d3cas check`."""

from pydantic import Field

from ...common.settings import RedisSettings, WorkerSettings


class CheckSettings(RedisSettings, WorkerSettings):
    """`d3cas check`"""

    sample: int = Field(1000, gt=0, le=100_000, description="How many of the newest messages to read.")

    @property
    def listens(self) -> bool:
        return False

    @property
    def for_pipeline(self) -> bool:
        """Only the separate services use Redis, and only they need more than to read."""
        return "redis" in self.model_fields_set
