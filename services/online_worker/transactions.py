"""Publishing a flush and its input offsets as one Kafka transaction."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from ..common import kafka
from ..common.lifecycle import wait_for
from ..common.monitor import Monitor
from ..common.settings import ConsumerSettings

log = logging.getLogger(__name__)

# A dead worker's open transaction holds back its partitions and the master for this long, and then until the
# broker's next sweep, which is up to 10 s away.
_TIMEOUT_SECONDS = 3
_LONGEST_TIMEOUT_SECONDS = 60


class Outgoing(NamedTuple):
    topic: str
    partition: int
    value: bytes
    key: bytes | None = None


class Transactions:
    def __init__(self, settings: ConsumerSettings, monitor: Monitor, stop: threading.Event) -> None:
        self._settings, self._monitor, self._stop = settings, monitor, stop
        self._id = settings.transactional_prefix + uuid.uuid4().hex[:12]
        self._producer: Producer | None = None
        self._timeout = _TIMEOUT_SECONDS
        self._overruns = 0  # flushes in a row that outlasted the timeout and failed

    def open(self) -> bool:
        """Make a producer, which also settles what the last one left open. False if stopped first."""
        return wait_for(self._monitor.watching(self._try_open), self._stop)

    def commit(self, messages: Iterable[Outgoing], offsets: list[TopicPartition], group: object) -> bool:
        """Publish messages and offsets together.

        After False, read again from the committed offsets: they tell whether it took effect after all.
        """
        if (producer := self._producer) is None:
            return False
        started = time.monotonic()
        try:
            with kafka.unmasking():
                producer.begin_transaction()
                for topic, partition, value, key in messages:
                    kafka.send(producer, topic, value, partition=partition, key=key)
            self._retrying(
                lambda: producer.send_offsets_to_transaction(offsets, group, kafka.REQUEST_SECONDS)
            )
            self._retrying(lambda: producer.commit_transaction(kafka.REQUEST_SECONDS))
        except KafkaException as failure:
            log.warning("a flush did not commit, so its points will be read again: %s", failure.args[0].str())
            self._overruns = self._overruns + 1 if time.monotonic() - started > self._timeout else 0
            self._recover(producer, failure.args[0])
            return False
        self._overruns = 0
        return True

    def _recover(self, producer: Producer, error: KafkaError) -> None:
        if self._overruns > 1:  # one may be a pause or an outage; more show a Kafka too slow for the timeout
            self._timeout = min(2 * self._timeout, _LONGEST_TIMEOUT_SECONDS)
            log.warning("flushes are slow: allowing each %d s", self._timeout)
        elif error.txn_requires_abort():
            try:
                self._retrying(lambda: producer.abort_transaction(kafka.REQUEST_SECONDS))
                return
            except KafkaException as failure:
                log.warning("could not abort it: %s", failure.args[0].str())
        # Fatal, of unknown outcome or too hasty: this producer is of no more use.
        producer.purge()
        self._producer = None
        self.open()

    def _retrying(self, step: Callable[[], object]) -> None:
        """Repeat a step while it fails in a retriable way, but not past the life of a transaction."""
        deadline = time.monotonic() + self._timeout + kafka.REQUEST_SECONDS
        while True:
            try:
                with kafka.unmasking():
                    _call_by(deadline + kafka.REQUEST_SECONDS, step)
                return
            except KafkaException as failure:
                self._monitor.beat(ready=False)
                if not failure.args[0].retriable() or time.monotonic() > deadline:
                    raise
                if self._stop.wait(kafka.POLL_SECONDS):
                    raise

    def _try_open(self) -> str | None:
        config = {
            "transactional.id": self._id,
            "transaction.timeout.ms": 1000 * self._timeout,
            # A producer that loses Kafka is replaced. One that bootstraps again hangs: see `_call_by`.
            "metadata.recovery.strategy": "none",
        }
        producer = kafka.make_producer(self._settings, config)
        try:
            self._retrying(lambda: producer.init_transactions(kafka.REQUEST_SECONDS))
        except KafkaException as failure:
            return f"transactions on Kafka at {self._settings.kafka} ({failure.args[0].str()})"
        self._producer = producer
        return None


def _call_by(deadline: float, step: Callable[[], object]) -> None:
    """librdkafka can wait in `send_offsets_to_transaction` for good after a broker has gone away.

    Such a call is left behind on its thread. The next producer fences it.
    """
    outcome: Future[object] = Future()

    def call() -> None:
        try:
            outcome.set_result(step())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=call, name="transaction", daemon=True).start()
    try:
        outcome.result(deadline - time.monotonic())
    except TimeoutError:
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "Kafka did not answer")) from None
