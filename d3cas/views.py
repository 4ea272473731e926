"""Other clusterings of micro-clusters that a model already holds or once held. They change nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Ints, Points
from .density.regions import Regions
from .describe import Describer
from .kmeans import kmeans
from .micro_clusters import MicroClusters
from .model import Model
from .parameters import MAX_BUDGET, Parameters
from .results import Cluster
from .snapshot import Snapshot
from .summary import Summary
from .tracking import MOST


class Served(NamedTuple):
    """A snapshot's micro-clusters, or a sample of them, in the user's units; and its clusters' names."""

    centers: Points
    weights: Floats
    labels: Ints
    names: Mapping[int, str | None]


@dataclass(frozen=True)
class Views:
    """Each answer is a snapshot of its own, with ids from 0."""

    parameters: Parameters
    dimensions: int
    fields: Sequence[str] | None = None

    def of_rows(self, rows: MicroClusters | None, now: float | None) -> Snapshot:
        """The clusters of these rows as they are, with no fading."""
        model = Model(replace(self.parameters, half_life=None), self.dimensions, self.fields)
        if rows is None or len(rows) == 0:
            return replace(model.snapshot, as_of=now, notes=[])
        # The count tells the model what a point weighs: 1, unless even the heaviest row is lighter.
        points = round(float(rows.weight.sum()) / min(1.0, float(rows.weight.max())))
        model.merge(Summary(points=points, micro_clusters=rows, evicted=rows[:0]))
        if now is not None:
            model.advance(now)
        return model.cluster()

    def of_bag(self, served: Snapshot) -> Snapshot:
        """The served bag under these parameters, with its weights as faded as they are."""
        rows = served.micro_clusters
        # Room for every row, so that a small eps evicts none.
        budget = min(MAX_BUDGET, max(served.parameters.max_micro_clusters, len(rows) + 1))
        roomy = replace(self, parameters=replace(self.parameters, max_micro_clusters=budget))
        found = roomy.of_rows(rows, served.as_of)
        chosen = replace(
            found.parameters,
            half_life=served.parameters.half_life,
            max_micro_clusters=served.parameters.max_micro_clusters,
        )
        notes = found.notes if len(rows) else served.notes
        found = replace(found, points_seen=served.points_seen, parameters=chosen, notes=notes)
        return self._described(found, found.regions, served.noise.evicted_weight)

    def k_means(self, found: Snapshot, k: int) -> Snapshot:
        """A snapshot's rows, noise included, in k parts."""
        rows = found.micro_clusters
        chosen = replace(found.parameters, mode="k-means", eps=None, eps_range=None, min_weight=0.0)
        if len(rows) == 0:
            return replace(found, parameters=chosen)
        labels = kmeans(found.frame.coordinates(rows.mean).astype(np.float64), rows.weight, k)
        zeros, ones, count = np.zeros(len(rows)), np.ones(len(rows)), int(labels.max()) + 1
        regions = Regions(labels, zeros.astype(np.float32), zeros, np.inf * ones, zeros, ones)
        notes = [f"The micro-clusters make only {count:,} parts, not {k:,}."] * (count < k)
        found = replace(found, parameters=chosen, notes=notes)
        return self._described(found, regions, found.noise.evicted_weight)

    def _described(self, found: Snapshot, regions: Regions, evicted: float) -> Snapshot:
        describer = Describer(found.micro_clusters, regions, found.frame, self.fields)
        now = -np.inf if found.as_of is None else found.as_of
        clusters = describer.clusters([], now, found.parameters.half_life)
        return replace(found, clusters=clusters, noise=describer.noise(evicted), regions=regions)


def coarseness_notes(rows: MicroClusters | None, eps: float | None) -> list[str]:
    """Says so if eps asks for finer detail than the rows have kept."""
    if eps is None or rows is None or len(rows) == 0:
        return []
    radius = float(np.median(rows.sample(128).radius))
    note = (
        f"A typical micro-cluster has a radius of {radius:.3g}, more than half of eps ({eps:g}), "
        "so clusters may break where the points themselves would not."
    )
    return [note] * (radius > eps / 2)


def identified(found: Snapshot, served: Served) -> list[Cluster]:
    """The clusters, in order, under ids that cannot mislead.

    One that takes in most of a served cluster has its id and name; of several, the one that gives it the most
    weight, as in a merge. The others count down from -2, where no served id lies.
    """
    labels = found.assign(served.centers)[0] if len(served.labels) else served.labels
    heirs = []
    for id_ in np.unique(served.labels[served.labels >= 0]).tolist():
        own = served.labels == id_
        shared = np.bincount(labels[own] + 1, served.weights[own])
        if shared.max() > MOST * shared.sum():
            heirs.append((float(shared.max()), int(shared.argmax()) - 1, id_))
    ids = {label: id_ for _, label, id_ in sorted(heirs)}
    others = [cluster.id for cluster in found.clusters if cluster.id not in ids]
    ids |= {label: -2 - number for number, label in enumerate(others)}
    return [replace(one, id=ids[one.id], name=served.names.get(ids[one.id])) for one in found.clusters]
