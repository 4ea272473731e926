"""What a snapshot needs to give any text its topic."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..results import Campaign
from .level import Level
from .tokens import tokenise
from .vectors import Vectors
from .weighting import TermTable, weighted

_AT_ONCE = 10_000


@dataclass(frozen=True, eq=False)
class TopicIndex:
    leaves: Vectors
    labels: Ints  # each leaf's topic id, or -1
    weights: TermTable
    least_similarity: float
    campaigns: list[Campaign] = field(default_factory=list)  # the heaviest live ones, heaviest first

    def __post_init__(self) -> None:
        if self.labels.shape != (len(self.leaves),):
            raise ValueError("the leaves and their labels differ in shape")

    def assign(self, texts: Sequence[str]) -> tuple[Ints, Floats]:
        """Each text's topic id, or -1, and its similarity to the nearest leaf, from 0 to 1."""
        starts = range(0, max(len(texts), 1), _AT_ONCE)
        counts = (Vectors.counting(tokenise(texts[start : start + _AT_ONCE])) for start in starts)
        parts = [self.assign_vectors(weighted(part, self.weights)) for part in counts]
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    def assign_vectors(self, vectors: Vectors) -> tuple[Ints, Floats]:
        leaves, similarities = self._level.nearest(vectors)
        labels = np.append(self.labels, -1)[leaves]
        return np.where(similarities >= self.least_similarity, labels, -1), similarities

    @cached_property
    def _level(self) -> Level:
        return Level(self.leaves, Vectors.empty())
