"""Records that do not belong, as events."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import TypeGuard

import numpy as np

from d3cas.anomalies.fields import odd_fields
from d3cas.anomalies.floods import flood_start
from d3cas.arrays import Floats, Ints
from d3cas.metrics import METRICS
from d3cas.results import Anomaly, Event
from d3cas.snapshot import Snapshot

from ..decoding import Batch
from ..decoding.message_keys import KeyOf, no_key
from ..decoding.named import as_document_id, as_json
from ..settings import EngineSettings
from ..summarising.grouping import each_group
from ..wire import Meaning
from .labels import assign
from .snapshots import SnapshotOf

MAX_EVENTS = 50  # in one flush, and in one snapshot
MAX_ALIKE = 3
WARM_UP = 200  # scores, before which nothing is known to be rare


class Lookout:
    """Finds the records whose scores are among the oddest `alert_rate`, and floods. It keeps no state."""

    def __init__(self, settings: EngineSettings) -> None:
        self._rate, self._layout = settings.alert_rate, settings.layout()
        self._names = Meaning.of(settings).axes

    def find_in_groups(
        self, snapshot_of: SnapshotOf, batch: Batch, times: Floats, key_of: KeyOf = no_key
    ) -> list[Event]:
        """Each record is judged by its own group's snapshot."""
        events = []
        for group, rows in each_group(batch) if self._rate else ():
            if _knows_what_is_rare(snapshot := snapshot_of(group)):  # asked first, to spare taking its rows
                found = self.find(snapshot, batch.at(rows), times[rows], key_of)
                events += [replace(event, group=group or None) for event in found]
        return thin_anomalies(events)

    def find(
        self, snapshot: Snapshot | None, batch: Batch, times: Floats, key_of: KeyOf = no_key
    ) -> list[Event]:
        """The snapshot must not have learnt the batch."""
        if not (self._rate and len(times) and _knows_what_is_rare(snapshot)):
            return []
        if batch.texts is None:
            labels, scores, nearest = snapshot.judge(METRICS[self._layout.metric].positions(batch.points))
            flood = flood_start(snapshot, nearest, times)
        else:
            (labels, scores), flood = assign(snapshot, batch), None
        rows = np.flatnonzero(scores <= snapshot.recent.threshold(self._rate))
        # A flood was told of as it began, and its cluster's birth is an event too.
        if len(rows := rows[~snapshot.is_young(labels[rows])]):
            rows = _varied(rows, labels[rows], scores[rows])
        if flood is not None:
            rows = np.union1d(rows, [flood])
        if not len(rows):
            return []
        if batch.texts is None:
            fields = odd_fields(snapshot, batch.points[rows], self._names)
        else:
            fields = [[] for _ in rows]
        events = []
        for row, named, traits in zip(rows.tolist(), batch.named(rows), fields, strict=True):
            id_ = named.get(self._layout.id or "") or as_json(key_of(int(batch.source[row])))
            percentile = float(snapshot.percentiles(scores[row : row + 1])[0])
            anomaly = Anomaly(as_document_id(id_), percentile, float(scores[row]), traits)
            ids = [int(labels[row])] if labels[row] >= 0 else []
            weight = 1.0 if batch.weights is None else float(batch.weights[row])
            events.append(Event(0, 0, "anomaly", ids, float(times[row]), weight, anomaly=anomaly))
        return thin_anomalies(events)


def _knows_what_is_rare(snapshot: Snapshot | None) -> TypeGuard[Snapshot]:
    return snapshot is not None and snapshot.recent.total >= WARM_UP and len(snapshot.micro_clusters) > 0


def thin_anomalies(alerts: Iterable[Event]) -> list[Event]:
    """The alerts in their order, with at most `MAX_EVENTS` anomalies among them.

    Groups take turns. Within one, the first of each kind has precedence, and then the worst.
    """
    alerts, seen = list(alerts), Counter[Hashable]()
    ranked = []
    for place, event in enumerate(alerts):
        if event.anomaly is not None:
            seen[kind := (event.group, _kind(event.anomaly))] += 1
            if seen[kind] <= MAX_ALIKE:
                ranked.append((seen[kind], event.anomaly.score, place))
    turns, dealt = Counter[str | None](), []
    for _, score, place in sorted(ranked):
        turns[group := alerts[place].group] += 1
        dealt.append((turns[group], score, place))
    kept = {place for *_, place in sorted(dealt)[:MAX_EVENTS]}
    return [event for place, event in enumerate(alerts) if event.anomaly is None or place in kept]


def _kind(anomaly: Anomaly) -> Hashable:
    """The records of a flood are odd in the same fields, by about as much. Texts go by their score."""
    sizes = [(trait.field, round(2 * float(np.arcsinh(trait.deviations)))) for trait in anomaly.fields]
    return frozenset(sizes) or round(anomaly.score, 2)


def _varied(rows: Ints, labels: Ints, scores: Floats) -> Ints:
    """Few enough rows to describe, in order. Rows that score alike take turns, so a flood hides no other."""
    band = np.round(16 * np.arcsinh(scores))
    order = np.lexsort((band, labels))
    is_first = np.concatenate([[True], (np.diff(band[order]) != 0) | (np.diff(labels[order]) != 0)])
    turn = np.arange(len(order)) - np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
    return np.sort(rows[order[np.lexsort((scores[order], turn))[: 2 * MAX_EVENTS]]])
