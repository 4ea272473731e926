"""One snapshot as the API serves it. Each answer is rendered on first use and then kept."""

from collections.abc import Callable, Hashable
from functools import cache, cached_property
from typing import Any

import msgspec
import numpy as np
from pydantic import TypeAdapter

from d3cas.results import Cluster, Event
from d3cas.snapshot import Snapshot
from d3cas.text.documents import EXCERPT

from ..common.decoding import Layout
from ..common.groups import UNGROUPED
from ..common.state.catalogue import Brief
from ..common.state.members import Members
from .rendered import Rendered
from .schemas import NoisePlaces, Place

_noise_json = TypeAdapter(NoisePlaces).dump_json
_MAX_PLACES = 100
_MAX_PLACE_NUMBERS = 50_000


class View:
    def __init__(
        self,
        snapshot: Snapshot,
        layout: Layout,
        events: list[Event],
        members: Callable[[], Members | None],
        group: str = UNGROUPED,
    ) -> None:
        self.snapshot, self.group = snapshot, group
        self.key: Hashable = (group, snapshot.version, snapshot.as_of)  # for answers that are made from it
        self.kept_events, self._members = events, cache(members)  # few readers ask for those
        self._member_pages: dict[int, Rendered] = {}
        self._layout = layout

    @cached_property
    def clusters(self) -> Rendered:
        return Rendered.of(described(self.snapshot, self.snapshot.clusters, self.group))

    @cached_property
    def names(self) -> dict[int, str | None]:
        return {cluster.id: cluster.name for cluster in self.snapshot.clusters}

    @cached_property
    def by_id(self) -> dict[int, Rendered]:
        return {
            cluster.id: Rendered.of(with_group(cluster, self.group)) for cluster in self.snapshot.clusters
        }

    @cached_property
    def noise(self) -> Rendered:
        rows = self.snapshot.micro_clusters[self.snapshot.labels < 0]
        count = min(_MAX_PLACES, _MAX_PLACE_NUMBERS // rows.width)
        rows = rows[np.argsort(-rows.weight, kind="stable")[:count]]
        columns = (rows.center, rows.weight, rows.radius, rows.last_seen)
        places = [
            Place(center=center, weight=weight, radius=radius, last_seen=last_seen)
            for center, weight, radius, last_seen in zip(*(one.tolist() for one in columns), strict=True)
        ]
        return Rendered(_noise_json(NoisePlaces(**vars(self.snapshot.noise), places=places)))

    @cached_property
    def duplicates(self) -> Rendered:
        snapshot = self.snapshot
        campaigns = snapshot.topics.campaigns if snapshot.topics else []
        return Rendered.of({"version": snapshot.version, "as_of": snapshot.as_of, "campaigns": campaigns})

    def members(self, cluster: int) -> Rendered | None:
        if (members := self._members()) is None or (listing := members.clusters.get(cluster)) is None:
            return None
        if cluster not in self._member_pages:
            answer = {
                "cluster": cluster,
                "version": members.version,
                "recent": [_member(members, row) for row in listing.recent],
                "typical": [_member(members, row) for row in listing.typical],
            }
            self._member_pages[cluster] = Rendered.of(answer)
        return self._member_pages[cluster]

    @cached_property
    def micro_clusters(self) -> Rendered:
        bag = self.snapshot.micro_clusters
        columns: dict[str, Any] = {
            "cluster": self.snapshot.labels,
            "weight": bag.weight,
            "radius": bag.radius,
            "first_seen": bag.first_seen,
            "last_seen": bag.last_seen,
        }
        # The prefix keeps a feature named "weight" apart from the micro-cluster's own.
        names = (not self._layout.has_vector and self._layout.fields) or range(self._layout.dimensions)
        columns |= {f"center_{name}": values for name, values in zip(names, bag.center.T, strict=False)}
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        return Rendered.of([dict(zip(columns, row, strict=True)) for row in rows])


def with_group(cluster: Cluster, group: str) -> dict[str, object]:
    return vars(cluster) | {"group": group or None}


def described(source: Snapshot | Brief, clusters: list[Cluster], group: str) -> dict[str, Any]:
    """An answer of /v1/clusters."""
    answer = {name: getattr(source, name) for name in Brief.__struct_fields__}
    return answer | {"clusters": [with_group(cluster, group) for cluster in clusters]}


def _member(members: Members, row: int) -> dict[str, object]:
    records = members.records
    return {
        "id": msgspec.Raw(records.ids[row]),
        "time": float(records.times[row]),
        "score": float(members.scores[row]),
        "point": records.points[row].tolist() or None,
        "text": records.texts[row][:EXCERPT] if records.texts else None,
        "fields": msgspec.Raw(records.fields[row]),
    }
