"""The paper's three weightings of term counts."""

from typing import Any, Literal

import numpy as np

from ..team import Team

Weighting = Literal["tf", "idf", "tf-idf"]


def weighted(counts: Any, weighting: Weighting, team: Team) -> Any:
    """A CSR matrix of this rank's counts, as weights. Overwrites it.

    "tf" is the paper's tf / tf_max, whose divisor no cosine can show. IDF is log(N / n) over all ranks.
    """
    counts.sum_duplicates()
    counts.eliminate_zeros()
    if weighting != "tf":
        holders = team.sum(np.bincount(counts.indices, minlength=counts.shape[1]).astype(np.float64))
        rarity = np.log(sum(team.gather(counts.shape[0])) / np.maximum(holders, 1))[counts.indices]
        counts.data = rarity if weighting == "idf" else rarity * counts.data
    return counts
