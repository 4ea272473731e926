"""Where a new deployment starts to read."""

from confluent_kafka import Consumer, KafkaException, TopicPartition

from ..common import kafka
from ..common.input_ends import InputEnds
from ..common.settings import ConsumerSettings
from .recall import Recall


def set_start(settings: ConsumerSettings, consumer: Consumer, recall: Recall) -> str | None:
    """For `--start latest`, commit the present ends if nothing was read yet. Says what is missing.

    `auto.offset.reset=latest` would also skip the start of a partition added later, and all that is left
    of one whose offset has run out of range.
    """
    if settings.start == "earliest":
        return None
    if (ends := InputEnds(settings).fetch()) is None:
        return f"the ends of {', '.join(settings.input_topics)}"
    try:
        asked = [TopicPartition(*partition) for partition in ends]
        committed = kafka.checked(consumer.committed(asked, kafka.REQUEST_SECONDS))
        if any(partition.offset >= 0 for partition in committed):
            return None
        if (recalled := recall.progress()) is None:
            return f"the topic {settings.topic('micro-clusters')}"
        if not recalled:
            offsets = [TopicPartition(*partition, end) for partition, end in ends.items()]
            consumer.commit(offsets=offsets, asynchronous=False)
    except KafkaException as failure:
        return f"the offsets of the group {settings.worker_group} ({failure.args[0].str()})"
    return None
