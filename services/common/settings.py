"""Every setting, defined once: a flag, a `D3CAS_*` variable or a TOML key, in that order of precedence."""

import os
import re
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

from pydantic import Field, FilePath, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from d3cas.errors import InputError

from .setting_types import (
    Conditions,
    Duration,
    HalfLife,
    KafkaName,
    KafkaServers,
    Names,
    Origins,
    Pattern,
    RegistryUrl,
    Token,
    explain,
    is_loopback,
)

if TYPE_CHECKING:  # imported on use, so that `d3cas --help` loads no heavy library
    from d3cas.parameters import Metric, Parameters

    from .decoding import Layout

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

# Ignoring one of these would give clusters other than those that were asked for.
_UNSUPPORTED = {"D3CAS_GROUP_BY": "cluster by group", "D3CAS_TEXT": "cluster text"}


class Settings(BaseSettings):
    """What every command takes. Make settings with `load`, which reads the TOML file and words the errors."""

    model_config = SettingsConfigDict(
        env_prefix="D3CAS_", env_ignore_empty=True, enable_decoding=False, extra="ignore", frozen=True
    )

    config: Path | None = Field(None, description="A TOML file of settings; flags and variables override it.")
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="How much to log.")

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """Read the settings; a flag that is None was not given. Raises InputError."""
        for variable, ability in _UNSUPPORTED.items():
            if os.environ.get(variable):
                raise InputError(f"{variable} is set, but d3cas cannot {ability}: unset it")
        given = {name: value for name, value in flags.items() if value is not None}
        try:
            path = Settings(**given).config
            from_file = _read_toml(path) if path else {}
            return cls(**from_file | EnvSettingsSource(cls)() | given)
        except ValidationError as error:
            raise InputError(explain(error)) from None


class RecordSettings(Settings):
    """Which parts of a record are its features and its time."""

    fields: Names | None = Field(None, description="The features, such as x,y or position.x or embedding.")
    dimensions: int | None = Field(
        None, gt=0, description="How many numbers a point has, for arrays or a vector field."
    )
    lat: str | None = Field(None, description="The field that holds the latitude, in degrees.")
    lon: str | None = Field(None, description="The field that holds the longitude, in degrees.")
    time: str | None = Field(
        None, description="The field that holds a record's time. Default: when it was sent."
    )
    date_order: Literal["day-first", "month-first"] | None = Field(
        None, description="How to read a date such as 01/02/2024."
    )
    metric: Literal["euclidean", "cosine", "geo"] | None = Field(
        None, description="The distance. Default: geo with --lat and --lon, else euclidean."
    )
    where: Conditions | None = Field(
        None, description="Use only records such as kind=quake, 'kind!=a|b' or 'mag>=2'. Repeatable."
    )
    weight: str | None = Field(None, description="The field that says how many points a record counts as.")

    @model_validator(mode="after")
    def _check_features(self) -> Self:
        if bool(self.lat) != bool(self.lon):
            raise ValueError("give both --lat and --lon")
        if self.lat and (self.fields or self.distance != "geo"):
            raise ValueError("--lat and --lon are the features and imply --metric geo: leave out the others")
        names = self.features
        if names and len(set(names)) < len(names):
            raise ValueError(f"a feature is named twice in {','.join(names)}")
        if names and self.dimensions is not None and self.dimensions < len(names):
            raise ValueError(f"--dimensions is {self.dimensions}, but {len(names)} fields are named")
        return self

    @property
    def features(self) -> tuple[str, ...] | None:
        return (self.lat, self.lon) if self.lat and self.lon else self.fields

    @property
    def distance(self) -> "Metric":
        return self.metric or ("geo" if self.lat else "euclidean")

    def layout(self) -> "Layout":
        from d3cas.checks import MAX_DIMENSIONS

        from .decoding import Layout

        dimensions = self.dimensions or (len(self.features) if self.features else None)
        if dimensions is None:
            raise InputError(
                "say which fields are the features: --fields x,y (D3CAS_FIELDS), --lat and --lon for places, "
                "or --dimensions N (D3CAS_DIMENSIONS) for arrays of numbers"
            )
        if dimensions > MAX_DIMENSIONS:
            raise InputError(f"points may have up to {MAX_DIMENSIONS} dimensions, not {dimensions}")
        if self.distance == "geo" and dimensions != 2:
            raise InputError(f"the geo metric takes a latitude and a longitude, not {dimensions} features")
        layout = Layout(self.features, dimensions, self.time, self.distance, date_order=self.date_order)
        return replace(layout, where=self.where or (), weight=self.weight)


class ModelSettings(RecordSettings):
    """The parameters of the clustering; all are optional."""

    eps: float | None = Field(
        None, description="DBSCAN's neighbourhood radius (metres for geo). Default: automatic."
    )
    min_weight: float | None = Field(
        None, description="The weight that makes a place dense. Default: automatic."
    )
    half_life: HalfLife = Field(
        "auto", description="How fast points fade: auto, never, or a time such as 90s or 5m."
    )
    scale: Literal["auto", "none"] = Field(
        "auto", description="Whether to even out features with unlike units."
    )
    radius: float | None = Field(
        None, description="The radius of a micro-cluster. Default: follows the budget."
    )
    max_micro_clusters: int | None = Field(None, description="The budget of micro-clusters.")

    def parameters(self) -> "Parameters":
        from d3cas.parameters import Parameters

        chosen = self.model_dump(include={"eps", "min_weight", "scale", "radius", "max_micro_clusters"})
        half_life = None if self.half_life == "never" else self.half_life
        return Parameters(**chosen, half_life=half_life, metric=self.distance)


class MemberSettings(RecordSettings):
    """What is told of a record besides its point."""

    id: str | None = Field(None, description="The field that names a record. Default: its Kafka key.")
    keep: Names | None = Field(
        None, max_length=32, description="The fields to show with a cluster's members, such as title,user."
    )

    @property
    def carried(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.id, *(self.keep or ()))))

    def layout(self) -> "Layout":
        return replace(super().layout(), id=self.id, keep=self.keep or ())


class EngineSettings(MemberSettings, ModelSettings):
    """A model that runs live."""

    interval: Duration = Field(
        1.0, description="How often the clusters are brought up to date, such as 1s or 250ms."
    )


class NameSettings(Settings):
    name: KafkaName = Field(
        "d3cas", description="The deployment's name: it prefixes topics, groups and Redis keys."
    )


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
    micro_clusters_topic: KafkaName | None = Field(None, description="Default: NAME.micro-clusters.")
    guide_topic: KafkaName | None = Field(None, description="Default: NAME.guide.")
    clusters_topic: KafkaName | None = Field(None, description="Default: NAME.clusters.")
    regions_topic: KafkaName | None = Field(None, description="Default: NAME.regions.")
    events_topic: KafkaName | None = Field(None, description="Default: NAME.events.")
    assignments_topic: KafkaName | None = Field(None, description="Default: NAME.assignments.")
    checkpoints_topic: KafkaName | None = Field(None, description="Default: NAME.checkpoints.")
    rejected_topic: KafkaName | None = Field(None, description="Default: NAME.rejected.")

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


class RegistrySettings(Settings):
    """How to reach Schema Registry."""

    schema_registry: RegistryUrl | None = Field(
        None, description="A Schema Registry's URL, to read Avro, Protobuf and JSON Schema."
    )
    schema_registry_username: str | None = Field(None, description="Log in to it as this user or API key.")
    schema_registry_password: SecretStr | None = Field(None, description="That user's password.")
    schema_registry_token: Token | None = Field(None, description="A bearer token, in place of a user.")
    schema_registry_ca: FilePath | None = Field(None, description="Its CA, as PEM. Default: the system's.")
    schema_registry_cert: FilePath | None = Field(
        None, description="Our certificate, as PEM, for mutual TLS."
    )
    schema_registry_key: FilePath | None = Field(None, description="That certificate's private key, as PEM.")

    @model_validator(mode="after")
    def _check_registry_login(self) -> Self:
        if bool(self.schema_registry_username) != bool(self.schema_registry_password):
            raise ValueError("give both D3CAS_SCHEMA_REGISTRY_USERNAME and D3CAS_SCHEMA_REGISTRY_PASSWORD")
        if self.schema_registry_username and self.schema_registry_token:
            raise ValueError("give the Schema Registry a user or a token, not both")
        if bool(self.schema_registry_cert) != bool(self.schema_registry_key):
            raise ValueError("give both --schema-registry-cert and --schema-registry-key")
        return self


class GroupSettings(KafkaSettings):
    """How the input is read."""

    group: KafkaName | None = Field(None, description="The workers' consumer group. Default: NAME.workers.")
    transactional_id: KafkaName | None = Field(
        None, description="What each worker's transactional id begins with. Default: NAME.worker."
    )
    start: Literal["earliest", "latest"] = Field(
        "earliest", description="Where a new deployment starts to read."
    )
    assignments: bool = Field(False, description="Publish each record's cluster to NAME.assignments.")

    @property
    def worker_group(self) -> str:
        return self.group or f"{self.name}.workers"

    @property
    def transactional_prefix(self) -> str:
        return f"{self.transactional_id or f'{self.name}.worker'}."

    @property
    def master_id(self) -> str:
        """The transactional id that this deployment's masters share."""
        return ".".join(filter(None, (self.transactional_id, self.name, "master")))


class RedisSettings(NameSettings):
    redis: SecretStr = Field(
        SecretStr("redis://127.0.0.1:6379"), description="Redis, as redis://HOST:PORT/DB; rediss:// for TLS."
    )
    redis_password: SecretStr | None = Field(None, description="Redis's password, if the URL has none.")


class HostSettings(Settings):
    host: str = Field("127.0.0.1", description="The address to listen on; beyond loopback it needs a token.")
    api_token: Token | None = Field(None, description="A bearer token that may read and write.")
    read_token: Token | None = Field(None, description="A bearer token that may only read.")
    open_access: bool = Field(False, description="Listen beyond loopback with no token, open to anyone.")
    allowed_hosts: Names | None = Field(
        None, description="Host names to answer to without a token, besides localhost and addresses."
    )
    allowed_origins: Origins | None = Field(None, description="Other origins whose web pages may call us.")

    @model_validator(mode="after")
    def _check_access(self) -> Self:
        if self.api_token and self.api_token == self.read_token:
            raise ValueError("D3CAS_READ_TOKEN must differ from D3CAS_API_TOKEN, or it could write")
        if self.listens and not (
            is_loopback(self.host) or self.api_token or self.read_token or self.open_access
        ):
            raise ValueError(
                f"--host {self.host} lets other machines in: set D3CAS_API_TOKEN or D3CAS_READ_TOKEN, "
                "or choose to run without a token with --open-access"
            )
        return self

    @property
    def listens(self) -> bool:
        return True


class HttpSettings(HostSettings):
    port: int = Field(8000, ge=0, le=65535, description="The port of the HTTP API.")


class MonitorSettings(HostSettings):
    metrics_port: int | None = Field(
        None, gt=0, le=65535, description="Serve /metrics, /healthz and /readyz here."
    )

    @property
    def listens(self) -> bool:
        return self.metrics_port is not None


class WorkerSettings(MonitorSettings, RegistrySettings, GroupSettings, EngineSettings):
    """`d3cas worker`"""

    raw: Literal["float32", "float64"] | None = Field(
        None, description="Also read messages that are rows of bare little-endian floats."
    )

    def layout(self) -> "Layout":
        if self.raw and self.schema_registry:
            raise InputError(
                "bare floats can look like a schema's id: give --raw or --schema-registry, not both"
            )
        return replace(super().layout(), raw=self.raw)


class MasterSettings(MonitorSettings, RedisSettings, GroupSettings, EngineSettings):
    """`d3cas master`"""


class ApiSettings(HttpSettings, RedisSettings, KafkaSettings, MemberSettings):
    """`d3cas api`"""


class UpSettings(HttpSettings, EngineSettings):
    """`d3cas up`"""

    state_dir: Path = Field(Path("d3cas-state"), description="The folder that keeps the model between runs.")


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


def _setting_names(group: type[Settings]) -> set[str]:
    return set(group.model_fields).union(*map(_setting_names, group.__subclasses__()))
