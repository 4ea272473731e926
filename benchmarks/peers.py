"""Other clusterers behind scikit-learn's `partial_fit` and `predict`."""

from typing import Any, Self

import numpy as np
from river import cluster
from sklearn.cluster import HDBSCAN
from sklearn.metrics import pairwise_distances_argmin

from d3cas.arrays import Floats, Ints


def hdbscan(points: Floats, **settings: Any) -> Ints:
    """By default with the one setting that did best over the shape sets."""
    settings = settings or {"min_cluster_size": max(5, len(points) // 100), "min_samples": 10}
    algorithm = "brute" if points.shape[1] > 20 else "auto"  # its trees are no help in many dimensions
    return HDBSCAN(copy=True, algorithm=algorithm, **settings).fit_predict(points)


class River:
    def __init__(self, model: Any) -> None:
        self.model = model

    def partial_fit(self, points: Floats) -> Self:
        for point in points.tolist():
            self.model.learn_one(dict(enumerate(point)))
        return self

    def predict(self, points: Floats) -> Ints:
        if isinstance(self.model, cluster.CluStream):
            return np.array([self.model.predict_one(dict(enumerate(point))) for point in points.tolist()])
        # These two answer with the nearest cluster centre, and DenStream would recluster for every point.
        self.model.predict_one(dict(enumerate(points[0])))
        centres = [
            [centre[axis] for axis in range(points.shape[1])] for centre in self.model.centers.values()
        ]
        return pairwise_distances_argmin(points, centres) if centres else np.zeros(len(points), int)
