import json
from contextlib import closing

import numpy as np
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions
from typer.testing import CliRunner

from d3cas_services.cli.main import app
from d3cas_services.common.file_store import FileStore
from d3cas_services.common.state.store import StoreUnavailableError
from tests.follow.topics import Topic, following, settled
from tests.messages.registry import Registry, avro
from tests.support import free_port, wait_until

POINT = {"x": 1, "y": 2}


@pytest.fixture
def topic(stack):
    return Topic(stack.kafka).create()


def test_a_backlog_over_uneven_partitions_gives_the_live_result(stack, topic, tmp_path):
    random = np.random.default_rng(0)
    places = random.normal(0, 0.2, (6000, 2)) + np.repeat([[0, 0], [20, 0], [0, 20]], 2000, axis=0)
    records = [{"x": x, "y": y, "t": 1.7e9 + n / 10} for n, (x, y) in enumerate(places.tolist())]
    flags = {"time": "t", "half_life": "20s"}
    live = Topic(stack.kafka, 1).create()
    with following(live, tmp_path / "live", **flags) as store:
        for end in (2000, 4000, 6000):
            live.send(records[end - 2000 : end])
            expected = settled(store, end)
    topic.send([record for n, record in enumerate(records) if n % 10], partition=0)
    topic.send(records[::10], partition=1)
    with following(topic, tmp_path / "backlog", **flags) as store:
        found = settled(store, 6000)
    assert found.as_of == expected.as_of == records[-1]["t"]
    assert len(found.clusters) == len(expected.clusters) == 1
    assert found.clusters[0].weight == pytest.approx(expected.clusters[0].weight, rel=0.02)
    assert found.clusters[0].center == pytest.approx(expected.clusters[0].center, abs=0.02)


def test_dropped_offsets_and_rejections_are_counted_once(topic, tmp_path, caplog):
    topic.send([POINT] * 10 + [{"x": 1}], partition=0)
    with following(topic, tmp_path) as store:
        settled(store, 10)
    topic.send([POINT] * 10, partition=0)
    for deletion in topic.admin.delete_records([TopicPartition(topic.name, 0, 15)]).values():
        deletion.result(30)
    for points in (17, 18):
        topic.send([POINT], partition=1)
        with following(topic, tmp_path) as store:
            settled(store, points)
        status = store.status()
        assert (status.points_seen, status.points_rejected, status.skipped.offsets) == (points, 1, 4)
    assert f"rejected offset 10 of {topic.name} [0]" in caplog.text


def test_it_waits_for_the_topic_and_reads_partitions_added_later(stack, tmp_path, caplog):
    topic = Topic(stack.kafka, 1)
    with following(topic, tmp_path) as store:
        wait_until(lambda: f"waiting for the topic {topic.name}, which does not exist" in caplog.text)
        topic.create().send([POINT] * 5)
        settled(store, 5)
        topic.admin.create_partitions([NewPartitions(topic.name, 2)])[topic.name].result(30)
        wait_until(lambda: len(topic.admin.list_topics(topic.name, 30).topics[topic.name].partitions) == 2)
        topic.send([POINT] * 5, partition=1)
        assert settled(store, 10).points_seen == 10


def test_start_latest_passes_over_the_backlog_only_once(topic, tmp_path):
    topic.send([POINT] * 9)
    with following(topic, tmp_path, start="latest") as store:
        wait_until(lambda: store.read("ledger"))
    topic.send([POINT] * 4)
    with following(topic, tmp_path, start="latest") as store:
        assert settled(store, 4).points_seen == 4


def test_points_of_a_failed_commit_are_read_again(topic, tmp_path):
    class FullOnce(FileStore):
        failed = False

        def write(self, parts):
            if not self.failed and "snapshot" in parts and self.status().points_seen:
                self.failed = True
                raise StoreUnavailableError("the disk is full")
            super().write(parts)

    topic.send([POINT] * 10)
    with following(topic, tmp_path, FullOnce) as store:
        wait_until(lambda: store.status().points_seen)
        topic.send([POINT] * 10)
        assert settled(store, 20).points_seen == 20
    assert store.failed


def test_a_registry_outage_rejects_nothing(topic, tmp_path, caplog):
    with closing(Registry()) as registry:
        write = registry.writer("avro", json.dumps(avro(x="double", y="double")))
        topic.send([write(POINT).value()] * 6)
        registry.failure = 503
        with following(topic, tmp_path, schema_registry=registry.url) as store:
            wait_until(lambda: "waiting for the Schema Registry" in caplog.text)
            registry.failure = None
            settled(store, 6)
    assert (store.status().points_seen, store.status().points_rejected) == (6, 0)


def test_it_says_that_it_waits_for_kafka(tmp_path, caplog):
    nowhere = Topic(f"127.0.0.1:{free_port()}")
    with following(nowhere, tmp_path):
        wait_until(lambda: f"waiting for Kafka at {nowhere.kafka}" in caplog.text)


def test_a_broker_without_topics_is_a_mistake():
    assert "--topics" in str(CliRunner().invoke(app, ["up", "--kafka", "127.0.0.1:1"]).exception)
