"""The settings of `d3cas up`, which may follow topics."""

from pydantic import Field

from ..common.setting_types import Names
from ..common.settings import UpSettings, WorkerSettings

# What only matters to those who write to Kafka or join a consumer group.
NOT_FOR_FOLLOWING = {"partitions", "consumer_group", "transactional_id", "assignments", "metrics_port"} | {
    name for name in WorkerSettings.model_fields if name.endswith("_topic")
}


class FollowSettings(UpSettings, WorkerSettings):
    """`d3cas up`"""

    topics: Names | None = Field(None, description="Follow these Kafka topics, with read rights alone.")

    @property
    def listens(self) -> bool:
        return True

    @property
    def input_topics(self) -> tuple[str, ...]:
        """Posted points go straight to the model, so there is no topic of ours."""
        return self.topics or ()

    @property
    def follows(self) -> bool:
        return bool(self.topics or self.topic_pattern)
