"""The plain records that a snapshot holds. Lengths are in the user's units, and times in seconds."""

from dataclasses import dataclass, field
from typing import Literal

from .parameters import Metric


@dataclass(frozen=True)
class Extent:
    """The box around the points, as near as micro-clusters tell. Across longitude 180, min exceeds max."""

    min: list[float]
    max: list[float]


@dataclass(frozen=True)
class Trait:
    """A field that sets a cluster apart: its mean there, its mean elsewhere, and the gap in deviations."""

    field: str
    mean: float
    elsewhere: float
    deviations: float


@dataclass(frozen=True)
class Example:
    """The start of a document, with its id if it has one."""

    text: str
    id: str | int | float | None
    time: float


@dataclass(frozen=True)
class Campaign:
    """Near copies of one text. `size` counts them all, and `weight` is that count faded.

    Its id stays as it grows. When two prove to be one, the larger's id lives on.
    """

    id: int
    size: int
    weight: float
    first_seen: float
    last_seen: float
    examples: list[Example]


@dataclass(frozen=True)
class Cluster:
    """One cluster. Its id follows it as it moves and is never reused.

    `weight` is faded. `rate` is weight a second, averaged as the weight fades; it is null while all points
    share one time. `radius` is the root-mean-square distance from the centre. `eps` is the level at which the
    cluster was cut from DBSCAN's hierarchy. `extent` is null above 256 dimensions. `name` is what a
    person called it, or a cluster that merged into it.

    A topic of texts has its strongest `terms` and some typical `examples`; its `center` is a place on a map.
    """

    id: int
    weight: float
    rate: float | None
    center: list[float]
    radius: float
    extent: Extent | None
    first_seen: float
    last_seen: float
    traits: list[Trait]
    eps: float
    micro_clusters: int
    name: str | None = None
    terms: list[str] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)


@dataclass(frozen=True)
class Noise:
    """The faded weight in no cluster, including what a full bag has evicted, and where the rest lies."""

    weight: float
    share: float
    center: list[float] | None
    extent: Extent | None
    micro_clusters: int
    evicted_weight: float


@dataclass(frozen=True)
class Chosen:
    """The parameters in force, whether given or found.

    `eps_range` spans the clusters' own levels. `radius` is a typical micro-cluster's. `scale` has each
    column's divisor if they differ; `eps_range`, `radius` and each cluster's `eps` are then in divided units.
    """

    mode: Literal["automatic", "eps", "k-means", "text"]
    metric: Metric
    eps: float | None
    eps_range: list[float] | None
    min_weight: float
    radius: float
    scale: list[float] | None
    half_life: float | None
    max_micro_clusters: int


@dataclass(frozen=True)
class Burst:
    """A run of counts far above what was expected, of a key or, if that is null, of a cluster.

    `end` is null while it lasts. `size` is the count beyond the expected, so far.
    """

    key: str | None
    start: float
    peak: float
    end: float | None
    size: float
    peak_count: float
    expected: float  # for one bucket, at the start


@dataclass(frozen=True)
class Anomaly:
    """A record that does not belong. `percentile` is the share of recent records that were less odd."""

    id: str | int | float | None
    percentile: float
    score: float
    fields: list[Trait]  # those that made it odd: its own value, and the usual one nearby


@dataclass(frozen=True)
class Event:
    """A change in the clusters, or an alert. `sequence` counts events from 0, so a reader can drop repeats.

    In a merge, the first of `ids` lives on and the others end. In a split, the first is the cluster that
    broke up and the others are new. `weight` is theirs together after the change, or before a death.
    An alert has the field of its kind, and in `ids` the cluster that it is about, if any. `group` is null
    unless the stream is grouped.
    """

    sequence: int
    version: int
    kind: Literal["birth", "death", "merge", "split", "burst", "anomaly"]
    ids: list[int]
    time: float
    weight: float
    burst: Burst | None = None
    anomaly: Anomaly | None = None
    group: str | None = None
