"""How Kafka is reached, and the names of our topics and consumer group there."""

import re
from typing import Literal, Self, get_args

from pydantic import Field, FilePath, SecretStr, model_validator

from ..setting_types import KafkaName, KafkaServers, Names, Pattern
from .base import NameSettings, Settings

Topic = Literal[
    "points",
    "micro-clusters",
    "guide",
    "regions",
    "clusters",
    "events",
    "rejected",
    "assignments",
    "checkpoints",
]


class KafkaLogin(Settings):
    """How every Kafka client connects."""

    kafka_tls: bool = Field(False, description="Reach Kafka over TLS; a CA or a certificate implies it.")
    kafka_ca: FilePath | None = Field(None, description="The brokers' CA, as PEM. Default: the system's.")
    kafka_cert: FilePath | None = Field(None, description="Our certificate, as PEM, for mutual TLS.")
    kafka_key: FilePath | None = Field(None, description="That certificate's private key, as PEM.")
    kafka_username: str | None = Field(None, description="Log in to Kafka by SASL as this user.")
    kafka_password: SecretStr | None = Field(None, description="That user's password.")
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "PLAIN", description="The SASL mechanism."
    )
    kafka_properties: FilePath | None = Field(
        None, description="A file of further librdkafka properties, as KEY=VALUE lines, such as for OAuth."
    )

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if bool(self.kafka_username) != bool(self.kafka_password):
            raise ValueError("give both D3CAS_KAFKA_USERNAME and D3CAS_KAFKA_PASSWORD")
        if bool(self.kafka_cert) != bool(self.kafka_key):
            raise ValueError("give both --kafka-cert and --kafka-key")
        return self


class KafkaSettings(KafkaLogin, NameSettings):
    kafka: KafkaServers = Field(
        "127.0.0.1:9092", description="Kafka's bootstrap servers, as HOST:PORT[,HOST:PORT]."
    )
    topics: Names | None = Field(None, description="Your own input topics. Default: NAME.points.")
    topic_pattern: Pattern | None = Field(
        None, description="Also read each topic whose whole name matches this regular expression."
    )
    partitions: int = Field(12, gt=0, description="How many partitions NAME.points is created with.")
    points_topic: KafkaName | None = Field(None, description="Where the API and `produce` send points.")
    micro_clusters_topic: KafkaName | None = Field(
        None, description="For the summaries. Default: NAME.micro-clusters."
    )
    guide_topic: KafkaName | None = Field(
        None, description="For the master's directions. Default: NAME.guide."
    )
    clusters_topic: KafkaName | None = Field(None, description="For the snapshots. Default: NAME.clusters.")
    regions_topic: KafkaName | None = Field(
        None, description="For the workers' snapshots. Default: NAME.regions."
    )
    events_topic: KafkaName | None = Field(None, description="For the events. Default: NAME.events.")
    assignments_topic: KafkaName | None = Field(
        None, description="For the assignments. Default: NAME.assignments."
    )
    checkpoints_topic: KafkaName | None = Field(
        None, description="For the checkpoints. Default: NAME.checkpoints."
    )
    rejected_topic: KafkaName | None = Field(None, description="For the rejections. Default: NAME.rejected.")

    def topic(self, kind: Topic) -> str:
        """The name of one of our topics."""
        return getattr(self, f"{kind.replace('-', '_')}_topic") or f"{self.name}.{kind}"

    @property
    def input_topics(self) -> tuple[str, ...]:
        """The user's topics, and ours beside them, so that posted points always count."""
        return tuple(dict.fromkeys((*(self.topics or ()), self.topic("points"))))

    def matches(self, name: str) -> bool:
        """Whether the pattern takes this topic. It never takes Kafka's or ours, which would feed back."""
        if self.topic_pattern is None or name.startswith("__") or name == "_schemas":
            return False
        return bool(re.fullmatch(self.topic_pattern, name)) and name not in map(self.topic, get_args(Topic))


class ConsumerSettings(KafkaSettings):
    """How the input is read."""

    consumer_group: KafkaName | None = Field(
        None, description="The workers' consumer group. Default: NAME.workers."
    )
    transactional_id: KafkaName | None = Field(
        None, description="What each worker's transactional id begins with. Default: NAME.worker."
    )
    start: Literal["earliest", "latest"] = Field(
        "earliest", description="Where a new deployment starts to read."
    )
    assignments: bool = Field(False, description="Publish each record's cluster to NAME.assignments.")

    @property
    def worker_group(self) -> str:
        return self.consumer_group or f"{self.name}.workers"

    @property
    def transactional_prefix(self) -> str:
        return f"{self.transactional_id or f'{self.name}.worker'}."

    @property
    def master_id(self) -> str:
        """The transactional id that this deployment's masters share."""
        return ".".join(filter(None, (self.transactional_id, self.name, "master")))
