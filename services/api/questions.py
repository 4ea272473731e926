"""The query strings that name a group, ask about the past, or ask for another clustering."""

import math
import re
from typing import Annotated, Literal, Self

from fastapi import Depends, Query
from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema, model_validator

from ..common.setting_types import parse_duration
from ..common.times import parse_time

MAX_K = 256
_LOST_PLUS = re.compile(r"(?<=:\d\d)(\.\d+)? (?=\d\d(:?\d\d)?$)")  # a URL reads the + of +02:00 as a space
_CONFLICTS = {
    "at": ("window", "from", "to", "eps", "min_weight", "k"),
    "window": ("from",),
    "k": ("eps", "min_weight"),
}


def _parse_time(text: object) -> float:
    return parse_time(_LOST_PLUS.sub(r"\1+", str(text)))


_AS_TEXT = WithJsonSchema({"type": "string"})
Time = Annotated[float, BeforeValidator(_parse_time), _AS_TEXT]
Length = Annotated[float, BeforeValidator(parse_duration), _AS_TEXT]


_GROUP = "A value of the --group-by field; /v1/groups lists them. An empty one is the same as none."


async def _group_in(group: Annotated[str, Query(description=_GROUP)] = "") -> str:
    return group


GroupName = Annotated[str, Depends(_group_in)]


class OfGroup(BaseModel, frozen=True):
    group: str = Field("", description=_GROUP)


class Period(OfGroup, frozen=True):
    start: Time | None = Field(None, alias="from", description="ISO 8601, or epoch seconds or milliseconds.")
    end: Time | None = Field(None, alias="to", description="Likewise; without it, up to now.")

    @property
    def bounds(self) -> tuple[float, float]:
        return -math.inf if self.start is None else self.start, math.inf if self.end is None else self.end

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.bounds[0] > self.bounds[1]:
            raise ValueError("from must not be later than to")
        return self


class Question(Period, frozen=True):
    at: Time | None = Field(None, description="What was served at this time.")
    window: Length | None = Field(None, description="The points of the last 15m, 2h or 7d, unfaded.")
    eps: float | None = Field(None, ge=1e-30, le=1e30, description="Try this eps.")
    min_weight: float | None = Field(None, ge=1e-30, le=1e30, description="Try this minimum weight.")
    k: int | None = Field(None, ge=1, le=MAX_K, description="Weighted k-means, with this many clusters.")
    format: Literal["json", "geojson"] = Field("json", description="GeoJSON has outlines of geo clusters.")

    @property
    def is_plain(self) -> bool:
        return not self.model_dump(exclude_defaults=True, exclude={"group"})

    @property
    def has_span(self) -> bool:
        return (self.window, self.start, self.end) != (None, None, None)

    @property
    def retunes(self) -> bool:
        return (self.eps, self.min_weight) != (None, None)

    def span(self, now: float) -> tuple[float, float]:
        start, end = self.bounds
        return (
            (start, end) if self.window is None else ((now if self.end is None else end) - self.window, end)
        )

    @model_validator(mode="after")
    def _check_conflicts(self) -> Self:
        given = self.model_dump(by_alias=True, exclude_none=True)
        for name, others in _CONFLICTS.items():
            if name in given and (clashing := [other for other in others if other in given]):
                raise ValueError(f"{name} cannot be combined with {' or '.join(clashing)}")
        return self
