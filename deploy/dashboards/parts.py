"""What both dashboards are made of. Panels fill rows that are 24 units wide, in the order given."""

from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models.common import BigValueColorMode, LegendDisplayMode, LegendPlacement
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    DataTransformerConfig,
    Panel,
    Threshold,
    ThresholdsMode,
)

from .queries import API, PROMETHEUS, ApiQuery, promql


def board(topic: str, panels: list[Builder[Panel]]) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("d3cas").type(DashboardLinkType.DASHBOARDS).tags(["d3cas"])
    builder = (
        dashboard.Dashboard(f"d3cas {topic}")
        .uid(f"d3cas-{topic}")
        .tags(["d3cas"])
        .link(others.keep_time(True))
        .time("now-30m", "now")
        .refresh("10s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
    )
    for number, panel in enumerate(panels, 1):
        panel.build().id_val = number
        builder.with_panel(panel)
    return builder


def figure(title: str, source: str | ApiQuery, unit: str = "short") -> stat.Panel:
    """One number, as it is now, from PromQL or the API."""
    return (
        stat.Panel()
        .title(title)
        .datasource(PROMETHEUS if isinstance(source, str) else API)
        .with_target(promql(source, title).instant().ref_id("A") if isinstance(source, str) else source)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .color_mode(BigValueColorMode.NONE)
        .unit(unit)
        .span(6)
        .height(4)
    )


def signal(title: str, expression: str, *, below_one: str, from_one: str) -> stat.Panel:
    """A count whose colour says whether all is well."""
    steps = [Threshold(color=below_one), Threshold(value=1, color=from_one)]
    thresholds = dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps)
    return figure(title, expression).color_mode(BigValueColorMode.BACKGROUND).thresholds(thresholds)


def chart(title: str, description: str, unit: str = "short") -> timeseries.Panel:
    panel = timeseries.Panel().title(title).description(description).unit(unit)
    return panel.min(0).legend(legend()).span(12).height(8)


def graph(title: str, description: str, unit: str, *lines: prometheus.Dataquery) -> timeseries.Panel:
    """A chart of metrics."""
    panel = chart(title, description, unit).datasource(PROMETHEUS)
    for letter, line in zip(ascii_uppercase, lines, strict=False):
        panel.with_target(line.range().ref_id(letter))
    return panel


def listing(title: str, query: ApiQuery) -> table.Panel:
    # Infinity puts columns in alphabetical order.
    order = {"indexByName": {name: place for place, name in enumerate(query.columns)}}
    return (
        table.Panel()
        .title(title)
        .datasource(API)
        .with_target(query)
        .with_transformation(DataTransformerConfig(id_val="organize", options=order))
        .span(24)
        .height(8)
    )


def legend() -> common.VizLegendOptions:
    options = common.VizLegendOptions().show_legend(True)
    return options.display_mode(LegendDisplayMode.LIST).placement(LegendPlacement.BOTTOM)
