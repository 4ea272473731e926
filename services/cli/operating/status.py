"""`d3cas status`: all that can be learnt, even while Kafka or Redis is down."""

import heapq
import time
from collections.abc import Iterator
from contextlib import contextmanager

from d3cas.errors import D3CASError

from ...common.input_ends import InputEnds
from ...common.state.status import Status
from ...common.state.store import Parts
from ...offline_master.clock import PartitionClock
from ...offline_master.ledger import Ledger
from ...offline_master.per_group.group import GroupState
from ...offline_master.rebuild import as_date
from .settings import TargetSettings
from .targets import Deployment, open_target

Facts = dict[str, object]

_CHECKED_GROUPS = 10


def examine(settings: TargetSettings) -> tuple[Facts, list[str]]:
    """The facts, and the problems."""
    problems: list[str] = []

    @contextmanager
    def noting() -> Iterator[None]:
        try:
            yield
        except D3CASError as error:
            problems.append(str(error))

    with open_target(settings) as target:
        facts: Facts = {"model": target.name}
        stored = None
        if isinstance(target, Deployment):
            with noting():
                target.checkpoints.load()  # before Redis, which a running master writes second
        with noting():
            facts["master"] = "running" if target.in_use() else "stopped"
            if facts["master"] == "stopped":
                problems.append("no master is running, so the snapshot is stale")
            parts = target.store.fetch(("status", "groups", "ledger", "events"))
            stored = parts.status()
            facts |= _of_store(parts)
            parts.decode("ledger", Ledger), parts.events()  # for their checksums, and those of the largest
            for entry in heapq.nlargest(_CHECKED_GROUPS, parts.groups(), lambda entry: entry.size):
                own = target.store.of(entry.name)
                own.decode("state", GroupState), own.snapshot(), own.members()
        if isinstance(target, Deployment) and target.checkpoints.head.checkpoint:
            facts |= _of_kafka(target)
            if stored and stored.serial + 1 < target.checkpoints.head.status.serial:
                problems.append("Redis has lost data: a master will rebuild it from the checkpoint")
    return facts, problems


def _of_store(parts: Parts) -> Facts:
    status: Status = parts.status()
    entries = parts.groups()
    return {
        "version": status.version,
        "age": status.committed_at and round(max(0.0, time.time() - status.committed_at), 1),
        "groups": len(entries) if status.meaning and status.meaning.group_by else None,
        "clusters": sum(entry.clusters for entry in entries),
        "points_seen": status.points_seen,
        "points_rejected": status.points_rejected,
        "skipped_offsets": status.skipped.offsets,
        "skipped_summaries": status.skipped.summaries,
        "recovery": status.recovery,
    }


def _of_kafka(target: Deployment) -> Facts:
    head, ends = target.checkpoints.head, InputEnds(target.settings).fetch()
    oldest = min((stored.at for stored in head.history.values()), default=None)
    return {
        "lag": ends and PartitionClock(head.bookmark.progress).lag(ends),
        "checkpoint": head.checkpoint and as_date(head.checkpoint.at),
        "oldest_checkpoint": oldest and as_date(oldest),
    }
