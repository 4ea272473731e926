"""Bursts and anomalies on their way into the events. Each is told once, also after a replay."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from d3cas.results import Event
from d3cas.snapshot import Snapshot

KEPT_EVENTS = 1000  # of bursts, of anomalies, and of the clusters' own changes


def with_alerts(snapshot: Snapshot, alerts: Sequence[Event], told: Sequence[Event]) -> Snapshot:
    """The snapshot, with those of the alerts that are new numbered after its own events."""
    if not alerts:
        return snapshot
    known = set(map(_identity, told))
    new = [one for one in alerts if _identity(one) not in known]
    numbered = [
        replace(one, sequence=sequence, version=snapshot.version)
        for sequence, one in enumerate(new, snapshot.next_event)
    ]
    return snapshot.relabelled(events=snapshot.events + numbered, next_event=snapshot.next_event + len(new))


def may_be_forgotten(alert: Event, told: Sequence[Event], kept: int) -> bool:
    """Whether it could have been told, and since have left the list."""
    family = _families(told).get(alert.kind, [])
    return len(family) >= kept and alert.time < min(event.time for event in family)


def newest(events: Sequence[Event], count: int = KEPT_EVENTS) -> list[Event]:
    """So that many of one family cannot crowd out the others."""
    kept = [event for family in _families(events).values() for event in family[-count:]]
    return sorted(kept, key=lambda event: event.sequence)


def _families(events: Sequence[Event]) -> dict[str, list[Event]]:
    families: dict[str, list[Event]] = {}
    for event in events:
        families.setdefault(event.kind if event.burst or event.anomaly else "clusters", []).append(event)
    return families


def _identity(event: Event) -> Hashable:
    if event.burst:
        return event.kind, event.burst.key, *event.ids, event.burst.start
    return event.kind, event.time, event.anomaly and (event.anomaly.id, event.anomaly.score)
