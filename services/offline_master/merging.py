"""Bringing the workers' reports into the model, and moving its clock and its bookmark with them."""

import logging
import math
import time

from msgspec.structs import replace

from d3cas.errors import InputError, StateError

from ..common import wire
from ..common.input_ends import InputEnds
from ..common.settings import MasterSettings
from ..common.wire.bundle import Bundle
from .backlog import Backlog
from .clock import PartitionClock
from .core import Master
from .metrics import Metrics
from .reports import Bookmark, ReportReader
from .throttle import Throttle

log = logging.getLogger(__name__)

_HELD_VALUES = 500_000  # of summaries' means, that may wait for the end of a round


class Merger:
    """Reads on from the model's bookmark."""

    def __init__(self, settings: MasterSettings, master: Master, metrics: Metrics) -> None:
        self.bookmark = Bookmark.among(master.ledger.bookmarks)
        self.reader = ReportReader(settings, self.bookmark)
        self.backlog, self.lag = Backlog(), master.status.lag
        self._settings, self._master, self._metrics = settings, master, metrics
        self._clock = PartitionClock(self.bookmark.progress)
        self._ends, self._throttle = InputEnds(settings), Throttle()
        self._held_values = 0
        self._asked: bool | None = None  # whether this round's reports ask for snapshots, if it has any

    def begin_round(self) -> None:
        self._clock.slack, self._asked = self._master.guide.half_life_or_default, None

    def take(self, timeout: float) -> int:
        """Merge the next few reports. Gives their number."""
        for report in (reports := self.reader.read(timeout)):
            self._merge(report)
            self._asked = self._asked or report.assigning
        if self._held_values > _HELD_VALUES:
            self._take_in_held()
        self._metrics.reports.inc(len(reports))
        return len(reports)

    def move_bookmark(self) -> None:
        """Note in the ledger what has been merged."""
        if self.reader.offset == self.bookmark.offset and not self.reader.passed:
            return
        self._clock.pass_over(self.reader.passed)
        self.reader.passed = {}
        assigning = self.bookmark.assigning if self._asked is None else self._asked
        reader, progress = self.reader, tuple(self._clock.progress.values())
        self._master.skip(summaries=reader.skipped)
        reader.skipped = 0
        self.bookmark = Bookmark(
            reader.offset, progress, assigning, frozenset(reader.open_flushes), reader.topic_id
        )
        self._master.ledger.bookmarks = self.bookmark.saved()
        self._master.ledger.forget_flushes_except(reader.open_flushes)

    def advance(self, rounds: int = 1) -> bool:
        """Move the clock, and say whether all of the input has been merged."""
        asked_at, self._held_values = time.time(), 0
        if (ends := self._ends.fetch()) is None:
            log.warning("waiting for Kafka at %s: the clock stands still", self._settings.kafka)
            return False
        # Not before the first point, which may come with an old Kafka timestamp.
        runs_on = not self._settings.time and self._master.ledger.points_seen > 0
        self._master.advance(self._clock.tick(ends, asked_at if runs_on else None, rounds))
        self.lag = self._clock.lag(ends)
        self.backlog.note(sum(ends.values()), self.lag)
        self._metrics.lag.set(self.lag)
        return not self.lag

    def pace_workers(self, merging_seconds: float) -> None:
        throttle = self._throttle
        throttle.end_round(merging_seconds, self.reader.size, time.monotonic())
        self.reader.size = 0
        self._clock.patience = 1 + int(throttle.flush_seconds / self._settings.interval + 0.5)
        self._metrics.workers.set(throttle.workers)
        self._metrics.flush_seconds.set(throttle.flush_seconds)

    def directions(self) -> wire.Directions:
        return replace(
            self._master.directions(),
            next_report=self.bookmark.offset,
            progress=tuple(replace(entry, stamps=()) for entry in self.bookmark.progress),
            flush_seconds=self._throttle.flush_seconds,
        )

    def close(self) -> None:
        self.reader.close()

    def _merge(self, report: wire.Report) -> None:
        if report.hurry:
            self._master.groups.hurry(report.group)
            return
        if report.names:
            for cluster, name in report.names.items():
                self._master.rename(cluster, name, report.group)
            return
        if report.meaning == self._master.meaning:
            try:
                self._master.merge(report.bundle, report.rejected, report.anomalies, report.flush)
            except InputError as flaw:  # raising would stop every master at this report
                log.error("skipped a summary: %s", flaw)
                self._master.skip(summaries=1)
        else:
            problem = f"a worker ran with {report.meaning.differences(self._master.meaning)}"
            if not self._master.ledger.points_seen:  # there is no telling which of the two is right
                raise StateError(
                    f"{problem}: give them the same settings, or start again under another --name"
                )
            log.error("%s: its %d points count as rejected", problem, report.bundle.accepted)
            self._master.merge(Bundle(), report.bundle.accepted + report.rejected)
        if self._master.ledger.rejected <= self._master.status.points_rejected:
            self._master.groups.refused.clear()  # a replay's were told by the last master
        self._master.skip(offsets=report.skipped)
        self._clock.record(report.progress)
        self._throttle.note(report, time.monotonic())
        if (rows := report.bundle.micro_clusters) is not None:
            self._held_values += rows.mean.size

    def _take_in_held(self) -> None:
        """Bound the memory of a busy round. Only rows far ahead of the clock need Kafka asked to move it."""
        now = self._master.ledger.now
        newest = max((entry.time for entry in self._clock.progress.values()), default=math.inf)
        if newest < now + self._master.guide.span:
            self._master.advance(now)
        else:
            self.advance(rounds=0)
        self._held_values = 0
