import json
import time

from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import AdminClient

from tests.pipeline.harness import CENTRES, blobs, records


def send(pipeline, count, centres=CENTRES, seed=0):
    pipeline.send(records(blobs(count, seed, centres)[0]))


def moment():
    """A time that no message shares, since Kafka's stamps are whole milliseconds."""
    time.sleep(0.005)
    now = time.time()
    time.sleep(0.005)
    return now


def ids(snapshot, centres=CENTRES):
    return snapshot.assign(centres)[0].tolist()


def drop(pipeline, kind, partition=0):
    """Do what retention does to all that a partition holds."""
    admin = AdminClient({"bootstrap.servers": pipeline.settings.kafka})
    (deletion,) = admin.delete_records(
        [TopicPartition(pipeline.settings.topic(kind), partition, OFFSET_END)]
    ).values()
    deletion.result()


def assert_nothing_was_published_twice(pipeline):
    versions = [json.loads(message)["version"] for message in pipeline.read("clusters")]
    assert versions == sorted(set(versions))
    events = list(map(json.loads, pipeline.read("events")))
    assert [event["sequence"] for event in events] == list(range(len(events)))
    born = [event["ids"][0] for event in events if event["kind"] == "birth"]
    assert len(born) == len(set(born))
    return events
