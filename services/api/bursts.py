"""The routes that tell of bursts, and forecast a key's or a cluster's counts."""

from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Self

from fastapi import FastAPI, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field, model_validator

from d3cas.counts.clusters import NOISE
from d3cas.counts.keys import WATCHED
from d3cas.counts.series import KEPT_BURSTS

from ..common.decoding.keys import MAX_KEY
from ..common.replies import Count, Forecast
from ..common.state.rates import Watched
from .cache import SnapshotCache
from .questions import GroupName, OfGroup
from .reads import CACHED, MISSING, answer_with
from .rendered import Rendered

MAX_STEPS = 1000


class ListedBurst(BaseModel):
    group: str | None
    key: str | None
    cluster: int | None
    start: float
    peak: float
    end: float | None = Field(description="Null while it lasts.")
    size: float = Field(description="The count beyond the expected, so far.")
    peak_count: float
    expected: float = Field(description="For one bucket, at the start.")


class Bursts(BaseModel):
    bucket: float | None = Field(
        description="In seconds; null until a master has run, or until any group has a burst."
    )
    late: float | None = Field(
        description="Records that came after their bucket closed; null for all groups."
    )
    bursts: list[ListedBurst]


class Subject(OfGroup, frozen=True):
    key: str | None = Field(None, min_length=1, description="A value of the --count-by field.")
    cluster: int | None = Field(None, ge=0, description="A cluster's or a topic's id.")
    steps: int = Field(4, ge=1, le=MAX_STEPS, description="How many buckets ahead.")

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if (self.key is None) == (self.cluster is None):
            raise ValueError("give either key or cluster")
        return self


def add_bursts(app: FastAPI, cache: SnapshotCache) -> None:
    @app.get("/v1/bursts", response_model=Bursts, responses=CACHED | MISSING, tags=["bursts"])
    def bursts(
        request: Request, group: GroupName, limit: Annotated[int, Query(ge=1, le=KEPT_BURSTS)] = KEPT_BURSTS
    ) -> Response:
        """The bursts of keys and of clusters, newest first: of one group, or of all."""
        is_all = cache.group_by and not group
        found, bucket, late = list[ListedBurst](), None, 0.0
        for name in _bursting(cache, limit) if is_all else [cache.entry(group).name]:
            with suppress(HTTPException):  # the group has been dropped
                if watched := cache.watched(name):
                    found += _bursts(watched, name)
                    bucket, late = watched.keys.seconds, watched.late
        found.sort(key=lambda one: (one.start, one.size), reverse=True)
        answer = Bursts(bucket=bucket, late=None if is_all else late, bursts=found[:limit])
        return answer_with(cache, Rendered.of(answer.model_dump()), request)

    @app.get(
        "/v1/forecast",
        response_model=Forecast,
        responses=CACHED | MISSING,
        tags=["bursts"],
    )
    def forecast(request: Request, subject: Annotated[Subject, Query()]) -> Response:
        """The counts of the last closed buckets, and those expected in the next."""
        group = (
            subject.group if subject.cluster is None else cache.home_of(subject.cluster, subject.group).group
        )
        watched, name = cache.watched(group), subject.key[:MAX_KEY] if subject.key else str(subject.cluster)
        series = None if watched is None else watched.keys if subject.key else watched.clusters
        if series is None or name not in series.rows:
            who = f"the {WATCHED:,} busiest keys of --count-by" if subject.key else "the live clusters"
            raise HTTPException(404, f"there are no counts of it: {who} have them, once a bucket has closed")
        recent, ahead = (
            [Count(one.time, one.number) for one in counts] for counts in series.outlook(name, subject.steps)
        )
        return answer_with(cache, Rendered.of(Forecast(series.seconds, recent, ahead)), request)


def _bursting(cache: SnapshotCache, limit: int) -> list[str]:
    """The groups of the newest bursts in the feed, which spares reading the counts of all the others."""
    names = (event.group for event in reversed(cache.events("")) if event.burst and event.group)
    return list(dict.fromkeys(names))[:limit]


def _bursts(watched: Watched, group: str) -> list[ListedBurst]:
    found = [asdict(one) | {"cluster": None} for one in watched.keys.bursts()]
    of_clusters = (one for one in watched.clusters.bursts() if one.key != NOISE)
    found += [asdict(one) | {"key": None, "cluster": one.key} for one in of_clusters]
    return [ListedBurst.model_validate(one | {"group": group or None}) for one in found]
