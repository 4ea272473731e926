"""`/v1/groups`: the values of --group-by that have a model."""

from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from pydantic import BaseModel, Field

from ..common.replies import Group
from ..common.state.entry import Entry
from .cache import SnapshotCache
from .listing import points_waiting
from .questions import OfGroup
from .reads import CACHED, MISSING, answer_with
from .rendered import Rendered


class Selection(OfGroup, frozen=True):
    q: str = Field("", description="Only names that contain this, in any letter case. An equal one is first.")
    limit: int | None = Field(None, ge=0, description="At most so many; without it, all.")
    offset: int = Field(0, ge=0, description="Leave out the first so many.")


class Groups(BaseModel):
    version: int = Field(description="The newest of any group.")
    group_by: str | None = Field(description="The field; null if the stream has no groups.")
    count: int = Field(description="Of all groups.")
    matches: int = Field(description="Of those that were asked for, before offset and limit.")
    max_groups: int
    groups: list[Group] = Field(description="Those with the most points first.")


def add_groups(app: FastAPI, cache: SnapshotCache) -> None:
    # Not async: a long list takes a while to render.
    @app.get(
        "/v1/groups",
        response_model=Groups,
        responses=CACHED | MISSING,
        tags=["clusters"],
    )
    def groups(request: Request, asked: Annotated[Selection, Query()]) -> Response:
        """The groups of a stream with --group-by, busiest first."""
        listing, wanted = cache.listing(), asked.q.casefold()
        entries = [cache.entry(asked.group)] if asked.group else listing.busiest
        matches = [entry for entry in entries if wanted in entry.name.casefold()]
        matches.sort(key=lambda entry: entry.name != asked.q)  # or "1" would hide among thousands
        answer = {
            "version": listing.status.version,
            "group_by": cache.group_by,
            "count": listing.count,
            "matches": len(matches),
            "max_groups": listing.status.max_groups,
            "groups": list(map(_row, matches[asked.offset :][: asked.limit])),
        }
        return answer_with(cache, Rendered.of(answer), request)


def _row(entry: Entry) -> Group:
    return Group(
        group=entry.name,
        points_seen=entry.points_seen,
        points_waiting=points_waiting(entry),
        version=entry.version,
        as_of=entry.as_of,
        clusters=entry.clusters,
        weight=entry.weight,
        half_life=entry.half_life,
    )
