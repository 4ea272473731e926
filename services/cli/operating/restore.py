"""`d3cas restore`: an old checkpoint, and the input from there to where the workers stand.

It reads the input itself, so the workers go on undisturbed and publish no rejection or assignment twice.
Nothing is written until the replay has ended.
"""

import time
from contextlib import closing

from confluent_kafka import Consumer, TopicPartition
from msgspec.structs import replace

from d3cas.errors import D3CASError, InputError, StateError

from ...common import kafka, wire
from ...common.input_ends import InputEnds
from ...common.state.store import Changes, Parts
from ...common.times import parse_time
from ...common.topic_reading import watermarks
from ...offline_master import Master
from ...offline_master.checkpoints import Head
from ...offline_master.ledger import Ledger, bundle_key
from ...offline_master.rebuild import as_date
from ...offline_master.reports import Bookmark
from ...offline_master.transactions import KafkaUnavailableError, reaching
from .changes import Ask
from .replay import Replay, Span
from .settings import RestoreSettings
from .targets import Deployment, open_target

Offsets = dict[wire.Partition, int]


def restore_model(settings: RestoreSettings, to: str, skip_until: str | None, ask: Ask) -> str:
    try:
        moment = parse_time(to, settings.date_order)
        span = None if skip_until is None else (moment, parse_time(skip_until, settings.date_order))
    except InputError as error:
        raise InputError(f"{error}; write it like 2026-03-01T14:00Z") from None
    if span and span[1] <= moment:
        raise InputError("--skip-until must be later than --to")
    if (latest := span[1] if span else moment) > time.time():
        raise InputError(f"{as_date(latest)} is in the future; a time with no zone is taken as UTC")
    with open_target(settings) as target:
        if not isinstance(target, Deployment):
            raise InputError("a state folder keeps no input to replay: `d3cas import` an export instead")
        return _restore(settings, target, moment, span, ask)


def _restore(
    settings: RestoreSettings, target: Deployment, moment: float, span: Span | None, ask: Ask
) -> str:
    current = target.lock()
    head, published = target.checkpoints.head, current.status()
    if published.meaning is None:
        raise StateError(f"{target.name} holds no model, so there is nothing to restore")
    base = _base(head, moment)
    older = (
        target.checkpoints.older_state(base) if base else {"ledger": wire.encode(Ledger(published.meaning))}
    )
    ledger = wire.decode(older["ledger"], Ledger)
    if differences := ledger.meaning.differences(wire.Meaning.of(settings)):
        raise StateError(f"the model was built with {differences}: give this command the same settings")
    present, start = target.present(), Bookmark.among(ledger.bookmarks)
    ends = {entry.partition: entry.offset for entry in present.progress}
    left_out = (*head.left_out, span) if span else head.left_out
    config = {"enable.partition.eof": True, "auto.offset.reset": "error"}
    with (
        reaching(settings),
        closing(kafka.make_consumer(settings, settings.worker_group, config)) as consumer,
    ):
        starts = _starts(settings, consumer, start, ends)
        if span:
            _check_read_past(settings, consumer, ends, span[1])
        then = as_date(head.history[base].at) if base else "the start of its input"
        ask(
            f"This takes {target.name} back to {then} and "
            f"replays {sum(ends[key] - offset for key, offset in starts.items())} offsets"
            + "".join(f", leaving out {as_date(since)} to {as_date(until)}" for since, until in left_out)
            + "."
        )
        # The present snapshots name the clusters, so those that are still there keep their ids.
        master = Master(settings, target.store, _without_inbox(current) | older)
        replay = Replay(settings, consumer, master, start.progress, left_out)
        replay.run(starts, ends)
    if not settings.time and published.clock is not None:
        master.advance(published.clock)
    master.ledger.bookmarks = replace(present, progress=tuple(replay.clock.progress.values())).saved()
    note = f"restored to {as_date(moment)}, leaving out {replay.messages_left_out} messages"
    master.recovery, master.groups.owing = f"{as_date(time.time())}: {note}", set(master.groups.roster.slots)
    turns = master.cluster()
    # Later checkpoints hold what was left out.
    history = {slot: stored for slot, stored in head.history.items() if stored.at <= moment}
    target.commit(master.changes(save=True), turns, replace(head, history=history, left_out=left_out))
    ledger = master.ledger
    return (
        f"{note[0].upper()}{note[1:]}: {ledger.points_seen} points and {ledger.rejected} rejected, "
        f"where there were {published.points_seen} and {published.points_rejected}. Start the master."
    )


def _without_inbox(current: Parts) -> Changes:
    ledger = current.decode("ledger", Ledger)
    return current.held | dict.fromkeys(map(bundle_key, ledger.bundles if ledger else ()))


def _base(head: Head, moment: float) -> str | None:
    """The slot of the last checkpoint before a time; None stands for the start of the input."""
    kept = sorted((stored.at, slot) for slot, stored in head.history.items())
    if earlier := [slot for at, slot in kept if at <= moment]:
        return earlier[-1]
    if head.from_start:
        return None
    oldest = f"; the oldest checkpoint is of {as_date(kept[0][0])}" if kept else ""
    raise D3CASError(f"cannot go back to {as_date(moment)}, before the last reset or import{oldest}")


def _starts(settings: RestoreSettings, consumer: Consumer, start: Bookmark, ends: Offsets) -> Offsets:
    """Where to begin in each partition that has anything to replay."""
    known = {entry.partition: entry.offset for entry in start.progress}
    if settings.start == "latest" and ends.keys() - known.keys():
        raise D3CASError("no checkpoint before that time tells where --start latest began: give a later --to")
    starts = {key: known.get(key, 0) for key, end in ends.items() if known.get(key, 0) < end}
    for partition, offset in starts.items():
        if (low := watermarks(consumer, *partition)[0]) > offset:
            raise D3CASError(
                f"Kafka's retention no longer allows it: the replay needs partition {partition.number} of "
                f"{partition.topic} from offset {offset}, and it now begins at {low}. Nothing was changed. "
                "Give a later --to, import an export, or reset"
            )
    return starts


def _check_read_past(settings: RestoreSettings, consumer: Consumer, read: Offsets, until: float) -> None:
    """What the workers have yet to read of the span would reach the model after all."""
    if (ends := InputEnds(settings).fetch()) is None:
        raise KafkaUnavailableError(f"Kafka at {settings.kafka} does not tell where the input ends")
    asked = [TopicPartition(*partition, int(until * 1000)) for partition in ends]
    for first in kafka.checked(consumer.offsets_for_times(asked, 5 * kafka.REQUEST_SECONDS)):
        partition = wire.Partition(first.topic, first.partition)
        if read.get(partition, 0) < (first.offset if first.offset >= 0 else ends[partition]):
            raise D3CASError(
                f"the workers have not read {first.topic} up to {as_date(until)}: run them and a master "
                "until they have, then try again. Nothing was changed"
            )
