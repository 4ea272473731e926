"""Sends posted points to the points topic, and names to the master among the workers' reports."""

import logging
import math
import threading
from concurrent.futures import Future

import numpy as np
from cachetools import TTLCache
from confluent_kafka import KafkaError, KafkaException, Message

from d3cas.errors import D3CASError

from ..common import wire
from ..common.decoding import Batch, Layout, encode_packed, encode_rejected
from ..common.groups import UNGROUPED
from ..common.kafka import (
    ANY_PARTITION,
    MAX_MESSAGE_BYTES,
    ORDERED_PARTITION,
    POLL_SECONDS,
    ensure_topics,
    make_producer,
    quiet,
    unmasking,
)
from ..common.lifecycle import wait_for
from ..common.settings import KafkaSettings, Topic
from ..common.summarising.group_limit import GroupLimit
from .cache import SnapshotCache
from .inlet import InDoubtError, InletUnavailableError, pending
from .listing import Listing

log = logging.getLogger(__name__)

_PRODUCER = {"linger.ms": 1, "message.timeout.ms": 10_000, "queue.buffering.max.kbytes": 256 << 10}
_PLACE_SECONDS = 30  # for which a new group keeps its place, while its points are on their way to the master


class KafkaInlet:
    def __init__(self, settings: KafkaSettings, layout: Layout, cache: SnapshotCache) -> None:
        self._cache = cache
        self._settings = settings
        self._layout = layout
        self._producer = make_producer(settings, _PRODUCER | quiet(settings) | {"error_cb": self._on_error})
        self._admitting = threading.Lock()
        self._limit: tuple[Listing, GroupLimit] | None = None
        self._newcomers: TTLCache[str, None] = TTLCache(math.inf, _PLACE_SECONDS)
        self._in_doubt = True
        self.missing: str | None = f"Kafka at {settings.kafka}"

    def admit(self, batch: Batch) -> Batch:
        """By the groups of the last commit. Where others send too, the master may yet refuse a new one."""
        self._require_ready()
        with self._admitting:
            if (listing := self._cache.listing()).status.meaning is None:  # no master has told its limit
                return batch
            if self._limit is None or self._limit[0] is not listing:
                self._limit = (
                    listing,
                    GroupLimit(listing.status.max_groups, [*listing.entries, *self._newcomers]),
                )
            limit, before = self._limit[1], len(self._limit[1].known)
            batch = limit.admit(batch)
            if len(limit.known) > before:
                self._newcomers.update(
                    dict.fromkeys(limit.known.difference(listing.entries, self._newcomers))
                )
            return batch

    def submit(self, batch: Batch) -> list[Future[None]]:
        self._require_ready()
        named = batch.named(np.arange(len(batch.points))) if self._layout.carried else []
        columns = (named, batch.weights, batch.texts, batch.groups)
        messages = list(encode_packed(batch.points, batch.times, self._layout, MAX_MESSAGE_BYTES, *columns))
        if batch.rejected:
            messages.append(encode_rejected(batch.rejected))
        return [self._send(message, "points", ANY_PARTITION) for message in messages]

    def rename(self, cluster: int, name: str | None, group: str = UNGROUPED) -> Future[None]:
        self._require_ready()
        if (meaning := self._cache.status.meaning) is None:
            raise InletUnavailableError("waiting for the master's first commit")
        report = wire.Report(meaning, names={cluster: name}, group=group)
        return self._send(wire.encode(report), "micro-clusters", ORDERED_PARTITION)

    def hurry(self, group: str) -> None:
        if not self.missing and (meaning := self._cache.status.meaning):
            report = wire.Report(meaning, group=group, hurry=True)
            self._send(wire.encode(report), "micro-clusters", ORDERED_PARTITION)

    def run(self, stop: threading.Event) -> None:
        """Serve the broker's acknowledgements, and look for the broker whenever it may be gone."""
        try:
            with unmasking():
                while not stop.is_set():
                    if self._in_doubt or self.missing:
                        wait_for(self.check, stop)
                    self._producer.poll(POLL_SECONDS)
        except KafkaException as failure:  # such a producer never sends again: the supervisor must restart us
            raise D3CASError(f"the Kafka producer failed: {failure.args[0].str()}") from None

    def check(self) -> str | None:
        """Look for Kafka and the topic. Says what is missing, if anything."""
        self._producer.poll(0)
        self._in_doubt = False
        self.missing = ensure_topics(self._settings, "points")
        return self.missing

    def _require_ready(self) -> None:
        # Without the store no master can merge, so points would only pile up unseen.
        if missing := self.missing or self._cache.missing:
            raise InletUnavailableError(f"waiting for {missing}")

    def _on_error(self, error: KafkaError) -> None:
        self._in_doubt = True
        if error.code() == KafkaError._ALL_BROKERS_DOWN:  # refuse at once, without waiting for `check`
            self.missing = self.missing or f"Kafka at {self._settings.kafka}"
        if error.fatal():
            raise KafkaException(error)

    def _send(self, message: bytes, kind: Topic, partition: int) -> Future[None]:
        acknowledged, topic = pending(), self._settings.topic(kind)

        def on_delivery(error: KafkaError | None, _: Message) -> None:
            if error is None:
                acknowledged.set_result(None)
            else:
                if not self._in_doubt:
                    log.warning("Kafka did not take a message for %s: %s", topic, error.str())
                self._in_doubt = True
                acknowledged.set_exception(_unacknowledged(kind, error.str()))

        try:
            self._producer.produce(topic, message, partition=partition, on_delivery=on_delivery)
        except (BufferError, KafkaException) as error:
            acknowledged.set_exception(_unacknowledged(kind, str(error)))
        return acknowledged


def _unacknowledged(kind: Topic, cause: str) -> InletUnavailableError:
    what = "every point, though it may hold some" if kind == "points" else "the name, though it may hold it"
    return InDoubtError(f"Kafka did not acknowledge {what}: {cause}")
