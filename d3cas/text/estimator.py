"""The scikit-learn face of the text engine."""

from collections.abc import Iterable
from datetime import timedelta
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import NotFittedError

from ..arrays import Floats, Ints
from ..errors import InputError
from ..parameters import Parameters
from ..snapshot import Snapshot
from ..timestamps import duration_seconds, timestamp_seconds
from .checks import checked_texts
from .engine import TextEngine
from .search import Hit


class TextClusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """The topics of a stream of texts, in bounded memory, with no number of topics to choose.

    Parameters
    ----------
    half_life : Seconds, or a timedelta, after which a text counts half. None never forgets, and "auto" is
        five minutes or longer on a slow stream.
    eps : One minus the least similarity at which a text joins others; 0.88 by default. Lower gives more and
        narrower topics.
    min_weight : The weight of the lightest topic. By default two texts, or 0.01% of all.
    max_micro_clusters : The budget of leaves, which bounds memory.
    searchable : How many of the newest texts `search` covers; fewer if they are long. 0 keeps none.

    Examples
    --------
    >>> texts = ["rover lands on Mars", "Mars rover is stuck", "interest rates rise", "interest rates cut"]
    >>> model = TextClusterer().partial_fit(texts)
    >>> sorted(sorted(topic.terms[:2]) for topic in model.snapshot_.clusters)
    [['interest', 'rates'], ['mars', 'rover']]
    >>> [(hit.number, hit.text) for hit in model.search("stuck rover")]
    [(1, 'Mars rover is stuck'), (0, 'rover lands on Mars')]
    """

    _engine: TextEngine

    def __init__(
        self,
        half_life: float | timedelta | np.timedelta64 | Literal["auto"] | None = None,
        eps: float | None = None,
        min_weight: float | None = None,
        max_micro_clusters: int | None = None,
        searchable: int = 1_000_000,
    ) -> None:
        self.half_life = half_life
        self.eps = eps
        self.min_weight = min_weight
        self.max_micro_clusters = max_micro_clusters
        self.searchable = searchable

    def fit(self, X: Iterable[str], y: object = None, timestamps: Any = None) -> Self:
        """Forget everything, learn the texts in one pass, and put each one's topic id in `labels_`."""
        texts, times = _texts_and_times(X, timestamps)
        engine = TextEngine(self._parameters(), self._searchable())
        self.labels_, self._engine = engine.add_and_label(texts, times), engine
        return self

    def partial_fit(self, X: Iterable[str], y: Any = None, *, timestamps: Any = None) -> Self:
        """Learn more texts. `timestamps` are as for `D3CAS`, and may also come second."""
        texts, times = _texts_and_times(X, y if timestamps is None else timestamps)
        if not self.__sklearn_is_fitted__():
            self._engine = TextEngine(self._parameters(), self._searchable())
        self._fitted_engine().add(texts, times)
        return self

    def predict(self, X: Iterable[str]) -> Ints:
        """Each text's topic id, or -1 if it is like none."""
        return self._assign(X)[0]

    def score_samples(self, X: Iterable[str]) -> Floats:
        """Each text's similarity to its nearest leaf, from 0 to 1. Lower is more anomalous."""
        return self._assign(X)[1]

    def search(self, query: str, limit: int = 10) -> list[Hit]:
        """The recent texts that are most like the query by tf-idf cosine, best first."""
        return self._fitted_engine().search(query, limit)

    def rank(self, query: str, limit: int = 10) -> tuple[Floats, Ints]:
        """Just the scores and the numbers of those hits, which is faster."""
        return self._fitted_engine().rank(query, limit)

    @property
    def snapshot_(self) -> Snapshot:
        """The topics now, with the events since this was last read."""
        return self._fitted_engine().snapshot()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_engine")

    def _assign(self, X: Iterable[str]) -> tuple[Ints, Floats]:
        return self._fitted_engine().snapshot(report=False).assign_texts(checked_texts(X))

    def _fitted_engine(self) -> TextEngine:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TextClusterer is not fitted yet. Call partial_fit or fit first.")
        if (parameters := self._parameters()) != self._engine.parameters:
            self._engine.retune(parameters)
        self._engine.archive.keep(self._searchable())
        return self._engine

    def _searchable(self) -> int:
        if not isinstance(self.searchable, Integral) or self.searchable < 0:
            raise InputError(f"searchable must be a number of texts, 0 or more, not {self.searchable!r}")
        return int(self.searchable)

    def _parameters(self) -> Parameters:
        half_life = duration_seconds(self.half_life)
        return Parameters(self.eps, self.min_weight, half_life, max_micro_clusters=self.max_micro_clusters)


def _texts_and_times(X: Iterable[str], timestamps: Any) -> tuple[list[str], Floats | None]:
    texts = checked_texts(X)
    return texts, None if timestamps is None else timestamp_seconds(timestamps, len(texts))
