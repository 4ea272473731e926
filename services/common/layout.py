"""What a record holds."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from d3cas.parameters import Metric

from .conditions import Condition
from .times import DateOrder


@dataclass(frozen=True)
class Layout:
    """The features of a point, by name or only by number, and the field that holds its time."""

    fields: tuple[str, ...] | None
    dimensions: int
    time: str | None = None
    metric: Metric = "euclidean"
    # Bare floats do not say how wide they are, so they are read only when this does.
    raw: Literal["float32", "float64"] | None = None
    date_order: DateOrder | None = None
    id: str | None = None
    keep: tuple[str, ...] = ()
    where: tuple[Condition, ...] = ()
    weight: str | None = None
    needs_time: bool = True  # a prediction may leave the time out
    text: str | None = None  # the field of a text stream, whose `dimensions` are those of its map
    count_by: str | None = None
    group_by: str | None = None
    needs_group: bool = True  # a prediction may leave the group out

    def for_prediction(self) -> Self:
        """Only the points matter: no time, weight or condition is read, and the group is optional."""
        return replace(self, where=(), weight=None, needs_time=False, needs_group=False)

    @property
    def timed_by(self) -> str | None:
        """The field that times are read from, if any are."""
        return self.time if self.needs_time else None

    @property
    def only_counts(self) -> bool:
        """Whether there is nothing to cluster. The model then has one dimension, and stays empty."""
        return self.fields == ()

    @property
    def has_points(self) -> bool:
        return not (self.text or self.only_counts)

    @property
    def has_vector(self) -> bool:
        """Whether a field holds a list of numbers. A point is all the fields' numbers, in their order."""
        return 0 < len(self.fields or ()) < self.dimensions

    @property
    def selecting(self) -> tuple[str, ...]:
        """The fields that say whether a record counts, and how much."""
        return (*(condition.field for condition in self.where), *filter(None, [self.weight]))

    @property
    def grouping(self) -> tuple[str, ...]:
        """The field that names a record's group, if there is one."""
        return (self.group_by,) if self.group_by else ()

    @property
    def needs_names(self) -> bool:
        """Whether an array of numbers, or a bare text, lacks something that a record must have."""
        return bool(self.selecting or (self.group_by and self.needs_group))

    @property
    def no_names(self) -> str:
        """Why such a record is rejected."""
        flag = "--where" if self.where else "--weight" if self.weight else "--group-by"
        return f"{flag} needs records with named fields, such as `{(*self.selecting, *self.grouping)[0]}`"

    @property
    def is_flat(self) -> bool:
        """Whether an object is read by taking one value from each of a few keys."""
        names = (*(self.names or ()), *self.grouping)
        plain = self.fields is not None and not any("." in name for name in names)
        return plain and not (self.has_vector or self.selecting or self.count_by)

    @property
    def carried(self) -> tuple[str, ...]:
        """The fields that go with a record, besides its features and its time."""
        return tuple(filter(None, (self.id, *self.keep, self.count_by)))

    @property
    def time_column(self) -> int | None:
        """Where the time stands in a record without names: last, unless it is also a feature."""
        if self.time is None:
            return None
        is_feature = self.time in (self.fields or ()) and not self.has_vector
        return self.fields.index(self.time) if is_feature and self.fields else self.dimensions

    @property
    def width(self) -> int:
        """The number of values in a record without names."""
        return self.dimensions + (self.time_column == self.dimensions)

    @property
    def names(self) -> tuple[str, ...] | None:
        """The name of each of those values, if the features have names."""
        if not self.has_points:
            return tuple(filter(None, (self.text or self.count_by, self.time)))
        if self.fields is None or self.time is None or self.time in self.fields:
            return self.fields
        return (*self.fields, self.time)

    def describe(self) -> str:
        """The expected record, in words for a rejection."""
        if not self.has_points:
            content = f"a text ({self.text})" if self.text else f"a key ({self.count_by})"
            time = f" and its time ({self.time})" if self.timed_by else ""
            return f"a JSON object with {content}{time}"
        numbers = "1 number" if self.dimensions == 1 else f"{self.dimensions} numbers"
        if self.fields and len(self.fields) <= 8:
            numbers += f" ({', '.join(self.fields)})"
        ends_in_time = self.needs_time and self.width > self.dimensions
        return f"{numbers} and then the time ({self.time})" if ends_in_time else numbers
