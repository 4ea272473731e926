"""How points are clustered."""

from pydantic import Field

from d3cas.errors import InputError
from d3cas.parameters import MAX_BUDGET, MIN_BUDGET, Parameters, Scale

from ..setting_types import Duration, HalfLife
from .records import MemberSettings, RecordSettings


class ModelSettings(RecordSettings):
    """The parameters of the clustering; all are optional."""

    eps: float | None = Field(
        None, gt=0, description="DBSCAN's neighbourhood radius (metres for geo). Default: automatic."
    )
    min_weight: float | None = Field(
        None, gt=0, description="The weight that makes a place dense. Default: automatic."
    )
    half_life: HalfLife = Field(
        "auto", description="How fast points fade: auto, never, or a time such as 90s or 5m."
    )
    scale: Scale = Field("auto", description="Whether to even out features with unlike units.")
    radius: float | None = Field(
        None, gt=0, description="The radius of a micro-cluster. Default: follows the budget."
    )
    max_micro_clusters: int | None = Field(
        None,
        ge=MIN_BUDGET,
        le=MAX_BUDGET,
        description="The budget of micro-clusters. Default: by the dimensions.",
    )

    def parameters(self) -> Parameters:
        if self.text and (self.radius is not None or (self.eps or 0) >= 1):
            raise InputError("with --text there is no --radius, and --eps is one minus a similarity: below 1")
        chosen = self.model_dump(include={"eps", "min_weight", "scale", "radius", "max_micro_clusters"})
        half_life = None if self.half_life == "never" else self.half_life
        return Parameters(**chosen, half_life=half_life, metric=self.distance)


class EngineSettings(MemberSettings, ModelSettings):
    """A model that runs live."""

    interval: Duration = Field(
        1.0, description="How often the clusters are brought up to date, such as 1s or 250ms."
    )
    retention: Duration = Field(
        30 * 86_400.0, description="How long the past can be asked about, in the data's time. Default: 30d."
    )
    alert_rate: float | None = Field(
        None, ge=1e-5, le=0.1, description="The share of records, such as 0.001, that become anomaly events."
    )
    bucket: Duration = Field(
        60.0, ge=1, le=86_400, multiple_of=1, description="The time that each count covers. Default: 1m."
    )
    searchable: int = Field(
        100_000, ge=0, description="With --text: how many of the newest documents are searched. 0 keeps none."
    )
