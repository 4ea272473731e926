"""Reading Kafka without leaving a trace in it."""

from contextlib import suppress

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from ..common import kafka
from ..common.settings import KafkaSettings


def make_onlooker(settings: KafkaSettings) -> Consumer:
    """A consumer for `assign` with explicit offsets.

    The client insists on a group's name, but never joins it. Without rights on that group it reports
    GROUP_AUTHORIZATION_FAILED, and reads all the same.
    """
    config = {"enable.partition.eof": True, "auto.offset.reset": "error"}
    return kafka.make_consumer(settings, f"{settings.name}.onlooker", config | kafka.quiet(settings))


def read_from(consumer: Consumer, starts: list[TopicPartition]) -> None:
    consumer.assign(starts)
    with suppress(KafkaException):  # asking saves the second after which the client looks for leaders itself
        for topic in {start.topic for start in starts}:
            consumer.list_topics(topic, kafka.REQUEST_SECONDS)


def why_unreadable(settings: KafkaSettings) -> str:
    """What is missing, once Kafka has not told where the input ends."""
    if missing := kafka.ensure_topics(settings):  # with no topic to ensure, it only connects
        return missing
    admin = kafka.make_admin(settings)
    for name in settings.topics or ():
        try:
            error = kafka.topic_error(admin, name)
        except KafkaException as failure:
            error = failure.args[0]
        if error is not None:
            return topic_fault(name, error)
    if settings.topic_pattern:
        return f"a topic that matches {settings.topic_pattern} and that this user may read"
    return f"the offsets of {', '.join(settings.input_topics)}"


def topic_fault(name: str, error: KafkaError) -> str:
    if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
        return f"the topic {name}, which does not exist"
    if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
        return f"the topic {name}, which this user is not authorised to read"
    return f"the topic {name} ({error.str()})"
