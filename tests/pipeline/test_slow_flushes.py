import threading
import time

from confluent_kafka import KafkaError, KafkaException, Producer

from d3cas_services.common import kafka
from d3cas_services.online_worker import transactions
from tests.pipeline.harness import blobs, records


def counts_once_with(producer, pipeline, monkeypatch):
    pipeline.send(records(blobs(500)[0]))
    monkeypatch.setattr(transactions, "_TIMEOUT_SECONDS", 1)
    monkeypatch.setattr(kafka, "Producer", producer)
    pipeline.master(), pipeline.worker()
    pipeline.settled(500)


def test_flushes_that_keep_timing_out_are_allowed_longer(pipeline, monkeypatch, caplog):
    class Slow(Producer):
        """A broker ends a late transaction only at its next sweep, so this stands in for that verdict."""

        def __init__(self, config):
            super().__init__(config)
            self.timeout = config["transaction.timeout.ms"] / 1000

        def commit_transaction(self, timeout):
            if self.timeout < 2:
                time.sleep(self.timeout)
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, txn_requires_abort=True))
            super().commit_transaction(timeout)

    counts_once_with(Slow, pipeline, monkeypatch)
    assert "allowing each 2 s" in caplog.text


def test_a_producer_that_hangs_is_replaced(pipeline, monkeypatch, request):
    hung, released = threading.Event(), threading.Event()
    request.addfinalizer(released.set)

    class Hanging(Producer):
        def send_offsets_to_transaction(self, *arguments):
            super().send_offsets_to_transaction(*arguments)
            if not hung.is_set():
                hung.set()
                released.wait()

    counts_once_with(Hanging, pipeline, monkeypatch)
    assert hung.is_set()
