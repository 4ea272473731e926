"""Telling that Redis has lost data, and what that has cost."""

import logging
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from ..common.state.status import Status
from .checkpoints import Head
from .core import Master

log = logging.getLogger(__name__)


def as_date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True)
class Rebuild:
    cause: str
    published: Status

    @classmethod
    def needed(cls, stored: Status, head: Head) -> Self | None:
        behind = head.status.serial - stored.serial
        if behind < 0:
            log.warning("the checkpoint in Kafka is older than Redis, or gone: writing a new one")
        # One commit behind is where any master leaves it that dies between Kafka and Redis.
        if behind <= 0 or (behind == 1 and (stored.serial or not head.status.points_seen)):
            return None
        cause = f"Redis had lost its last {behind} commits" if stored.serial else "Redis had lost its data"
        log.warning("%s: rebuilding from the checkpoint and the summaries since", cause)
        return cls(cause, head.status)

    def outcome(self, master: Master) -> str:
        """Once the master has caught up."""
        dropped = master.ledger.skipped.summaries - self.published.skipped.summaries
        loss = (
            f"the points in {dropped} offsets of summaries that Kafka had dropped are missing"
            if dropped > 0
            else "nothing was lost"
        )
        words = f"{self.cause}; rebuilt from the checkpoint; {loss}"
        log.log(logging.ERROR if dropped > 0 else logging.WARNING, "%s", words)
        return f"{as_date(time.time())}: {words}"
