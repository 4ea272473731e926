"""One snapshot as the API serves it. Each answer is rendered on first use and then kept."""

import hashlib
from functools import cached_property
from typing import Any

import msgspec
from fastapi import Request, Response
from pydantic import TypeAdapter

from d3cas.results import Cluster, Noise
from d3cas.snapshot import Snapshot

from ..common.decoding import Layout
from .schemas import Clusters

_cluster_json = TypeAdapter(Cluster).dump_json
_noise_json = TypeAdapter(Noise).dump_json


class Page:
    """A rendered answer. Its tag comes from its bytes, so it holds across replicas, restarts and resets."""

    def __init__(self, body: bytes) -> None:
        self._body = body
        self._tag = f'"{hashlib.blake2b(body, digest_size=12).hexdigest()}"'
        self._headers = {"etag": self._tag, "cache-control": "no-cache"}

    def answer(self, request: Request) -> Response:
        known = request.headers.get("if-none-match", "")
        if self._tag in known or known == "*":
            return Response(status_code=304, headers=self._headers)
        return Response(self._body, media_type="application/json", headers=self._headers)


class View:
    def __init__(self, snapshot: Snapshot, layout: Layout) -> None:
        self.snapshot = snapshot
        self._layout = layout

    @cached_property
    def clusters(self) -> Page:
        answer = Clusters.model_validate(self.snapshot, from_attributes=True)
        return Page(answer.model_dump_json().encode())

    @cached_property
    def by_id(self) -> dict[int, Page]:
        return {cluster.id: Page(_cluster_json(cluster)) for cluster in self.snapshot.clusters}

    @cached_property
    def noise(self) -> Page:
        return Page(_noise_json(self.snapshot.noise))

    @cached_property
    def micro_clusters(self) -> Page:
        bag = self.snapshot.micro_clusters
        columns: dict[str, Any] = {
            "cluster": self.snapshot.labels,
            "weight": bag.weight,
            "radius": bag.radius,
            "first_seen": bag.first_seen,
            "last_seen": bag.last_seen,
        }
        # The prefix keeps a feature named "weight" apart from the micro-cluster's own.
        names = self._layout.fields or range(self._layout.dimensions)
        columns |= {f"center_{name}": values for name, values in zip(names, bag.center.T, strict=False)}
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        return Page(msgspec.json.encode([dict(zip(columns, row, strict=True)) for row in rows]))
