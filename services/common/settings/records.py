"""What is read from a record."""

from dataclasses import replace
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from d3cas.errors import InputError
from d3cas.parameters import Metric

from ..setting_types import Conditions, Names
from .base import Settings

if TYPE_CHECKING:  # imported on use, so that `d3cas --help` loads no heavy library
    from ..layout import Layout

_NOT_FOR_TEXT = ("fields", "dimensions", "lat", "lon", "metric", "weight")


class RecordSettings(Settings):
    """Which parts of a record are its features and its time."""

    fields: Names | None = Field(None, description="The features, such as x,y or position.x or embedding.")
    dimensions: int | None = Field(
        None, gt=0, description="How many numbers a point has, for arrays or a vector field."
    )
    lat: str | None = Field(None, description="The field that holds the latitude, in degrees.")
    lon: str | None = Field(None, description="The field that holds the longitude, in degrees.")
    text: str | None = Field(
        None, description="The field that holds a text: find topics, not clusters of points."
    )
    time: str | None = Field(
        None, description="The field that holds a record's time. Default: when it was sent."
    )
    date_order: Literal["day-first", "month-first"] | None = Field(
        None, description="How to read a date such as 01/02/2024."
    )
    metric: Metric | None = Field(
        None, description="The distance. Default: geo with --lat and --lon, else euclidean."
    )
    where: Conditions | None = Field(
        None, description="Use only records such as kind=quake, 'kind!=a|b' or 'mag>=2'. Repeatable."
    )
    weight: str | None = Field(None, description="The field that says how many points a record counts as.")
    group_by: str | None = Field(
        None, description="Keep a separate model for each value of this field, such as tenant or city."
    )
    max_groups: int = Field(
        20_000, gt=0, le=100_000, description="With --group-by: past this many groups, new ones are rejected."
    )

    @model_validator(mode="after")
    def _check_features(self) -> Self:
        if self.text and (given := [name for name in _NOT_FOR_TEXT if getattr(self, name)]):
            raise ValueError(f"--text cannot be combined with --{given[0]}")
        if bool(self.lat) != bool(self.lon):
            raise ValueError("give both --lat and --lon")
        if self.lat and (self.fields or self.distance != "geo"):
            raise ValueError("--lat and --lon are the features and imply --metric geo: leave out the others")
        names = self.features
        if names and len(set(names)) < len(names):
            raise ValueError(f"a feature is named twice in {','.join(names)}")
        if names and self.dimensions is not None and self.dimensions < len(names):
            raise ValueError(f"--dimensions is {self.dimensions}, but {len(names)} fields are named")
        if self.group_by and self.group_by in (*(names or ()), self.text, self.time, self.weight):
            raise ValueError(f"--group-by needs a field of its own, but {self.group_by} is already in use")
        return self

    @property
    def features(self) -> tuple[str, ...] | None:
        return (self.lat, self.lon) if self.lat and self.lon else self.fields

    @property
    def distance(self) -> Metric:
        return self.metric or ("geo" if self.lat else "euclidean")

    @property
    def clusters(self) -> bool:
        """Whether anything was named to cluster."""
        return bool(self.features or self.dimensions or self.text)

    def layout(self) -> "Layout":
        from d3cas.checks import MAX_DIMENSIONS
        from d3cas.text.summariser import MAP_DIMENSIONS

        from ..layout import Layout

        dimensions = MAP_DIMENSIONS if self.text else self.dimensions or len(self.features or ())
        if not dimensions:
            raise InputError(
                "say which fields are the features: --fields x,y (D3CAS_FIELDS), --lat and --lon for places, "
                "--dimensions N (D3CAS_DIMENSIONS) for arrays of numbers, or --text FIELD (D3CAS_TEXT)"
            )
        if dimensions > MAX_DIMENSIONS:
            raise InputError(f"points may have up to {MAX_DIMENSIONS} dimensions, not {dimensions}")
        if self.distance == "geo" and dimensions != 2:
            raise InputError(f"the geo metric takes a latitude and a longitude, not {dimensions} features")
        layout = Layout(self.features, dimensions, self.time, self.distance, date_order=self.date_order)
        return replace(
            layout, where=self.where or (), weight=self.weight, text=self.text, group_by=self.group_by
        )


class MemberSettings(RecordSettings):
    """What is told of a record besides its point."""

    id: str | None = Field(None, description="The field that names a record. Default: its Kafka key.")
    keep: Names | None = Field(
        None, max_length=32, description="The fields to show with a cluster's members, such as title,user."
    )
    count_by: str | None = Field(
        None, description="Count the values of this field, such as query or url, and warn of their bursts."
    )

    @model_validator(mode="after")
    def _check_metric(self) -> Self:
        if self.count_by and self.metric and not self.clusters:
            raise ValueError("--metric needs features: give --fields, or leave it out to count keys alone")
        return self

    @property
    def carried(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.id, *(self.keep or ()), self.count_by)))

    def layout(self) -> "Layout":
        from ..layout import Layout

        if self.count_by and not self.clusters:
            layout = Layout((), 1, self.time, date_order=self.date_order)
            layout = replace(layout, where=self.where or (), weight=self.weight, group_by=self.group_by)
        else:
            layout = super().layout()
        return replace(layout, id=self.id, keep=self.keep or (), count_by=self.count_by)
