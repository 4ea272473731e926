"""Loading the kernels before they are needed."""

from functools import cache

import numpy as np

from .bursts.watch import Watch
from .engine import Engine
from .metrics import METRICS
from .parameters import Parameters
from .text.engine import TextEngine


@cache
def load_kernels() -> None:
    """Run every kernel once, which loads it from disk, or compiles it there on the first start."""
    random = np.random.default_rng(0)
    # Touching blobs, one blob, noise and a given eps take different paths; a small bag has to merge.
    for apart, noise, eps in ((4, 0, None), (0, 0, None), (12, 2_000, None), (4, 0, 1.0)):
        points = random.normal(size=(8_000, 2)) + apart * random.integers(3, size=(8_000, 1))
        points[:noise] = random.uniform(-10, 35, (noise, 2))
        engine = Engine(Parameters(eps=eps, half_life="auto", max_micro_clusters=200), dimensions=2)
        for second in range(2):
            engine.add(points, np.array([float(second)]), None)
            engine.snapshot().assign(points)
    METRICS["geo"].positions(np.zeros((1, 2)))


@cache
def load_text_kernels() -> None:
    """The same for a text stream."""
    engine = TextEngine(Parameters(), searchable=20)
    texts = [f"word{n % 3} term{n % 3} other{n}" for n in range(20)]
    engine.add(texts, None)
    engine.snapshot().assign_texts(texts)
    engine.search("word1", 1)


@cache
def load_burst_kernels() -> None:
    """The same for counts."""
    watch = Watch()
    watch.add(1)
    watch.step([1])
    watch.replay([1])
    watch.forecast()


def load_kmeans_kernels() -> None:
    from scipy import sparse  # here, since no service needs these

    from .spherical.job import Job
    from .team import Team

    for rows in (np.eye(3), sparse.csr_array(np.eye(3))):
        Job(2).run(rows, np.ones(3), Team())


if __name__ == "__main__":
    load_kmeans_kernels()
    load_kernels()
    load_text_kernels()
    load_burst_kernels()
