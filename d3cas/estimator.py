"""The scikit-learn face of the engine."""

from dataclasses import fields
from datetime import timedelta
from operator import attrgetter
from typing import Any, Literal, Self, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from .arrays import Floats, Ints, Points
from .checks import check_dimensions, checked_weights, row_faults
from .engine import Engine
from .errors import InputError
from .micro_clusters import MicroClusters
from .parameters import Metric, Parameters, Scale
from .snapshot import Snapshot
from .timestamps import duration_seconds, timestamp_seconds

_given = attrgetter(*(field.name for field in fields(Parameters)))


class D3CAS(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Density clustering of a stream, in bounded memory, with nothing that must be tuned.

    Parameters
    ----------
    eps : DBSCAN's neighbourhood radius, in the data's own units (metres for geo, one minus the cosine for
        cosine). Without it, each cluster gets its own level of DBSCAN's hierarchy.
    min_weight : With `eps`, the weight that makes a neighbourhood dense. Without, the weight of the
        lightest cluster. By default it follows the weight in the bag.
    half_life : Seconds, or a timedelta, after which a point counts half. None never forgets, and "auto" is
        five minutes or longer on a slow stream.
    metric : "euclidean", "cosine", or "geo" for latitude and longitude in degrees.
    scale : "auto" evens out columns in different units, and "none" leaves them. With `eps` or `radius`,
        columns are never scaled.
    radius : A fixed micro-cluster radius. By default it follows the budget.
    max_micro_clusters : The budget, which bounds memory and the time of a clustering pass.

    Examples
    --------
    >>> import numpy as np
    >>> points = np.random.default_rng(0).normal(size=(2000, 2))
    >>> points[1000:] += 20
    >>> model = D3CAS().partial_fit(points)
    >>> len(model.snapshot_.clusters)
    2
    >>> model.predict([[500, 500]])
    array([-1])
    """

    _engine: Engine
    _in_force: tuple[Any, ...]  # the parameters that the engine runs on

    def __init__(
        self,
        eps: float | None = None,
        min_weight: float | None = None,
        half_life: float | timedelta | np.timedelta64 | Literal["auto"] | None = None,
        metric: Metric = "euclidean",
        scale: Scale = "auto",
        radius: float | None = None,
        max_micro_clusters: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_weight = min_weight
        self.half_life = half_life
        self.metric = metric
        self.scale = scale
        self.radius = radius
        self.max_micro_clusters = max_micro_clusters

    def fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None, timestamps: Any = None
    ) -> Self:
        """Forget everything, learn `X`, and put its cluster ids in `labels_`. `y` is ignored."""
        points = self._learn(X, timestamps, sample_weight, afresh=True, min_samples=1)
        self.labels_ = self._engine.snapshot(report=False).predict(points)
        return self

    def partial_fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None, *, timestamps: Any = None
    ) -> Self:
        """Summarise a batch. Clustering waits for the next read, and bad input changes nothing.

        `timestamps` are seconds or datetimes, one for each point or one for all. Without them, points are
        timed on arrival, or at the stream's latest time if earlier batches had timestamps. They may also come
        second, as `partial_fit(X, times)`; scikit-learn requires that place to be called `y`.
        """
        times = y if timestamps is None else timestamps
        if times is None and sample_weight is None and self._is_plain(X):
            self._fitted_engine().add(self._checked(X), None, None)
        elif not _is_empty_list(X):
            self._learn(X, times, sample_weight, afresh=not self.__sklearn_is_fitted__(), min_samples=0)
        return self

    def predict(self, X: ArrayLike) -> Ints:
        """Each point's cluster id, or -1 for noise."""
        snapshot, points = self._asked(X)
        return snapshot.predict(points)

    def score_samples(self, X: ArrayLike) -> Floats:
        """Each point's score. Lower is more anomalous. Score a batch before learning it."""
        snapshot, points = self._asked(X)
        return snapshot.assign(points)[1]

    def score_percentiles(self, X: ArrayLike) -> Floats:
        """For each point, the percentage of recent points that were less odd: 99.9 is one in a thousand."""
        snapshot, points = self._asked(X)
        return snapshot.percentiles(snapshot.assign(points)[1])

    @property
    def snapshot_(self) -> Snapshot:
        """The clusters and noise now, with the events since this was last read. May run a clustering pass."""
        return self._fitted_engine().snapshot()

    @property
    def micro_clusters_(self) -> MicroClusters:
        """A copy of the bag. Runs no clustering pass."""
        return self._fitted_engine().model().micro_clusters

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_engine")

    def _asked(self, X: ArrayLike) -> tuple[Snapshot, Points]:
        engine = self._fitted_engine()
        points = self._points(X)
        return engine.snapshot(report=False), points

    def _fitted_engine(self) -> Engine:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This D3CAS instance is not fitted yet. Call partial_fit or fit first.")
        if _given(self) != self._in_force:
            self._engine.retune(self._parameters())
            self._in_force = _given(self)
        return self._engine

    def _parameters(self) -> Parameters:
        eps, min_weight, half_life, *others = _given(self)
        return Parameters(eps, min_weight, duration_seconds(half_life), *others)

    def _learn(
        self,
        X: ArrayLike,
        timestamps: Any,
        sample_weight: ArrayLike | None,
        *,
        afresh: bool,
        min_samples: int,
    ) -> Points:
        parameters = self._parameters() if afresh else self._fitted_engine().parameters
        # A stand-in takes what validation learns, so that a failure leaves this estimator as it was.
        learner = D3CAS(metric=self.metric) if afresh else self
        points = learner._points(X, reset=afresh, min_samples=min_samples)
        times = None if timestamps is None else timestamp_seconds(timestamps, len(points))
        weights = (
            None
            if sample_weight is None
            else checked_weights(sample_weight, len(points), need_one=min_samples > 0)
        )
        if afresh:
            validate_data(self, X, skip_check_array=True)
            self.n_features_in_ = points.shape[1]
            names = getattr(self, "feature_names_in_", None)
            self._engine = Engine(parameters, points.shape[1], None if names is None else list(names))
            self._in_force = _given(self)
        self._engine.add(points, times, weights)
        return points

    def _points(self, X: ArrayLike, *, reset: bool = False, min_samples: int = 0) -> Points:
        if not reset and self._is_plain(X):
            return self._checked(X)
        if not reset and _is_empty_list(X):
            return np.zeros((0, self.n_features_in_))
        points = validate_data(
            self,
            X,
            reset=reset,
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
            ensure_min_samples=min_samples,
        )
        check_dimensions(points.shape[1], self.metric)
        return self._checked(points)

    def _is_plain(self, X: ArrayLike) -> TypeGuard[Points]:
        """Whether `X` can skip scikit-learn's validation, which costs more than a small batch does."""
        learnt = self.__dict__
        return (
            type(X) is np.ndarray
            and X.shape[1:] == (learnt.get("n_features_in_"),)
            and X.dtype.char in "fd"
            and "feature_names_in_" not in learnt
        )

    def _checked(self, points: Points) -> Points:
        for row, reason in row_faults(points, self.metric).items():
            raise InputError(f"row {row} of X cannot be used: {reason}")
        return points


def _is_empty_list(X: ArrayLike) -> bool:
    """An empty batch need not say how wide it is."""
    return (isinstance(X, list | tuple) and not X) or getattr(X, "shape", None) == (0,)
