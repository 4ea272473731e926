"""The messages that a flush becomes."""

import secrets
from collections.abc import Iterator

from ..common import kafka, wire
from ..common.settings import WorkerSettings
from .intake import Flush
from .transactions import Outgoing


class Outputs:
    def __init__(self, settings: WorkerSettings, *, needs_regions: bool) -> None:
        self._topic, self._meaning = settings.topic, wire.Meaning.of(settings)
        self._needs_regions = needs_regions
        self._number = secrets.randbits(63)  # by which the master counts its workers

    def of(self, flush: Flush, progress: tuple[wire.Progress, ...]) -> Iterator[Outgoing]:
        rejected, assignments = self._topic("rejected"), self._topic("assignments")
        for record in flush.rejections:
            yield Outgoing(rejected, kafka.ANY_PARTITION, record)
        for key, record in flush.assignments:
            yield Outgoing(assignments, kafka.ANY_PARTITION, record, key)
        last = wire.Report(
            self._meaning,
            flush.rejected,
            progress,
            self._needs_regions,
            skipped=flush.skipped,
            anomalies=flush.anomalies,
            worker=self._number,
        )
        for report in wire.reports_of(last, flush.bundle, kafka.MAX_MESSAGE_BYTES):
            yield Outgoing(self._topic("micro-clusters"), kafka.ORDERED_PARTITION, wire.encode(report))
