"""The master's one way into Kafka. Opening it shuts out every master that came before."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaException

from d3cas.errors import D3CASError

from ..common import kafka
from ..common.settings import ConsumerSettings

log = logging.getLogger(__name__)

_TIMEOUT_MS = 30_000


class KafkaUnavailableError(D3CASError):
    """Kafka refused or did not answer. What was being written may or may not have been committed."""


@contextmanager
def reaching(settings: ConsumerSettings) -> Iterator[None]:
    try:
        yield
    except KafkaException as failure:
        raise KafkaUnavailableError(f"Kafka at {settings.kafka}: {failure.args[0].str()}") from failure
    except SystemError as failure:
        # The client runs its callbacks with a fatal error already raised, and Python reports that as this.
        raise KafkaUnavailableError(f"Kafka at {settings.kafka}: {failure.__cause__}") from failure


class Outlet:
    """All masters share a transactional id, so the broker refuses a paused one that wakes."""

    def __init__(
        self, settings: ConsumerSettings, stop: threading.Event, on_wait: Callable[[], object] = lambda: None
    ) -> None:
        self._settings, self._stop, self._on_wait = settings, stop, on_wait
        config = {"transactional.id": settings.master_id, "transaction.timeout.ms": _TIMEOUT_MS}
        self._producer = kafka.make_producer(settings, config | {"retry.backoff.ms": 20})

    def open(self) -> None:
        """Once this returns, the last master's transaction is settled and it can begin no other."""
        with reaching(self._settings):
            self._retry(self._producer.init_transactions)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """After an error, drop this outlet: opening the next aborts what is left."""
        with reaching(self._settings):
            self._producer.begin_transaction()
            yield
            self._retry(self._producer.commit_transaction)

    def send(self, topic: str, key: str, value: bytes | None, **options: Any) -> None:
        kafka.send(self._producer, topic, value, key=key, partition=kafka.ORDERED_PARTITION, **options)

    def close(self) -> None:
        self._producer.purge()

    def _retry(self, step: Callable[[float], object]) -> None:
        while True:
            try:
                step(2 * kafka.REQUEST_SECONDS)
                return
            except KafkaException as failure:
                if not failure.args[0].retriable() or self._stop.wait(kafka.POLL_SECONDS):
                    raise
                log.warning("waiting for Kafka at %s (%s)", self._settings.kafka, failure.args[0].str())
                self._on_wait()
