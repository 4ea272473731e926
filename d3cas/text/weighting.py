"""How much each term counts: less if many documents have it, and less if many topics do."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats, Hashes, Singles
from .vectors import Vectors

TERMS_A_DOCUMENT = 48
MAX_VOCABULARY = 100_000  # a term that is not among them counts as new
_MEMORY = 200_000  # documents; past that, older ones count less and less
_RARE = 0.03  # terms in a smaller share of the documents count about alike, so a large topic keeps its words
_LONE = 0.5  # a term of only one document can join it to nothing
_PRIOR = 10  # documents, so that a few say little about what is common
_FAINT = 0.1  # of a document's strongest term: the commonest words add little but time
_SPREAD_POWER = 0.4
_TELLING, _LEAST_FOCUS = 0.3, 0.3  # in nats: a term whose topics differ less than this from all counts less


@dataclass(frozen=True, eq=False)
class TermTable:
    """A number for each of some terms, in order of id, and one for all others."""

    ids: Hashes
    values: Singles
    otherwise: float

    def __post_init__(self) -> None:
        if self.ids.ndim != 1 or self.ids.shape != self.values.shape:
            raise ValueError("the columns of a table of terms differ in shape")

    @classmethod
    def constant(cls, value: float) -> Self:
        return cls(np.zeros(0, np.uint32), np.zeros(0, np.float32), value)

    def at(self, ids: Hashes) -> Floats:
        if len(self.ids) == 0:
            return np.full(len(ids), self.otherwise)
        places = np.minimum(np.searchsorted(self.ids, ids), len(self.ids) - 1)
        return np.where(self.ids[places] == ids, self.values[places].astype(np.float64), self.otherwise)


@dataclass(frozen=True, eq=False)
class Frequencies:
    """In how many of the documents each term was."""

    terms: TermTable
    documents: float = 0.0

    def plus(self, counts: Vectors) -> "Frequencies":
        kept = min(1.0, max(_MEMORY - len(counts), 0) / max(self.documents, 1))
        ids, term = np.unique(np.concatenate([self.terms.ids, counts.ids]), return_inverse=True)
        sums = np.bincount(term, np.concatenate([kept * self.terms.values, np.ones(len(counts.ids))]))
        if len(ids) > MAX_VOCABULARY:
            common = np.sort(np.argpartition(-sums, MAX_VOCABULARY // 2)[: MAX_VOCABULARY // 2])
            ids, sums = ids[common], sums[common]
        return Frequencies(TermTable(ids, sums.astype(np.float32), 0.0), kept * self.documents + len(counts))

    def weights(self, focus: TermTable) -> TermTable:
        """The table leaves out the terms that count about as much as a new one."""

        def rarity(documents: Singles | float) -> Floats:
            share = documents / (self.documents + _PRIOR)
            return np.asarray(np.log((1 + _RARE) / (share + _RARE)) * np.where(documents <= 1, _LONE, 1))

        ids, new = self.terms.ids, float(rarity(1.0))
        weights = rarity(self.terms.values) * focus.at(ids)
        listed = np.abs(weights - new) > 0.02 * new
        return TermTable(ids[listed], weights[listed].astype(np.float32), new)


def focus_in(topics: Vectors, weight: Floats) -> TermTable:
    """How far each term keeps to a few of the topics, from near 0 to 1.

    That falls with the number that share it, and falls further if it is about evenly in all, however few.
    """
    ids, term = np.unique(topics.ids, return_inverse=True)
    share = topics.values / np.bincount(term, topics.values)[term]
    entropy = np.bincount(term, -share * np.log(share))
    divergence = np.bincount(term, share * np.log(weight.sum() / weight)[topics.row_of]) - entropy
    focus = np.exp(-_SPREAD_POWER * entropy) * np.clip(divergence / _TELLING, _LEAST_FOCUS, 1)
    shared = entropy > 0
    return TermTable(ids[shared], focus[shared].astype(np.float32), 1.0)


def weighted(counts: Vectors, weights: TermTable) -> Vectors:
    """Unit vectors of each document's most telling terms."""
    values = (1 + np.log(np.maximum(counts.values, 1))) * weights.at(counts.ids)
    return counts.with_values(values).strongest(TERMS_A_DOCUMENT, _FAINT).unit()
