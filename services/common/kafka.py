"""Kafka clients set up as the pipeline needs them, and the topics that they use."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from d3cas.errors import InputError

from .kafka_login import login_properties
from .lifecycle import wait_for
from .settings import KafkaSettings, Topic

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 900_000  # Kafka's default limit is 1 MB before compression, keys and headers included
POLL_SECONDS = 0.1  # signals wait for a poll to end
REQUEST_SECONDS = 2.0
# Internal messages must stay in order, even in a topic that was made with more partitions than one.
ORDERED_PARTITION = 0
ANY_PARTITION = -1
EARLIEST, LATEST = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]
OUT_OF_RANGE = (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION)

_COMPACTED = {"cleanup.policy": "compact", "segment.bytes": str(16 << 20)}
_TOPIC_CONFIGS: dict[Topic, dict[str, str]] = {
    "guide": _COMPACTED,
    "regions": _COMPACTED,
    "checkpoints": _COMPACTED,
}


Client = TypeVar("Client")


class TopicPlan(NamedTuple):
    name: str
    partitions: int
    config: dict[str, str]


class _FewFailures(logging.Filter):
    """While a broker is down, each client reports several failed connections a second."""

    _next = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.getMessage().startswith("FAIL"):
            return True
        if time.monotonic() < self._next:
            return False
        self._next = time.monotonic() + 15
        return True


_client_log = logging.getLogger("kafka")
_client_log.addFilter(_FewFailures())
_client_log.addHandler(logging.NullHandler())  # a command that keeps no log words its own errors


def client_config(settings: KafkaSettings) -> dict[str, Any]:
    """What every client shares."""
    return {
        "bootstrap.servers": settings.kafka,
        "client.id": settings.name,
        "allow.auto.create.topics": False,
        "reconnect.backoff.max.ms": 2000,
        "logger": _client_log,
        "log_level": 7 if settings.log_level == "debug" else 4,
    } | login_properties(settings)


def quiet(settings: KafkaSettings) -> dict[str, Any]:
    """For a client whose caller says what is missing. The client would say it again for every attempt."""
    return {} if settings.log_level == "debug" else {"log_level": 2}


def _make(kind: Callable[[dict[str, Any]], Client], config: dict[str, Any]) -> Client:
    try:
        return kind(config)
    except KafkaException as error:
        raise InputError(f"the Kafka settings cannot be used: {error.args[0].str()}") from None


def make_admin(settings: KafkaSettings, extra: dict[str, Any] | None = None) -> AdminClient:
    return _make(AdminClient, client_config(settings) | quiet(settings) | (extra or {}))


def make_producer(settings: KafkaSettings, extra: dict[str, Any] | None = None) -> Producer:
    """A producer whose retries neither repeat nor reorder messages."""
    config = {"enable.idempotence": True, "compression.type": "lz4"}
    return _make(Producer, client_config(settings) | config | (extra or {}))


def make_consumer(settings: KafkaSettings, group: str, extra: dict[str, Any] | None = None) -> Consumer:
    """A consumer of committed data that never commits an offset by itself."""
    config = {
        "group.id": group,
        "group.protocol": "classic",
        "isolation.level": "read_committed",
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "auto.offset.reset": "earliest",
        "fetch.queue.backoff.ms": 10,  # the default of a second caps a consumer at a tenth of its speed
        "fetch.wait.max.ms": 100,
        "queued.max.messages.kbytes": 8192,  # which bounds a fetch too; by default the two may hold 115 MB
    }
    return _make(Consumer, client_config(settings) | config | (extra or {}))


def send(producer: Producer, topic: str, value: bytes | None, **options: Any) -> None:
    """Queue a message, waiting for room if the producer's queue is full."""
    while True:
        try:
            return producer.produce(topic, value, **options)
        except BufferError:
            producer.poll(POLL_SECONDS)


@contextmanager
def unmasking() -> Iterator[None]:
    """A client may run callbacks with a fatal error already raised, which Python turns into a SystemError."""
    try:
        yield
    except SystemError as error:
        raise KafkaException(KafkaError(KafkaError._FATAL, str(error.__cause__), fatal=True)) from error


def checked(answers: list[TopicPartition]) -> list[TopicPartition]:
    """A request can succeed and yet fail for a partition, whose offset then means nothing."""
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return answers


def ensure_topics(settings: KafkaSettings, *kinds: Topic) -> str | None:
    """Create those of our topics that do not exist. Says what is still missing, if anything."""
    failures: list[KafkaError] = []
    admin = make_admin(settings, {"error_cb": failures.append})
    try:  # by name: on a large cluster, the list of all topics takes longer than a request may
        admin.describe_cluster(request_timeout=REQUEST_SECONDS).result()
        wanted = [_new_topic(settings, kind) for kind in kinds if topic_error(admin, settings.topic(kind))]
    except KafkaException as error:
        admin.poll(0)
        return f"Kafka at {settings.kafka}{_why_unreachable(failures) or f' ({error.args[0].str()})'}"
    for name, creation in (admin.create_topics(wanted, request_timeout=10) if wanted else {}).items():
        try:
            creation.result()
            log.info("created the topic %s", name)
        except KafkaException as error:
            if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                return (
                    f"the topic {name}, which this user is not authorised to see or to create: "
                    "`d3cas topics` prints the topics and ACLs to ask for"
                )
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                return f"the topic {name}, which could not be created ({error.args[0].str()})"
        _await_leader(admin, name)
    return None


def _await_leader(admin: AdminClient, name: str) -> None:
    """Kafka says that it has created a topic a moment before a broker serves it."""
    deadline = time.monotonic() + REQUEST_SECONDS
    request = {TopicPartition(name, ORDERED_PARTITION): LATEST}
    while time.monotonic() < deadline:
        with suppress(KafkaException):
            if topic_error(admin, name) is None:
                (answer,) = admin.list_offsets(request, request_timeout=REQUEST_SECONDS).values()
                answer.result()
                return
        time.sleep(0.02)


def topic_error(admin: AdminClient, name: str) -> KafkaError | None:
    """Why Kafka does not show this topic, if it does not. Raises KafkaException."""
    return admin.list_topics(name, timeout=REQUEST_SECONDS).topics[name].error


def _why_unreachable(failures: list[KafkaError]) -> str | None:
    """A request only times out; the cause is in the client's failures to connect."""
    causes = {
        KafkaError._AUTHENTICATION: "which refused the credentials",
        KafkaError._SSL: "with which TLS failed",
    }
    for failure in failures:
        if failure.code() in causes:
            # Without its timing, a repeat is not logged again.
            detail = failure.str().partition(" (after ")[0]
            return f", {causes[failure.code()]} ({detail})"
    return None


def wait_for_kafka(settings: KafkaSettings, stop: threading.Event, *kinds: Topic) -> bool:
    """Wait until Kafka answers and has these topics of ours. False if told to stop first."""
    return wait_for(lambda: ensure_topics(settings, *kinds), stop)


def topic_plan(settings: KafkaSettings, kind: Topic) -> TopicPlan:
    # One partition keeps our own messages in order; the replication factor is the broker's default.
    partitions = settings.partitions if kind == "points" else 1
    return TopicPlan(settings.topic(kind), partitions, _TOPIC_CONFIGS.get(kind, {}))


def _new_topic(settings: KafkaSettings, kind: Topic) -> NewTopic:
    name, partitions, config = topic_plan(settings, kind)
    return NewTopic(name, partitions, config=config)
