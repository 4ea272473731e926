"""The cluster tree: documents in leaves, and leaves in topics, in bounded memory."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints
from ..results import Example
from .documents import Documents
from .level import Level
from .state import Leaves, Recent, TreeState
from .tokens import tokenise
from .vectors import Vectors
from .weighting import Frequencies, TermTable, focus_in, weighted

LEAST_SIMILARITY = 0.12
BLOCK = 2_000  # documents that are inserted between two refinements, at most
RECENT = 4_000
TERMS_A_LEAF = 128
SHOWN_TERMS, EXAMPLES = 10, 3
_TOPIC_SIMILARITY = 5 / 6  # as a share of the leaves'
_YOUNG, _YOUNG_STRICTNESS = 300, 1.8
_LINKED_TERMS = 32
_LEAF_SPARE = 0.9  # of the budget: what a full tree is cut back to


class Tree:
    refines = True  # whether the second phase runs

    def __init__(self, least_similarity: float, budget: int, state: TreeState | None = None) -> None:
        self.least_similarity, self._budget = least_similarity, budget
        if state is None:
            recent = _unplaced(Documents.join([]), Vectors.empty(), np.zeros(0))
            frequencies, focus = Frequencies(TermTable.constant(0)), TermTable.constant(1)
            state = TreeState(Leaves.new(0), recent, frequencies, focus, {}, 0)
        self.leaves, self.recent = state.leaves.copy(), state.recent.copy()
        self.words, self.evicted_weight, self._unnoted = dict(state.words), state.evicted_weight, 0
        self._frequencies, self._focus = state.frequencies, state.focus
        self._unrefined = state.unrefined
        self._evict()  # the budget may have been lowered

    def state(self) -> TreeState:
        self.take_notes()
        tables = (self.leaves.copy(), self.recent.copy(), self._frequencies, self._focus)
        return TreeState(*tables, dict(self.words), self._unrefined, self.evicted_weight)

    @property
    def weights(self) -> TermTable:
        return self._frequencies.weights(self._focus)

    def insert(self, documents: Documents, weight: Floats) -> None:
        """The paper's first phase, for up to a block of documents, and its second when that is due."""
        if self._frequencies.documents < _YOUNG < len(documents):
            for rows in np.split(np.arange(len(documents)), [_YOUNG]):
                self.insert(documents[rows], weight[rows])
            return
        # Until it is known which words all topics share, those alone could join everything for good.
        least = self.least_similarity * (_YOUNG_STRICTNESS if self._frequencies.documents < _YOUNG else 1)
        self._frequencies = self._frequencies.plus(documents.counts)
        self.recent = self.recent[np.arange(len(self.recent))[-(RECENT - len(documents)) :]]
        new = _unplaced(documents, weighted(documents.counts, self.weights), weight)
        self._settle(Level(self.leaves.centroids, new.vectors), new, least)
        self.recent += new
        self._unrefined += len(new)
        if self.refines and self._unrefined >= min(BLOCK, self._frequencies.documents / 4):
            self._refine(least)
        self._evict()
        self._unnoted += len(new)
        if self._unnoted > RECENT - BLOCK:
            self.take_notes()

    def take_notes(self) -> None:
        """Keep examples and words from the recent documents. They must not leave before this is done."""
        if self._unnoted:
            self._note_examples()
            self._note_words()
            self._unnoted = 0

    def link(self, least: float | None = None) -> Vectors:
        """Bring each leaf's topic up to date, and give the topics' centroids."""
        leaves = self.leaves
        order = np.argsort(-leaves.weight, kind="stable")
        items = leaves.centroids.strongest(_LINKED_TERMS)[order].unit()
        weight = leaves.weight[order]
        topic = leaves.topic[order]
        level = Level(Vectors.empty(len(leaves)), items, turns=4)
        level.put(items, weight, topic)
        for _ in range(3):
            level.settle(items, weight, topic, _TOPIC_SIMILARITY * (least or self.least_similarity))
        used, leaves.topic[order] = np.unique(topic, return_inverse=True)
        return level.centroids()[used].strongest(TERMS_A_LEAF)

    def fade(self, factor: float, negligible: float) -> None:
        leaves = self.leaves
        leaves.weight, self.recent.weight = leaves.weight * factor, self.recent.weight * factor
        leaves.centroids = leaves.centroids.with_values(leaves.centroids.values * factor)
        self.evicted_weight *= factor
        if leaves.weight.min(initial=np.inf) <= negligible:
            self._keep(np.flatnonzero(leaves.weight > negligible))

    def _refine(self, least: float) -> None:
        """Weigh the recent documents' terms by what is known now, and move those that fit elsewhere."""
        topics, recent = self.link(least), self.recent
        weight = np.bincount(self.leaves.topic, self.leaves.weight).astype(np.float64)
        self._focus, self._unrefined = focus_in(topics[weight > 2], weight[weight > 2]), 0
        vectors = weighted(recent.documents.counts, self.weights)
        level = Level(self.leaves.centroids, vectors, turns=2)
        level.put(recent.vectors, -recent.weight, recent.leaf)
        level.put(vectors, recent.weight, recent.leaf)
        recent.vectors = vectors
        self._settle(level, recent, self.least_similarity)

    def _settle(self, level: Level, documents: Recent, least: float) -> None:
        before = documents.leaf.copy()
        documents.similarity = level.settle(documents.vectors, documents.weight, documents.leaf, least)
        leaves = self.leaves = self.leaves + Leaves.new(len(level) - len(self.leaves))
        leaves.centroids = level.centroids().strongest(TERMS_A_LEAF)
        moved = documents.leaf != before
        left, homes, times = moved & (before >= 0), documents.leaf[moved], documents.documents.times[moved]
        np.subtract.at(leaves.weight, before[left], documents.weight[left])
        np.add.at(leaves.weight, homes, documents.weight[moved])
        np.minimum.at(leaves.first_seen, homes, times)
        np.maximum.at(leaves.last_seen, homes, times)
        if left.any():
            self._keep(
                np.flatnonzero((leaves.weight > 1e-6 * documents.weight.max()) & (leaves.centroids.sizes > 0))
            )

    def _evict(self) -> None:
        """The lightest go first, and of those the oldest. A leaf with a recent document counts as heavier."""
        leaves = self.leaves
        if len(leaves) <= self._budget:
            return
        newest = self.recent.leaf[-self._budget // 4 :]
        worth = np.where(np.isin(np.arange(len(leaves)), newest), np.inf, leaves.weight)
        order, gone = np.argsort(worth, kind="stable"), len(leaves) - int(_LEAF_SPARE * self._budget)
        self.evicted_weight += float(leaves.weight[order[:gone]].sum())
        self._keep(np.sort(order[gone:]))

    def _keep(self, rows: Ints) -> None:
        now_in = np.full(len(self.leaves) + 1, -1)  # the last serves those with no leaf
        now_in[rows] = np.arange(len(rows))
        self.leaves, self.recent.leaf = self.leaves[rows], now_in[self.recent.leaf]
        if self.recent.leaf.min(initial=0) < 0:
            self.recent = self.recent[np.flatnonzero(self.recent.leaf >= 0)]
        linked = self.leaves.topic >= 0
        self.leaves.topic[linked] = np.unique(self.leaves.topic[linked], return_inverse=True)[1]

    def _note_examples(self) -> None:
        """Each leaf's most typical recent documents. One that has none keeps those that it had."""
        recent = self.recent
        order = np.lexsort((-recent.similarity, recent.leaf))
        homes = recent.leaf[order]
        rank = np.arange(len(order)) - np.searchsorted(homes, homes)
        chosen = (rank < EXAMPLES) & (homes >= 0)
        found: dict[int, list[Example]] = {}
        for leaf, row in zip(homes[chosen].tolist(), order[chosen].tolist(), strict=True):
            found.setdefault(leaf, []).append(recent.documents.example(row))
        self.leaves.examples = [found.get(leaf, old) for leaf, old in enumerate(self.leaves.examples)]

    def _note_words(self) -> None:
        """Terms are hashes, so the words behind the strongest are looked up while a text still has them."""
        wanted = np.unique(self.leaves.centroids.strongest(SHOWN_TERMS).ids).tolist()
        self.words = {term: self.words[term] for term in wanted if term in self.words}
        unknown = np.array([term for term in wanted if term not in self.words], np.uint32)
        vectors, excerpts = self.recent.vectors, self.recent.documents.excerpts
        rows = np.unique(vectors.row_of[np.isin(vectors.ids, unknown)])
        tokens = tokenise([excerpts[row] for row in rows])
        terms, places = np.unique(tokens.ids, return_index=True)
        new = np.isin(terms, unknown)
        self.words |= dict(zip(terms[new].tolist(), map(tokens.word, places[new].tolist()), strict=True))


def _unplaced(documents: Documents, vectors: Vectors, weight: Floats) -> Recent:
    unsigned = replace(documents, signatures=documents.signatures[:, :0])
    return Recent(unsigned, vectors, weight, np.full(len(weight), -1), np.zeros(len(weight)))
