"""The clusters of all groups together. Only a group that has changed is fetched and rendered again."""

from collections.abc import Hashable
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import msgspec

from d3cas.notes import NO_POINTS
from d3cas.results import Noise

from ..common.state.catalogue import Brief
from ..common.state.store import Readable, key_of
from .listing import Listing, mark_of
from .rendered import Rendered
from .view import with_group

_AT_ONCE = 500  # briefs in one request, so that Redis is soon free for the master


class _Row(NamedTuple):
    weight: float
    id: int
    json: msgspec.Raw


class _Share(NamedTuple):
    """What one group adds."""

    mark: Hashable
    rows: list[_Row]
    points_seen: int
    noise: Noise


class Overview:
    def __init__(self, store: Readable, listing: Listing, before: "Overview | None") -> None:
        self._totals = listing.totals("")
        marks = {name: mark_of(entry) for name, entry in listing.entries.items() if entry.version}
        known = before._shares if before else {}
        shares = {name: one for name, one in known.items() if marks.get(name) == one.mark}
        changed = [name for name in marks if name not in shares]
        for start in range(0, len(changed), _AT_ONCE):
            names = changed[start : start + _AT_ONCE]
            parts = store.fetch([key_of("brief", name) for name in names])
            briefs = ((name, parts.of(name).brief()) for name in names)
            shares |= {name: _share(name, marks[name], brief) for name, brief in briefs if brief}
        # In one order, so that replicas add up alike and give one tag.
        self._shares: dict[str, _Share] = {name: shares[name] for name in marks if name in shares}
        self.clusters = self._render()

    @cached_property
    def owners(self) -> dict[int, str]:
        """The group of each cluster."""
        return {row.id: name for name, share in self._shares.items() for row in share.rows}

    def _render(self) -> Rendered:
        shares = self._shares.values()
        rows = sorted((row for share in shares for row in share.rows), key=itemgetter(0), reverse=True)
        weight = sum((share.noise.weight for share in shares), 0.0)
        noise = Noise(
            weight=weight,
            share=weight and weight / (weight + sum(row.weight for row in rows)),
            center=None,
            extent=None,
            micro_clusters=sum(share.noise.micro_clusters for share in shares),
            evicted_weight=sum((share.noise.evicted_weight for share in shares), 0.0),
        )
        answer = {
            "version": self._totals.version,
            "as_of": self._totals.as_of,
            "points_seen": sum(share.points_seen for share in shares),
            "clusters": [row.json for row in rows],
            "noise": noise,
            "parameters": None,
            "notes": [] if shares else [NO_POINTS],
        }
        return Rendered.of(answer)


def _share(name: str, mark: Hashable, brief: Brief) -> _Share:
    rows = [
        _Row(cluster.weight, cluster.id, msgspec.Raw(msgspec.json.encode(with_group(cluster, name))))
        for cluster in brief.clusters
    ]
    return _Share(mark, rows, brief.points_seen, brief.noise)
