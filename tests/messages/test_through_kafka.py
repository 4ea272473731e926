import json
import logging

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from d3cas_services.common import input_ends, kafka, wire
from tests.messages.registry import avro
from tests.pipeline.harness import blobs, records
from tests.support import wait_until

POINTS = records(blobs(100)[0])


def administer(pipeline, action, argument):
    admin = AdminClient(kafka.client_config(pipeline.settings))
    for outcome in getattr(admin, action)([argument]).values():
        outcome.result()


def summarised(pipeline):
    return sum(wire.decode(value, wire.Report).bundle.accepted for value in pipeline.read("micro-clusters"))


def test_avro_in_matched_topics_outlives_a_registry_outage(make_pipeline, registry, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(input_ends, "_MATCH_SECONDS", 0.2)
    given = {"fields": "a.e", "dimensions": 2, "where": "kind=car", "weight": "w", "id": "a.id"}
    pipeline = make_pipeline(
        **given, half_life="never", eps=0.5, min_weight=10, partitions=1, assignments=True
    )
    topic, pattern = f"{pipeline.settings.name}.pings", {"topic_pattern": f"{pipeline.settings.name}.*"}
    pipeline.master(**pattern), pipeline.worker(**pattern, schema_registry=registry.url)
    wait_until(lambda: "reading 1 partitions" in caplog.text, 60)

    inner = avro("Inner", e={"type": "array", "items": "double"}, id="int")
    write = registry.writer("avro", json.dumps(avro(a=inner, kind="string", w="int")), header=True)
    messages = [
        write({"a": {"e": point, "id": n}, "kind": "bus" if n % 4 == 0 else "car", "w": 2})
        for n, point in enumerate(blobs(400)[0].tolist())
    ]
    registry.failure = 503
    administer(pipeline, "create_topics", NewTopic(topic, 2))
    producer = Producer({"bootstrap.servers": pipeline.settings.kafka})
    for n, message in enumerate(messages):
        producer.produce(topic, message.value(), headers=message.headers(), partition=n % 2)
    producer.produce(topic, None, key=b"gone")
    producer.produce(topic, b"\0\0\0\0\x63unknown")
    assert producer.flush(30) == 0
    wait_until(lambda: pipeline.store.status().lag == 402 and registry.reads >= 3, 60)
    assert pipeline.store.status().points_rejected == 0

    joined, registry.failure = caplog.text.count("partitions of"), None
    snapshot = pipeline.settled(300, rejected=1)
    assert caplog.text.count("partitions of") == joined
    assert len(snapshot.clusters) == 3
    assert 500 < sum(cluster.weight for cluster in snapshot.clusters) <= 600.01
    wait_until(lambda: len(pipeline.read("assignments")) == 300, 30)
    assert {json.loads(one)["id"] for one in pipeline.read("assignments")} == {n for n in range(400) if n % 4}


@pytest.mark.parametrize("start", ["earliest", "latest"])
def test_nothing_counts_twice_or_is_missed_when_kafka_forgets_the_group(make_pipeline, start):
    pipeline = make_pipeline(fields="x,y", half_life="never", partitions=2)
    master, worker = pipeline.master(), pipeline.worker()
    pipeline.send(POINTS)
    pipeline.settled(100)
    master.stop()
    pipeline.send(POINTS, partition=0)  # the master never tells of these
    wait_until(lambda: summarised(pipeline) == 200, 30)
    worker.stop()
    administer(pipeline, "delete_consumer_groups", pipeline.settings.worker_group)
    pipeline.send(POINTS)
    pipeline.worker(start=start), pipeline.master()
    pipeline.settled(300)


def test_a_topic_that_was_made_anew_is_read_from_its_start(make_pipeline):
    pipeline = make_pipeline(fields="x,y", partitions=1)
    pipeline.send(POINTS)
    worker = pipeline.worker()
    wait_until(lambda: summarised(pipeline) == 100, 30)
    worker.stop()
    topic = pipeline.settings.topic("points")
    administer(pipeline, "delete_topics", topic)
    administer(pipeline, "create_topics", NewTopic(topic, 1))
    producer = Producer({"bootstrap.servers": pipeline.settings.kafka})
    for value in POINTS * 2:
        producer.produce(topic, value)
    assert producer.flush(30) == 0
    pipeline.worker()
    wait_until(lambda: summarised(pipeline) == 300, 30)
