"""Publishing a flush and its input offsets as one Kafka transaction."""

import logging
import threading
import uuid
from collections.abc import Callable, Iterable
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from ..common import kafka
from ..common.lifecycle import wait_for
from ..common.monitor import Monitor
from ..common.settings import GroupSettings

log = logging.getLogger(__name__)

_TIMEOUT_MS = 10_000  # how long a dead worker's open transaction can hold the master back


class Outgoing(NamedTuple):
    topic: str
    partition: int
    value: bytes
    key: bytes | None = None


class Transactions:
    def __init__(self, settings: GroupSettings, monitor: Monitor, stop: threading.Event) -> None:
        self._settings, self._monitor, self._stop = settings, monitor, stop
        self._id = f"{settings.transactional_id or f'{settings.name}.worker'}.{uuid.uuid4().hex[:12]}"
        self._producer: Producer | None = None

    def open(self) -> bool:
        """Make a producer, which also settles what the last one left open. False if stopped first."""
        return wait_for(self._monitor.watching(self._try_open), self._stop)

    def commit(self, messages: Iterable[Outgoing], offsets: list[TopicPartition], group: object) -> bool:
        """Publish messages and offsets together.

        After False, read again from the committed offsets: they tell whether it took effect after all.
        """
        if (producer := self._producer) is None:
            return False
        try:
            producer.begin_transaction()
            for topic, partition, value, key in messages:
                kafka.send(producer, topic, value, partition=partition, key=key)
            self._retrying(
                lambda: producer.send_offsets_to_transaction(offsets, group, kafka.REQUEST_SECONDS)
            )
            self._retrying(lambda: producer.commit_transaction(kafka.REQUEST_SECONDS))
        except KafkaException as failure:
            log.warning("a flush did not commit, so its points will be read again: %s", failure.args[0].str())
            self._recover(producer, failure.args[0])
            return False
        return True

    def _recover(self, producer: Producer, error: KafkaError) -> None:
        if error.txn_requires_abort():
            try:
                self._retrying(lambda: producer.abort_transaction(kafka.REQUEST_SECONDS))
                return
            except KafkaException as failure:
                log.warning("could not abort it: %s", failure.args[0].str())
        # Fatal, or of unknown outcome: this producer is of no more use.
        producer.purge()
        self._producer = None
        self.open()

    def _retrying(self, step: Callable[[], object]) -> None:
        """Repeat a step while it fails in a retriable way, unless told to stop."""
        while True:
            try:
                step()
                return
            except KafkaException as failure:
                if not failure.args[0].retriable() or self._stop.is_set():
                    raise
                log.warning("waiting for Kafka at %s (%s)", self._settings.kafka, failure.args[0].str())
                self._monitor.beat(ready=False)
                self._stop.wait(kafka.POLL_SECONDS)

    def _try_open(self) -> str | None:
        config = {"transactional.id": self._id, "transaction.timeout.ms": _TIMEOUT_MS}
        producer = kafka.make_producer(self._settings, config)
        try:
            self._retrying(lambda: producer.init_transactions(kafka.REQUEST_SECONDS))
        except KafkaException as failure:
            return f"transactions on Kafka at {self._settings.kafka} ({failure.args[0].str()})"
        self._producer = producer
        return None
