"""Queries for the two data sources in grafana/provisioning: Prometheus, and the API through Infinity."""

from dataclasses import dataclass, field

from grafana_foundation_sdk.builders import prometheus
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models.common import DataSourceRef

PROMETHEUS = DataSourceRef(type_val="prometheus", uid="d3cas-prometheus")
API = DataSourceRef(type_val="yesoreyeram-infinity-datasource", uid="d3cas-api")

TEXT, NUMBER, TIME = "string", "number", "timestamp_epoch_s"

# Without groups the variable is empty, which the API takes for none.
_GROUP = "group=${group:percentencode}"


def promql(expression: str, legend: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(PROMETHEUS).expr(expression).legend_format(legend)


@dataclass
class ApiQuery(Dataquery, Builder[Dataquery]):
    """Rows from a route of the API. The SDK has no builder for Infinity, so this is its own.

    `root` is the key that holds the rows, if any. `columns` gives each column's key in a row and its type;
    without it, every key is a column. `aliases` are more names for columns, and may hold variables.
    It asks about the dashboard's chosen group, unless `of_group` is false.
    """

    url: str
    columns: dict[str, tuple[str, str]] = field(default_factory=dict)
    root: str = ""
    aliases: dict[str, str] = field(default_factory=dict)
    of_group: bool = True

    def build(self) -> Dataquery:
        return self

    def to_json(self) -> dict[str, object]:
        return {
            "refId": "A",
            "datasource": API,
            "type": "json",
            "source": "url",
            "parser": "backend",
            "format": "dataframe",
            "url": f"{self.url}{'&' if '?' in self.url else '?'}{_GROUP}" if self.of_group else self.url,
            "url_options": {"method": "GET"},
            "root_selector": self.root,
            "columns": [
                {"text": name, "selector": key, "type": kind} for name, (key, kind) in self.columns.items()
            ],
            "computed_columns": [
                {"text": name, "selector": f"[{key}]", "type": NUMBER} for name, key in self.aliases.items()
            ],
        }
