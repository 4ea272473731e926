"""What the stream holds. What is said of one cluster or group comes from the API, so no metric names it."""

from grafana_foundation_sdk.builders import dashboard, table, timeseries, xychart
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig, FieldColorModeId, VariableRefresh
from grafana_foundation_sdk.models.xychart import SeriesMapping, XYShowMode

from .parts import board, chart, figure, graph, legend, listing
from .queries import API, NUMBER, TEXT, TIME, ApiQuery, promql

_SERIES_BY_CLUSTER = DataTransformerConfig(
    id_val="partitionByValues",
    options={"fields": ["cluster"], "keepFields": False, "naming": {"asLabels": True}},
)
_COLOUR_BY_NAME = dashboard.FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC_BY_NAME)


def build() -> dashboard.Dashboard:
    return (
        board(
            "clusters",
            [
                figure("Clusters", _number("/v1/status", "clusters")),
                figure("Noise share", _number("/v1/clusters", "share", root="noise"), "percentunit"),
                figure("Points seen", _number("/v1/status", "points_seen")),
                figure("Last change", "min(d3cas_commit_age_seconds)", "s"),
                _scatter(),
                _weights(),
                graph(
                    "Cluster count",
                    "Of all groups together.",
                    "short",
                    promql("max(d3cas_clusters)", "clusters"),
                ),
                graph(
                    "Noise share over time",
                    "The share of the faded weight that is in no cluster, of all groups together.",
                    "percentunit",
                    promql("max(d3cas_noise_share)", "noise"),
                ),
                _table(),
                _bursts(),
                _anomalies(),
            ],
        )
        .with_variable(_group())
        .with_variable(dashboard.TextBoxVariable("x").label("Field across").default_value("x"))
        .with_variable(dashboard.TextBoxVariable("y").label("Field up").default_value("y"))
        .annotation(_events("Events", ["birth", "death", "merge", "split"], "ids.0", "purple"))
        .annotation(_events("Bursts", ["burst"], "burst.key", "orange"))
        .annotation(_events("Anomalies", ["anomaly"], "anomaly.id", "red"))
    )


def _group() -> dashboard.QueryVariable:
    names = ApiQuery("/v1/groups", {"group": ("group", TEXT)}, root="groups", of_group=False)
    return (
        dashboard.QueryVariable("group")
        .label("Group")
        .description("Busiest first, as of when the dashboard was loaded. Empty without --group-by.")
        .datasource(API)
        .query({"queryType": "infinity", "query": "", "infinityQuery": names.to_json()})
        .refresh(VariableRefresh.ON_DASHBOARD_LOAD)
    )


def _number(url: str, key: str, root: str = "") -> ApiQuery:
    return ApiQuery(url, {key: (key, NUMBER)}, root)


def _scatter() -> xychart.Panel:
    series = (
        xychart.XYSeriesConfig()
        .x(xychart.XychartXYSeriesConfigX().matcher(_column("x")))
        .y(xychart.XychartXYSeriesConfigY().matcher(_column("y")))
        .size(xychart.XychartXYSeriesConfigSize().matcher(_column("weight")))
    )
    panel = (
        xychart.Panel()
        .title("Micro-clusters now: ${y} against ${x}")
        .description("Name two fields in the boxes above, such as longitude and latitude. -1 is noise.")
        .datasource(API)
        .with_target(ApiQuery("/v1/micro-clusters", aliases={"x": "center_${x}", "y": "center_${y}"}))
        .with_transformation(_SERIES_BY_CLUSTER)
        .mapping(SeriesMapping.AUTO)
        .series([series])
        .show(XYShowMode.POINTS)
        .point_size(xychart.XychartFieldConfigPointSize().min(2).max(12))
        .color_scheme(_COLOUR_BY_NAME)
        .legend(legend())
        .span(12)
        .height(12)
    )
    panel.build().plugin_version = "11.1.0"  # without it, Grafana takes the options for an older panel's
    return panel


def _column(name: str) -> xychart.MatcherConfig:
    return xychart.MatcherConfig().id("byName").options(name)


def _weights() -> timeseries.Panel:
    columns = {"time": ("time", TIME), "cluster": ("cluster", TEXT), "weight": ("weight", NUMBER)}
    return (
        chart("Weights", "Each cluster's faded weight, in the stream's own time. -1 is noise.")
        .datasource(API)
        .with_target(ApiQuery("/v1/history?from=${__from}&to=${__to}", columns))
        .with_transformation(_SERIES_BY_CLUSTER)
        .display_name("${__field.labels.cluster}")
        .color_scheme(_COLOUR_BY_NAME)
        .height(12)
    )


def _table() -> table.Panel:
    columns = {
        "group": ("group", TEXT),
        "id": ("id", NUMBER),
        "name": ("name", TEXT),
        "weight": ("weight", NUMBER),
        "radius": ("radius", NUMBER),
        "first seen": ("first_seen", TIME),
        "last seen": ("last_seen", TIME),
    }
    return listing("Clusters now", ApiQuery("/v1/clusters", columns, root="clusters"))


def _bursts() -> table.Panel:
    columns = {
        "start": ("start", TIME),
        "group": ("group", TEXT),
        "key": ("key", TEXT),
        "cluster": ("cluster", TEXT),
        "peak": ("peak", TIME),
        "end": ("end", TIME),
        "peak count": ("peak_count", NUMBER),
        "expected": ("expected", NUMBER),
        "size": ("size", NUMBER),
    }
    panel = listing("Bursts", ApiQuery("/v1/bursts", columns, root="bursts"))
    return panel.description("Newest first. One that is going on has no end.").span(14)


def _anomalies() -> table.Panel:
    columns = {
        "time": ("time", TIME),
        "group": ("group", TEXT),
        "record": ("anomaly.id", TEXT),
        "percentile": ("anomaly.percentile", NUMBER),
        "oddest field": ("anomaly.fields.0.field", TEXT),
    }
    panel = listing("Anomalies", ApiQuery("/v1/events?kind=anomaly&limit=100", columns, root="events"))
    return panel.description("The last 100. They need --alert-rate.").span(10)


def _events(name: str, kinds: list[str], tag: str, colour: str) -> dashboard.AnnotationQuery:
    """Grafana reads an annotation's text as HTML, so a key or an id goes in its tags."""
    columns = {"time": ("time", TIME), "text": ("kind", TEXT), "tags": (tag, TEXT)}
    return (
        dashboard.AnnotationQuery()
        .name(name)
        .datasource(API)
        .target(ApiQuery(f"/v1/events?kind={'&kind='.join(kinds)}", columns, root="events"))
        .enable(True)
        .icon_color(colour)
    )
