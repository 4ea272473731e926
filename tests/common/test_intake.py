import uuid
from contextlib import closing

import numpy as np
import pytest
from confluent_kafka import Message, Producer, TopicPartition

from d3cas_services.common import kafka
from d3cas_services.common.settings import WorkerSettings
from d3cas_services.common.summarising.spread import spread_sample
from d3cas_services.common.wire import Partition
from d3cas_services.online_worker.intake import Intake
from d3cas_services.online_worker.pacing import Pacer, consume
from tests.support import wait_until


@pytest.fixture
def settings(stack):
    name = f"test-{uuid.uuid4().hex[:12]}"
    settings = WorkerSettings.load(kafka=stack.kafka, name=name, dimensions=2, partitions=1)
    wait_until(lambda: kafka.ensure_topics(settings, "points") is None)
    return settings


def reading(settings, values):
    producer = Producer({"bootstrap.servers": settings.kafka})
    for value in values:
        producer.produce(settings.topic("points"), value)
    producer.flush()
    consumer = kafka.make_consumer(settings, "reader")
    consumer.assign([TopicPartition(settings.topic("points"), 0, 0)])
    return closing(consumer)


def test_interleaved_partitions_each_get_their_own_points_and_offset():
    intake = Intake(WorkerSettings.load(dimensions=2))
    partitions = a0, a1, b0 = [Partition("a", 0), Partition("a", 1), Partition("b", 0)]
    intake.reset(partitions)
    sent = [(a0, b"[1,1]"), (b0, b"[2,2]"), (b0, b"bad"), (a1, b"bad"), (a0, b"[3,3]"), (b0, None)]
    messages = [
        Message(topic, number, offset, value=value, timestamp=(1, 1000 * offset))
        for offset, ((topic, number), value) in enumerate(sent)
    ]
    assert intake.add(messages) == {a0: 2, a1: 0, b0: 1}
    progress = [(entry.offset, entry.stamps) for entry in intake.flush().progress]
    assert progress == [(5, (0.0, 4.0)), (4, ()), (6, (1.0,))]


def test_a_batch_of_large_messages_ends_before_its_count_and_its_time(settings):
    with reading(settings, [bytes(500_000)] * 200) as consumer:
        assert 0 < len(consume(consumer, 200, 60)) < 200


def test_a_worker_is_behind_while_more_waits_than_it_read_since_its_flush(settings):
    intake = Intake(settings)
    intake.reset([Partition(settings.topic("points"), 0)])
    with reading(settings, [b"[0,0]"] * 100) as consumer:
        pacer = Pacer(consumer, intake)
        intake.add(consume(consumer, 10, 60))
        intake.flush()
        intake.add(consume(consumer, 40, 60))
        assert pacer.is_behind()
        intake.add(consume(consumer, 10, 60))
        assert not pacer.is_behind()


def test_a_small_cluster_is_sampled_from_a_flood_that_is_measured_in_part():
    points = np.random.default_rng(0).normal(size=(500_000, 2))
    points[1::1000] += 50
    assert (points[spread_sample(points, 32, "euclidean"), 0] > 25).any()
