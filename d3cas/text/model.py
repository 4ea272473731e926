"""The offline phase for text: documents in, snapshots of topics out."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints
from ..bag.frame import Frame
from ..density.regions import Regions
from ..density.separation import WEIGHT_TO_STAY
from ..errors import InputError, StateError
from ..fading import NEGLIGIBLE, fade_factor
from ..micro_clusters import MicroClusters
from ..model import Model, ModelState
from ..parameters import Parameters
from ..results import Chosen, Noise
from ..snapshot import Snapshot
from ..summary import Summary
from ..tracking import track, with_names
from .campaigns import Campaigns
from .describe import describe_topics, leaves_as_rows
from .documents import Documents
from .signatures import WIDTH
from .state import TextState
from .summariser import MAP_DIMENSIONS
from .topic_index import TopicIndex
from .tree import BLOCK, LEAST_SIMILARITY, Tree

LIGHTEST_TOPIC, LIGHTEST_SHARE = 1.5, 0.0001
MAX_WAITING = 100_000  # documents ahead of the clock


class TextModel(Model):
    """A model whose bag is a cluster tree. It keeps its base's clock, half-life and counts.

    `eps` is one minus the least similarity at which a document joins a leaf.
    """

    def __init__(
        self,
        parameters: Parameters,
        dimensions: int = MAP_DIMENSIONS,
        fields: Sequence[str] | None = None,
        state: ModelState | None = None,
    ) -> None:
        if parameters.eps is not None and parameters.eps >= 1:
            raise InputError(
                f"for text, eps is one minus a similarity and must be below 1, not {parameters.eps}"
            )
        self._least = LEAST_SIMILARITY if parameters.eps is None else 1 - parameters.eps
        self._budget = replace(parameters, eps=None, radius=None).budget(MAP_DIMENSIONS)
        text = state.text if state else None
        self.tree = Tree(self._least, self._budget, text.tree if text else None)
        self._campaigns, self._restored = Campaigns(text.campaigns if text else None), state is not None
        self._waiting = [text.waiting] if text else []
        super().__init__(parameters, MAP_DIMENSIONS, fields, state)

    @staticmethod
    def _check_kind(state: ModelState) -> None:
        if state.text is None and state.points_seen:
            raise StateError("the stored model was made of points, not of texts")
        if state.dimensions != MAP_DIMENSIONS:
            raise StateError(
                f"the stored model has {state.dimensions} dimensions, which no model of texts has"
            )

    def state(self) -> ModelState:
        text = TextState(self.tree.state(), Documents.join(self._waiting), self._campaigns.state())
        return replace(super().state(), text=text)

    @property
    def micro_clusters(self) -> MicroClusters:
        return leaves_as_rows(self.tree)

    @property
    def waits(self) -> bool:
        return any(map(len, self._waiting))

    @property
    def is_faded(self) -> bool:
        holds = len(self.tree.leaves) or len(self._campaigns) or self.tree.evicted_weight > NEGLIGIBLE
        return not (holds or self.waits)

    def check(self, summary: Summary) -> None:
        if len(summary.micro_clusters):
            raise InputError("a summary has points, but the model is of texts")
        if summary.documents and summary.documents.signatures.shape[1] != WIDTH:
            raise InputError("a summary's documents are not signed as this version signs them")

    def merge(self, summary: Summary) -> None:
        """Call `advance` afterwards: documents wait for the clock."""
        self.check(summary)
        self.points_seen += summary.points
        self._changed |= summary.points > 0
        if summary.documents is not None and len(summary.documents):
            self._waiting.append(summary.documents)

    def advance(self, now: float) -> None:
        before = self.now
        self._memory.advance(now, 1.0)
        due = self._take_due()
        self._memory.keep_pace(due.times, np.ones(len(due)))
        half_life = self._memory.half_life or math.inf
        if self.now > before > -math.inf and half_life < math.inf:
            factor = float(fade_factor(self.now - before, half_life))
            self.tree.fade(factor, NEGLIGIBLE)
            self._campaigns.fade(factor, self.now, half_life)
        weights = fade_factor(np.maximum(self.now - due.times, 0), half_life)
        for start in range(0, len(due), BLOCK):
            self._learn(due, np.arange(start, min(start + BLOCK, len(due))), weights, half_life)
        self._changed |= len(due) > 0

    def _learn(self, due: Documents, rows: Ints, weights: Floats, half_life: float) -> None:
        fresh = rows[(weights[rows] > NEGLIGIBLE) & (due.counts.sizes[rows] > 0)]
        if not len(fresh):
            return
        counted = self._campaigns.add(due[fresh], weights[fresh], half_life)
        if counted.any():
            self.tree.insert(due[fresh[counted > 0]], counted[counted > 0])

    def _take_due(self) -> Documents:
        """In order of time, so that the order in which workers report matters little."""
        documents, horizon = Documents.join(self._waiting), self._memory.horizon
        if len(documents) == 0:
            return documents
        order = np.argsort(documents.times, kind="stable")
        count = max(int((documents.times <= horizon).sum()), len(documents) - MAX_WAITING)
        self._waiting = [documents[order[count:]]] if count < len(documents) else []
        return documents[order[:count]]

    def _take_snapshot(self, previous: Snapshot | None) -> Snapshot:
        tree, as_of = self.tree, self.now if self.now > -math.inf else None
        tree.take_notes()
        centroids, leaves, rows = tree.link(), tree.leaves, self.micro_clusters
        min_weight = self.parameters.min_weight or max(
            LIGHTEST_TOPIC, LIGHTEST_SHARE * float(rows.weight.sum())
        )
        before = self._labels_in(previous)
        lineage = track(
            previous,
            rows.weight,
            before,
            self._heavy_topics(min_weight, before),
            as_of or rows.last_seen.max(initial=0),
        )
        leaves.label = labels = lineage.labels
        clusters = describe_topics(tree, centroids, rows, self.now, self._memory.half_life)
        lone, ones = float(rows.weight[labels < 0].sum()) + tree.evicted_weight, np.ones(len(rows))
        share = lone / (lone + sum(cluster.weight for cluster in clusters) or 1)
        campaigns = self._campaigns.heaviest(self.now, self._memory.half_life or math.inf)
        return Snapshot(
            version=previous.version + 1 if previous else 0,
            as_of=as_of,
            points_seen=self.points_seen,
            clusters=with_names(clusters, previous.clusters if previous else [], lineage.events),
            noise=Noise(lone, share, None, None, int((labels < 0).sum()), tree.evicted_weight),
            parameters=Chosen(
                mode="text",
                metric="euclidean",
                eps=self.parameters.eps,
                eps_range=None,
                min_weight=min_weight,
                radius=0.0,
                scale=None,
                half_life=self._memory.half_life,
                max_micro_clusters=self._budget,
            ),
            notes=[] if clusters else [self._why_no_topics()],
            events=lineage.events,
            micro_clusters=rows,
            frame=Frame(np.zeros(MAP_DIMENSIONS), np.ones(MAP_DIMENSIONS)),
            regions=Regions(labels, np.zeros(len(rows), np.float32), ones, ones, ones, ones),
            next_id=lineage.next_id,
            next_event=lineage.next_event,
            topics=TopicIndex(leaves.centroids, labels, tree.weights, self._least, campaigns),
        )

    def _labels_in(self, previous: Snapshot | None) -> Ints:
        """Each leaf's id in the last snapshot, which after a failover is newer than the tree."""
        leaves = self.tree.leaves
        if previous is None or previous.topics is None:
            return np.full(len(leaves), -1)
        # A leaf that is new goes by the one that would have taken it.
        asked, labels = (leaves.label < 0) | self._restored, leaves.label.copy()
        labels[asked] = previous.topics.assign_vectors(leaves.centroids[asked].unit())[0]
        self._restored = False
        return labels

    def _heavy_topics(self, min_weight: float, before: Ints) -> Ints:
        """Each leaf's topic, numbered from 0, or -1. One that had an id keeps it a while longer."""
        leaves = self.tree.leaves
        weight, known = (np.bincount(leaves.topic, leaves.weight * each) for each in (1, before >= 0))
        heavy = weight >= min_weight * np.where(2 * known > weight, WEIGHT_TO_STAY, 1)
        heavy &= (weight > 1.001) | (min_weight <= 1)  # one document is no topic
        return np.asarray(np.where(heavy, np.cumsum(heavy) - 1, -1)[leaves.topic])

    def _why_no_topics(self) -> str:
        if not self.points_seen:
            return "No documents have arrived yet."
        if not len(self.tree.leaves) and self._memory.half_life:
            return "The documents have faded away, wait for the clock, or hold no words."
        return "No documents are alike enough to make a topic; near copies count once."
