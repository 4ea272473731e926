"""Topics, described by their terms and examples, and placed on a map."""

import numpy as np

from ..arrays import Floats, Ints
from ..describe import steady_rate
from ..micro_clusters import MicroClusters
from ..results import Cluster
from .tree import EXAMPLES, SHOWN_TERMS, Tree
from .vectors import Vectors


def places(vectors: Vectors) -> Floats:
    """A fixed random projection to a plane: alike texts lie near each other, and so may unlike ones."""
    unit = vectors.unit()
    angles = unit.ids * (2 * np.pi / 2**32)
    axes = [np.bincount(unit.row_of, unit.values * wave(angles), len(unit)) for wave in (np.cos, np.sin)]
    return np.column_stack(axes).astype(np.float64)


def leaves_as_rows(tree: Tree) -> MicroClusters:
    leaves = tree.leaves
    mean, times = places(leaves.centroids), (leaves.first_seen.copy(), leaves.last_seen.copy())
    return MicroClusters("euclidean", leaves.weight.copy(), mean, np.zeros_like(mean), *times)


def describe_topics(
    tree: Tree, centroids: Vectors, rows: MicroClusters, now: float, half_life: float | None
) -> list[Cluster]:
    """Heaviest first. `centroids` are by the leaves' topic numbers, and `rows` are the leaves."""
    leaves = tree.leaves
    wholes, strongest = rows.pooled(leaves.topic), centroids.strongest(2 * SHOWN_TERMS)
    order, clusters = np.lexsort((-leaves.weight, leaves.topic)), []
    members_of: list[Ints] = np.split(order, np.cumsum(np.bincount(leaves.topic))[:-1]) if len(order) else []
    radius = wholes.radius
    for topic, members in enumerate(members_of):
        if leaves.label[members[0]] < 0:
            continue
        weight, first, last = (
            float(one[topic]) for one in (wholes.weight, wholes.first_seen, wholes.last_seen)
        )
        terms = strongest.ids[strongest.offsets[topic] : strongest.offsets[topic + 1]].tolist()
        clusters.append(
            Cluster(
                id=int(leaves.label[members[0]]),
                weight=weight,
                rate=steady_rate(weight, max(now, last) - first, half_life),
                center=wholes.mean[topic].tolist(),
                radius=float(radius[topic]),
                extent=None,
                first_seen=first,
                last_seen=last,
                traits=[],
                eps=1 - tree.least_similarity,
                micro_clusters=len(members),
                terms=[tree.words[term] for term in terms if term in tree.words][:SHOWN_TERMS],
                examples=[one for leaf in members[:EXAMPLES] for one in leaves.examples[leaf]][:EXAMPLES],
            )
        )
    return sorted(clusters, key=lambda cluster: -cluster.weight)
