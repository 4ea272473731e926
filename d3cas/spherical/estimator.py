"""The scikit-learn face of cosine k-means."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags, TransformerTags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ..arrays import Floats, Ints
from ..checks import checked_weights
from ..team import Team
from .job import Job, usable_cores
from .shares import share_of
from .threads import threads


class SphericalKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """k-means by the cosine, for sparse or dense rows. An empty row gets the label -1 and moves no centre.

    Parameters
    ----------
    n_clusters : How many clusters to find.
    init : "k-means++", "random" for documents by lot, or an array with a start for each cluster.
    n_init : How many starts to try; the best is kept. Given starts are run once.
    max_iter : The most iterations for each start.
    tol : It stops once no more than this share of the documents changes cluster.
    random_state : Makes the starts repeatable.
    n_threads : By default, one for each core. It does not change the result.

    Attributes
    ----------
    cluster_centers_ : Unit vectors.
    labels_, n_iter_ : Each row's cluster, and the iterations that the best start took.
    inertia_ : The weighted sum of one minus each row's cosine to its centre.

    Examples
    --------
    >>> rows = [[9, 1, 0], [1, 0, 0], [0, 1, 4], [0, 0, 0], [0, 2, 30]]
    >>> SphericalKMeans(2, init=[[1, 0, 0], [0, 0, 1]]).fit_predict(rows)
    array([ 0,  0,  1, -1,  1])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike = "k-means++",
        n_init: int = 1,
        max_iter: int = 300,
        tol: float = 0.001,
        random_state: int | np.random.RandomState | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(
        self, X: Any, y: object = None, sample_weight: ArrayLike | None = None, *, team: Team | None = None
    ) -> Self:
        """`y` is ignored. With a `team`, each rank gives its own run of the rows, and gets their labels."""
        team = team or Team()
        seed = team.gather(int(check_random_state(self.random_state).randint(2**31)))[0]
        job = Job(self.n_clusters, self._starts(), self.n_init, self.max_iter, self.tol, seed, self.n_threads)
        rows = self._rows(X, reset=True, least=int(team.size == 1))
        given = 1.0 if sample_weight is None else sample_weight
        fit = job.run(rows, checked_weights(given, rows.shape[0], need_one=team.size == 1), team)
        self.cluster_centers_, self.labels_ = fit.centres, fit.labels
        self.inertia_, self.n_iter_, self._n_features_out = fit.inertia, fit.iterations, self.n_clusters
        return self

    def predict(self, X: Any) -> Ints:
        return self._nearest(X)[0]

    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The opposite of the inertia on these rows."""
        labels, cosines = self._nearest(X)
        weight = checked_weights(1.0 if sample_weight is None else sample_weight, len(labels), need_one=False)
        return -float((weight * (labels >= 0)) @ np.maximum(1 - cosines, 0))

    def transform(self, X: Any) -> Floats:
        """One minus each row's cosine to each centre; for sparse rows, to about six places."""
        rows = self._rows(X)
        with threads(self.n_threads or usable_cores()) as pool:
            cosines = share_of(rows, pool).cosines(self.cluster_centers_)
        return np.asarray(np.maximum(1 - cosines.astype(rows.dtype), 0))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags = TransformerTags(preserves_dtype=["float64", "float32"])
        return tags

    def _nearest(self, X: Any) -> tuple[Ints, Floats]:
        rows = self._rows(X)
        with threads(self.n_threads or usable_cores()) as pool:
            share = share_of(rows, pool)
            labels, cosines = share.nearest(self.cluster_centers_)
        return np.where(share.inverse_length > 0, labels, -1), cosines

    def _rows(self, X: Any, *, reset: bool = False, least: int = 1) -> Any:
        if not reset:
            check_is_fitted(self, "cluster_centers_")
        return validate_data(
            self,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,  # measuring the rows finds those
            ensure_min_samples=least,
        )

    def _starts(self) -> str | Floats:
        if isinstance(self.init, str):
            return self.init
        starts = check_array(self.init, accept_sparse=True, dtype=np.float64, input_name="init")
        return np.ascontiguousarray(starts.toarray() if sparse.issparse(starts) else starts)
