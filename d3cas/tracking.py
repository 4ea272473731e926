"""Ids that follow clusters from one pass to the next, by the weight that they share."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from .arrays import Floats, Ints
from .order import distinct
from .results import Cluster, Event
from .snapshot import Snapshot

MOST = 0.5  # a cluster that is mostly made of another split from it; one that mostly went into another merged
Change = tuple[Literal["birth", "death", "merge", "split"], list[int], float]


class Lineage(NamedTuple):
    labels: Ints  # each row's cluster id, or -1
    events: list[Event]
    next_id: int
    next_event: int


class _Overlap(NamedTuple):
    old: int  # an id
    new: int  # a label
    of_old: float  # the shared weight, as a share of each one's
    of_new: float


def track(previous: Snapshot | None, weight: Floats, before: Ints, labels: Ints, now: float) -> Lineage:
    """Name the clusters in `labels`. `before` has the id that `previous` gives to each row."""
    if previous is None:
        return Lineage(labels, [], 0, 0)
    new_weight = np.bincount(labels + 1, weight)[1:].tolist()
    if not (new_weight or previous.clusters):
        return Lineage(labels, [], previous.next_id, previous.next_event)
    overlaps = _overlaps(weight, before, labels, new_weight)
    ids: dict[int, int] = {}
    taken = set()
    for overlap in overlaps:
        if (
            overlap.new not in ids
            and overlap.old not in taken
            and max(overlap.of_old, overlap.of_new) > MOST / 2
        ):
            ids[overlap.new] = overlap.old
            taken.add(overlap.old)
    newcomers = sorted(set(range(len(new_weight))) - set(ids), key=lambda label: (-new_weight[label], label))
    ids |= {label: previous.next_id + number for number, label in enumerate(newcomers)}
    changes = _changes(previous, overlaps, ids, newcomers, new_weight)
    events = [
        Event(previous.next_event + number, previous.version + 1, kind, involved, now, total)
        for number, (kind, involved, total) in enumerate(changes)
    ]
    id_of = np.array([*(ids[label] for label in range(len(ids))), -1])  # the last serves label -1
    return Lineage(
        id_of[labels], events, previous.next_id + len(newcomers), previous.next_event + len(events)
    )


def with_names(clusters: list[Cluster], previous: list[Cluster], events: list[Event]) -> list[Cluster]:
    """Each keeps its name. One that has none takes that of the heaviest that merged into it."""
    heirs = {id_: event.ids[0] for event in events if event.kind == "merge" for id_ in event.ids[1:]}
    named = [cluster for cluster in reversed(previous) if cluster.name is not None]
    names = {heirs[one.id]: one.name for one in named if one.id in heirs}
    names |= {one.id: one.name for one in named}
    return [replace(one, name=names[one.id]) if one.id in names else one for one in clusters]


def _overlaps(weight: Floats, before: Ints, labels: Ints, new_weight: list[float]) -> list[_Overlap]:
    """Heaviest first."""
    olds, width = distinct(before), len(new_weight) + 1
    old_of = olds.searchsorted(before)
    pair_of = old_of * width + labels + 1
    pairs, ids, old_weight = distinct(pair_of), olds.tolist(), np.bincount(old_of, weight).tolist()
    weights = np.bincount(pairs.searchsorted(pair_of), weight).tolist()
    found = sorted(
        (-shared, pair % width - 1, pair // width)
        for pair, shared in zip(pairs.tolist(), weights, strict=True)
    )
    return [
        _Overlap(ids[old], new, -minus_shared / old_weight[old], -minus_shared / new_weight[new])
        for minus_shared, new, old in found
        if new >= 0 and ids[old] >= 0
    ]


def _changes(
    previous: Snapshot,
    overlaps: list[_Overlap],
    ids: dict[int, int],
    newcomers: list[int],
    weights: list[float],
) -> Iterator[Change]:
    weight_of = {id_: weights[label] for label, id_ in ids.items()}
    parent = {each.new: each.old for each in overlaps if each.of_new > MOST}
    heir = {each.old: ids[each.new] for each in overlaps if each.of_old > MOST}
    offshoots, absorbed = defaultdict(list), defaultdict(list)
    for label in newcomers:
        if label in parent:
            offshoots[parent[label]].append(ids[label])
        else:
            yield "birth", [ids[label]], weights[label]
    for source, others in offshoots.items():
        yield "split", [source, *others], sum(weight_of.get(id_, 0.0) for id_ in (source, *others))
    for old in previous.clusters:
        if old.id not in weight_of and old.id in heir:
            absorbed[heir[old.id]].append(old.id)
        elif old.id not in weight_of:
            yield "death", [old.id], old.weight
    for survivor, others in absorbed.items():
        yield "merge", [survivor, *others], weight_of[survivor]
