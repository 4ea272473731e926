"""Answers of Kafka and its client that are easily taken for something else."""

import threading
from contextlib import closing, nullcontext

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from d3cas_services.cli.operating.settings import TargetSettings
from d3cas_services.cli.operating.targets import Deployment
from d3cas_services.common import kafka, topic_reading
from d3cas_services.offline_master.transactions import KafkaUnavailableError
from tests.pipeline.harness import blobs, records
from tests.support import wait_until


def test_a_transaction_that_stays_open_is_logged_by_whoever_waits_for_it(pipeline, monkeypatch, caplog):
    monkeypatch.setattr(topic_reading, "_HANGING_SECONDS", 0.5)
    producer = kafka.make_producer(pipeline.settings, {"transactional.id": pipeline.settings.name})
    producer.init_transactions(30)
    producer.begin_transaction()
    topics = [pipeline.settings.topic(kind) for kind in ("points", "micro-clusters")]
    for topic in topics:
        producer.produce(topic, b"never committed", partition=0)
    producer.flush(30)
    pipeline.master(), pipeline.worker()
    wait_until(lambda: all(f"transaction on {topic} [0] at offset 0" in caplog.text for topic in topics))
    assert "points [1]" not in caplog.text
    producer.abort_transaction(30)
    pipeline.send(records(blobs(100)[0]))
    pipeline.settled(100)


def test_a_topic_can_be_read_as_soon_as_it_is_ensured(pipeline):
    with closing(kafka.make_consumer(pipeline.settings, "reader")) as consumer:
        for number in range(8):
            settings = pipeline.settings.model_copy(update={"name": f"{pipeline.settings.name}-{number}"})
            assert kafka.ensure_topics(settings, "guide") is None
            assert topic_reading.watermarks(consumer, settings.topic("guide")) == (0, 0)


def test_a_partitions_error_is_not_taken_for_its_offset(pipeline):
    asked = [TopicPartition(pipeline.settings.topic("points"), number, 5) for number in (0, 99)]
    with closing(kafka.make_consumer(pipeline.settings, "reader")) as consumer:
        assert len(kafka.checked(consumer.offsets_for_times(asked[:1], 30))) == 1
        with pytest.raises(KafkaException, match="Unknown partition"):
            kafka.checked(consumer.offsets_for_times(asked, 30))


@pytest.mark.parametrize("taken", [0, 1])
def test_a_command_waits_for_a_large_commit_only_while_kafka_takes_messages(pipeline, monkeypatch, taken):
    class Slow(Producer):
        queued = 5

        def __len__(self):
            return self.queued

        def commit_transaction(self, timeout):
            if self.queued:
                self.queued -= taken
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, retriable=True))
            super().commit_transaction(timeout)

    monkeypatch.setattr(kafka, "Producer", Slow)
    with closing(Deployment(TargetSettings.load(**pipeline.given))) as target:
        target.lock()
        with nullcontext() if taken else pytest.raises(KafkaUnavailableError), target._outlet.transaction():
            target._outlet.send(pipeline.settings.topic("events"), "key", b"value")
    assert pipeline.read("events") == [b"value"] * taken


def test_a_worker_outlives_a_fatal_error_that_python_has_masked(pipeline, monkeypatch):
    failed = threading.Event()

    class Masking(Producer):
        def send_offsets_to_transaction(self, *arguments):
            if not failed.is_set():
                failed.set()
                raise SystemError from KafkaException(KafkaError(KafkaError._FENCED, fatal=True))
            super().send_offsets_to_transaction(*arguments)

    monkeypatch.setattr(kafka, "Producer", Masking)
    pipeline.send(records(blobs(100)[0]))
    pipeline.master(), pipeline.worker()
    pipeline.settled(100)
    assert failed.is_set()
