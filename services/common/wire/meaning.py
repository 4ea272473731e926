"""The settings that workers, the master and a saved model must agree on."""

from typing import Self

import msgspec

from d3cas.model import Model
from d3cas.text.model import TextModel

from ..settings import ModelSettings


class Meaning(msgspec.Struct, frozen=True):
    """The settings without which a summary's numbers mean something else."""

    fields: tuple[str, ...] | None
    dimensions: int
    metric: str
    scale: str
    time: str | None
    text: str | None = None
    group_by: str | None = None

    @classmethod
    def of(cls, settings: ModelSettings) -> Self:
        layout = settings.layout()
        features = (layout.fields, layout.dimensions, layout.metric, settings.scale)
        return cls(*features, layout.time, layout.text, layout.group_by)

    @property
    def model_class(self) -> type[Model]:
        return TextModel if self.text else Model

    @property
    def axes(self) -> tuple[str, ...] | None:
        """A name for each dimension; those of a vector have none."""
        return self.fields if len(self.fields or ()) == self.dimensions else None

    def differences(self, ours: "Meaning") -> str:
        """Such as `--fields x,y (here: a,b)`; empty if there are none."""
        pairs = ((name, getattr(self, name), getattr(ours, name)) for name in self.__struct_fields__)
        return ", ".join(
            f"--{name.replace('_', '-')} {_as_typed(a)} (here: {_as_typed(b)})"
            for name, a, b in pairs
            if a != b
        )


def _as_typed(value: object) -> str:
    return ",".join(value) if isinstance(value, tuple) else str(value or "unset")
