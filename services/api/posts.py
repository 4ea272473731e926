"""The routes that take points."""

import asyncio
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import numpy as np
from fastapi import FastAPI, Request, Response

from ..common.decoding import Batch, Decoder, Layout
from ..common.decoding.groups import check_group, group_faults
from ..common.judging.labels import assign
from ..common.replies import Reason, Receipt
from ..common.summarising.grouping import each_group
from .bodies import read_body
from .cache import SnapshotCache, no_such_group
from .held import soon
from .inlet import Inlet
from .questions import GroupName
from .reception import Reception
from .schemas import Prediction, Problem

_LISTED_REASONS = 100
_REFUSALS: dict[int | str, dict[str, Any]] = {code: {"model": Problem} for code in (404, 408, 413, 415, 422)}


def add_posts(app: FastAPI, cache: SnapshotCache, inlet: Inlet, layout: Layout) -> None:
    timed, untimed = Decoder(layout), Decoder(layout.for_prediction())
    with_default = Decoder(replace(layout, needs_group=False))
    reception = Reception()
    described: dict[str, Any] = {
        "responses": _REFUSALS,
        "openapi_extra": _body_schema(layout),
        "tags": ["points"],
    }

    def submit(group: str, body: bytes, content_type: str) -> tuple[Receipt, list[Future[None]]]:
        batch = inlet.admit(read_body(body, content_type, with_default if group else timed).in_group(group))
        receipt = Receipt(accepted=len(batch.points), rejected=len(batch.rejected), reasons=_reasons(batch))
        return receipt, inlet.submit(batch)

    @app.post("/v1/points", **described)
    async def points(request: Request, group: GroupName) -> Receipt:
        """Add points to the stream. The answer comes once they are stored durably.

        `group` is given to those that have none.
        """
        cache.allow(group)
        check_group(group)
        receipt, stored = await reception.handle(request, partial(submit, group))
        await asyncio.gather(*map(asyncio.wrap_future, stored))
        return receipt

    @app.post("/v1/predict", response_model=Prediction, **described)
    async def predict(request: Request, group: GroupName) -> Response:
        """Each point's cluster and score under the newest snapshot of its own group, or else of `group`."""
        if group:
            await soon(cache.entry, group)
        return await reception.handle(
            request,
            lambda body, kind: _predict(cache, read_body(body, kind, untimed).in_group(group), group),
        )


def _of_known_groups(cache: SnapshotCache, batch: Batch) -> Batch:
    known = cache.listing().entries
    if batch.groups is None or known.keys() >= set(names := batch.groups.tolist()):
        return batch
    faults = {row: no_such_group(name) for row, name in enumerate(names) if name and name not in known}
    return batch.without(faults | group_faults(batch.groups, cache.group_by or ""))


def _predict(cache: SnapshotCache, batch: Batch, group: str) -> Response:
    """A `Prediction`, encoded here: checking it would take longer than predicting, and on the event loop."""
    batch, versions = _of_known_groups(cache, batch), []
    count = len(batch.points)
    columns = labels, scores, percentiles = np.empty(count, np.int64), np.empty(count), np.empty(count)
    for name, rows in each_group(batch) if count else ():
        snapshot = cache.current(name).snapshot
        place = slice(None) if len(rows) == count else rows
        labels[place], scores[place] = assign(snapshot, batch, rows)
        percentiles[place] = snapshot.percentiles(scores[place])
        versions.append(snapshot.version)
    if batch.rejected:
        padded = np.full((3, count + len(batch.rejected)), None)
        padded[0, batch.source], padded[1, batch.source], padded[2, batch.source] = columns
        labels, scores, percentiles = padded
    answer = {
        "labels": labels.tolist(),
        "scores": scores.tolist(),
        "percentiles": percentiles.tolist(),
        "version": max(versions) if versions else cache.listing().totals(group).version,
        "rejected": len(batch.rejected),
        "reasons": _reasons(batch),
    }
    return Response(msgspec.json.encode(answer), media_type="application/json")


def _reasons(batch: Batch) -> list[Reason]:
    return [Reason(index=one.index, reason=one.reason) for one in batch.rejected[:_LISTED_REASONS]]


def _body_schema(layout: Layout) -> dict[str, Any]:
    """The routes read their bodies themselves, for speed, so OpenAPI has to be told what they take."""
    values: list[float | str] = [0.5] * layout.dimensions if layout.has_points else ["printer toner"]
    values += ["2030-01-01T12:00:00Z"] * (layout.width - layout.dimensions)
    example = (
        values if layout.has_vector or not layout.names else dict(zip(layout.names, values, strict=True))
    )
    if layout.group_by and isinstance(example, dict):
        example[layout.group_by] = "north"
    unnamed = (
        {"type": "string"} if layout.text else {"type": "array", "items": {"type": ["number", "string"]}}
    )
    point = {"anyOf": [{"type": "object"}, unnamed]}
    content = {
        "application/json": {"schema": {"type": "array", "items": point}, "example": [example]},
        "application/x-ndjson": {"schema": {"type": "string"}},
        "text/csv": {"schema": {"type": "string"}},
    }
    description = f"Records, each of them {layout.describe()}."
    return {"requestBody": {"required": True, "description": description, "content": content}}
