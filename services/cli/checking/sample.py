"""The newest messages of the input, and what a worker would make of them."""

import time
from bisect import bisect_left
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime

from confluent_kafka import KafkaError, Message, TopicPartition

from ...common import kafka, wire
from ...common.decoding import Batch
from ...common.decoding.messages import MessageReader
from ...common.topic_reading import partition_of
from ..onlooker import make_onlooker, read_from, topic_fault
from .findings import Findings
from .settings import CheckSettings

_PATIENCE_SECONDS = 15
_MAX_BYTES = 64 << 20
_SHOWN = 5
_TELLING_SAMPLE = 100
_LAST_DATE = 253_402_300_799  # the year 9999


def take_sample(
    settings: CheckSettings, held: dict[wire.Partition, range], findings: Findings
) -> list[Message]:
    """An empty partition is read too, as that is the test of the right to read it."""
    share = _share(list(map(len, held.values())), settings.sample)
    unread, messages, size = set(held), [], 0
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with closing(make_onlooker(settings)) as consumer:
        # One offset more, since a transaction ends in a marker that is no message.
        read_from(
            consumer, [TopicPartition(*one, max(at.start, at.stop - share - 1)) for one, at in held.items()]
        )
        while unread and size < _MAX_BYTES and time.monotonic() < deadline:
            if (message := consumer.poll(kafka.POLL_SECONDS)) is None:
                continue
            partition, error = partition_of(message), message.error()
            if partition not in unread:
                continue
            if error is None and (message.offset() or 0) < held[partition].stop:
                messages.append(message)
                size += len(message.value() or b"")
            elif error is None or error.code() in (KafkaError._PARTITION_EOF, KafkaError._AUTO_OFFSET_RESET):
                unread.remove(partition)
            elif error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                findings.problem(f"missing: {topic_fault(partition.topic, error)}")
                unread = {other for other in unread if other.topic != partition.topic}
    if unread and size < _MAX_BYTES:
        findings.problem(f"{len(unread)} partitions could not be read within {_PATIENCE_SECONDS} s")
    return messages[-settings.sample :]


def _share(sizes: list[int], wanted: int) -> int:
    """The most to take from one partition. What the short ones lack comes from the others."""
    return bisect_left(range(wanted), wanted, key=lambda share: sum(min(size, share) for size in sizes))


def show_decoded(settings: CheckSettings, messages: list[Message], findings: Findings) -> bool:
    """Says whether any point would be read."""
    accepted = passed_over = 0
    examples: list[str] = []
    reasons: Counter[str] = Counter()
    groups: Counter[str] = Counter()
    first: dict[str, Message] = {}
    for portion, batch in MessageReader(settings.layout(), settings).read(messages):
        accepted, passed_over = accepted + len(batch.points), passed_over + batch.passed_over
        examples += [_example(batch, row) for row in range(min(len(batch.points), _SHOWN - len(examples)))]
        groups.update(() if batch.groups is None else batch.groups.tolist())
        for rejection in batch.rejected:
            reasons[rejection.reason] += rejection.points
            first.setdefault(rejection.reason, portion[rejection.index])
    say = findings.ok if accepted else findings.problem if reasons else findings.note
    noun = "texts" if settings.text else "points" if settings.clusters else "keys"
    say(f"of {len(messages):,} sampled messages, {accepted:,} {noun} would be read")
    for example in examples:
        findings.detail(example)
    if groups:
        _show_groups(groups, findings)
    if passed_over:
        findings.note(f"{passed_over:,} would be passed over, as tombstones or by --where")
    if reasons:
        findings.note(f"{reasons.total():,} would be rejected")
    for reason, count in reasons.most_common(_SHOWN):
        topic, number = partition_of(first[reason])
        findings.detail(
            f"{count:,}, such as offset {first[reason].offset()} of {topic} [{number}]: {reason[:300]}"
        )
    return accepted > 0


def _show_groups(groups: Counter[str], findings: Findings) -> None:
    largest = ", ".join(f"{name[:80]!r} ({count:,})" for name, count in groups.most_common(_SHOWN))
    findings.note(f"groups in the sample: {len(groups):,}; the largest: {largest}")
    if len(groups) == groups.total() >= _TELLING_SAMPLE:
        findings.note("no group has two records: --group-by may name an id, which would fill --max-groups")


def _example(batch: Batch, row: int) -> str:
    point = batch.points[row]
    numbers = ", ".join(f"{value:.8g}" for value in point[:8]) + ", ..." * (len(point) > 8)
    content = f"[{numbers}]" if batch.texts is None else repr(batch.texts[row][:80])
    if batch.keys is not None:
        key = "no key" if batch.keys[row] is None else f"the key {batch.keys[row][:80]!r}"
        content = key if content == "[]" else f"{content} with {key}"
    if batch.groups is not None:
        content += f" in the group {batch.groups[row][:80]!r}"
    return content + ("" if batch.times is None else f" at {_date(batch.times[row])}")


def _date(seconds: float) -> str:
    if not 0 <= seconds <= _LAST_DATE:
        return f"{seconds:g} s"
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
