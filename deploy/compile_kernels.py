"""Run each kind of model once, so that Numba's cache holds its kernels before a service starts."""

import numpy as np

from d3cas import D3CAS
from d3cas.parameters import Metric

# A small budget makes the bag merge and evict, and few and many dimensions take different paths.
CASES: list[tuple[Metric, int, float]] = [
    ("euclidean", 2, 1.0),
    ("euclidean", 64, 12.0),
    ("cosine", 64, 0.2),
    ("geo", 2, 100_000.0),
]
BUDGET = 200


def main() -> None:
    random = np.random.default_rng(0)
    for metric, dimensions, radius in CASES:
        centres = random.uniform(-30, 30, (3, dimensions))
        points = random.choice(centres, 8000) + random.normal(size=(8000, dimensions))
        for eps in (None, radius):
            model = D3CAS(eps=eps, metric=metric, half_life=60, max_micro_clusters=BUDGET)
            for second, dtype in enumerate((np.float64, np.float32)):
                batch = points.astype(dtype)
                model.partial_fit(batch, timestamps=np.full(len(batch), float(second)))
                model.predict(batch)


if __name__ == "__main__":
    main()
