"""The routes that take points."""

import asyncio
from concurrent.futures import Future
from typing import Any

import msgspec
import numpy as np
from fastapi import FastAPI, Request, Response

from d3cas.snapshot import Snapshot

from ..common.decoding import Batch, Decoder, Layout
from ..common.summarising import assign
from .bodies import read_body
from .cache import SnapshotCache
from .inlet import Inlet
from .reception import Reception
from .schemas import Prediction, Problem, Reason, Receipt

_LISTED_REASONS = 100
_REFUSALS: dict[int | str, dict[str, Any]] = {code: {"model": Problem} for code in (408, 413, 415, 422)}


def add_posts(app: FastAPI, cache: SnapshotCache, inlet: Inlet, layout: Layout) -> None:
    timed, untimed = Decoder(layout), Decoder(layout, ignore_time=True)
    reception = Reception()
    described: dict[str, Any] = {
        "responses": _REFUSALS,
        "openapi_extra": _body_schema(layout),
        "tags": ["points"],
    }

    def submit(body: bytes, content_type: str) -> tuple[Receipt, list[Future[None]]]:
        batch = read_body(body, content_type, timed)
        receipt = Receipt(accepted=len(batch.points), rejected=len(batch.rejected), reasons=_reasons(batch))
        return receipt, inlet.submit(batch)

    @app.post("/v1/points", **described)
    async def points(request: Request) -> Receipt:
        """Add points to the stream. The answer comes once they are stored durably."""
        receipt, stored = await reception.handle(request, submit)
        await asyncio.gather(*map(asyncio.wrap_future, stored))
        return receipt

    @app.post("/v1/predict", response_model=Prediction, **described)
    async def predict(request: Request) -> Response:
        """Each point's cluster and score under the newest snapshot. It changes nothing."""
        snapshot = cache.current().snapshot
        return await reception.handle(
            request, lambda body, kind: _predict(snapshot, read_body(body, kind, untimed))
        )


def _predict(snapshot: Snapshot, batch: Batch) -> Response:
    """A `Prediction`, encoded here: checking it would take longer than predicting, and on the event loop."""
    labels, scores = assign(snapshot, batch) if len(batch.points) else np.empty((2, 0))
    columns = [labels, scores, snapshot.percentiles(scores)]
    if batch.rejected:
        padded = np.full((3, len(batch.points) + len(batch.rejected)), None)
        padded[0, batch.source], padded[1, batch.source], padded[2, batch.source] = columns
        columns = list(padded)
    answer = {
        "labels": columns[0].tolist(),
        "scores": columns[1].tolist(),
        "percentiles": columns[2].tolist(),
        "version": snapshot.version,
        "rejected": len(batch.rejected),
        "reasons": [reason.model_dump() for reason in _reasons(batch)],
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
