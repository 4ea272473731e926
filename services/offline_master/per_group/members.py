"""The pool of sampled records. Each snapshot labels it afresh, so members follow their clusters."""

from dataclasses import replace

import numpy as np

from d3cas.arrays import Floats, Ints, Mask
from d3cas.fading import FORGOTTEN_AFTER
from d3cas.snapshot import Snapshot

from ...common.judging.labels import assign
from ...common.state.members import Listing, Members
from ...common.summarising.spread import thinned
from ...common.wire.records import Records

LISTED = 50  # of each cluster's recent records, and of its typical ones
MAX_LISTED, MAX_LISTED_BYTES = 10_000, 6_000_000
MAX_NOISE, MAX_NOISE_BYTES = 2000, 2_000_000
MAX_UNLABELLED, MAX_UNLABELLED_BYTES = 10_000, 8_000_000
MAX_SHOWN_DIMENSIONS = 256


class MemberPool:
    def __init__(self, metric: str, labelled: Records, unlabelled: Records, most: int = MAX_LISTED) -> None:
        """It keeps at most `most` members, and as much noise."""
        self._metric, self._most = metric, most
        self.labelled = labelled
        self._hold(unlabelled)

    @property
    def unlabelled(self) -> Records:
        return Records.join(self._arrived)

    def add(self, records: Records) -> None:
        self._arrived.append(records)
        self._count += len(records)
        self._bytes += int(records.sizes.sum())
        if self._count > MAX_UNLABELLED or self._bytes > MAX_UNLABELLED_BYTES:
            self._hold(thinned(self.unlabelled, MAX_UNLABELLED // 4, MAX_UNLABELLED_BYTES // 4, self._metric))

    def _hold(self, unlabelled: Records) -> None:
        self._arrived, self._count, self._bytes = [unlabelled], len(unlabelled), int(unlabelled.sizes.sum())

    def label(self, snapshot: Snapshot) -> Members:
        """List each cluster's members, and keep only those and the newest noise, which may yet join one."""
        records = Records.join([self.labelled, *self._arrived])
        labels, scores = assign(snapshot, records) if len(records) else (np.empty(0, int), np.empty(0))
        early, faded = _early_and_faded(records.times, snapshot)
        labels[early] = -1
        recency, typicality = _ranks(labels, records.times), _ranks(labels, scores)
        rank, sizes = np.minimum(recency, typicality), records.sizes
        # Every cluster's first choice comes before any one's second, so none is crowded out.
        wanted = np.flatnonzero((labels >= 0) & (rank < LISTED))
        listed = _that_fit(wanted[np.argsort(rank[wanted])][: self._most], sizes, MAX_LISTED_BYTES)
        newest = np.flatnonzero((labels < 0) & ~faded)[::-1]
        noise = _that_fit(newest[: min(self._most, MAX_NOISE)], sizes, MAX_NOISE_BYTES)
        self.labelled = records[np.union1d(listed, noise)]
        self._hold(Records.empty(records.points.shape[1]))
        shown = records[listed]
        if shown.points.shape[1] > MAX_SHOWN_DIMENSIONS:
            shown = replace(shown, points=shown.points[:, :0])
        listings = _listings(snapshot, labels[listed], recency[listed], typicality[listed])
        return Members(snapshot.version, shown, scores[listed], listings)


def _early_and_faded(times: Floats, snapshot: Snapshot) -> tuple[Mask, Mask]:
    """A record far ahead of the clock waits for it, or it would be the most recent for good."""
    half_life, now = snapshot.parameters.half_life, snapshot.as_of
    if half_life is None or now is None:
        return np.zeros(len(times), bool), np.zeros(len(times), bool)
    return times > now + half_life, times < now - FORGOTTEN_AFTER * half_life


def _ranks(labels: Ints, values: Floats) -> Ints:
    """Each row's place in its cluster: 0 for the highest value, and among equals for the last to arrive."""
    order = np.lexsort((values, labels))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.searchsorted(labels[order], labels[order], side="right") - np.arange(len(order)) - 1
    return ranks


def _that_fit(rows: Ints, sizes: Ints, max_bytes: int) -> Ints:
    return rows[np.cumsum(sizes[rows]) <= max_bytes]


def _listings(snapshot: Snapshot, labels: Ints, recency: Ints, typicality: Ints) -> dict[int, Listing]:
    listings = {cluster.id: Listing([], []) for cluster in snapshot.clusters}
    ids = labels.tolist()
    for row in _in_order(recency):
        listings[ids[row]].recent.append(row)
    for row in _in_order(typicality):
        listings[ids[row]].typical.append(row)
    return listings


def _in_order(ranks: Ints) -> list[int]:
    rows: list[int] = np.argsort(ranks)[: np.count_nonzero(ranks < LISTED)].tolist()
    return rows
