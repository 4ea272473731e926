"""The committed dashboards' queries, and the little of Grafana that it takes to run them."""

import json
import re
from typing import NamedTuple
from urllib.parse import quote

import yaml

from tests.deploy.compose import ROOT

DASHBOARDS = ROOT / "deploy/grafana/dashboards"
_PROVISIONED = yaml.safe_load((ROOT / "deploy/grafana/provisioning/datasources/d3cas.yml").read_text())
SOURCES = {source["uid"]: source for source in _PROVISIONED["datasources"]}


class Query(NamedTuple):
    panel: dict
    target: dict
    variables: dict

    def __str__(self):
        return f"{self.panel['title']}-{self.panel['type']}-{self.target['refId']}"

    def fill(self, text, **built_in):
        """The text with its variables' values. One that is not defined raises KeyError."""

        def value(found):
            plain = str((self.variables | built_in)[found[1]])
            return quote(plain, safe="") if found[2] else plain

        return re.sub(r"\$\{?(\w+)(:percentencode)?\}?", value, text)

    def table(self, api, group="", **built_in):
        """What its panel gets from this API, with this group chosen."""
        url = self.fill(self.target["url"], group=group, **built_in)
        return columns_of(self, api.get(url).raise_for_status().json())


def _queries():
    for file in sorted(DASHBOARDS.iterdir()):
        board = json.loads(file.read_text())
        variables = {variable["name"]: variable["query"] for variable in board["templating"].get("list", [])}
        for panel in board["panels"]:
            assert panel["targets"]
            yield from (Query(panel, target, variables) for target in panel["targets"])
        for annotation in board["annotations"].get("list", []):
            yield Query({"type": "annotation", "title": annotation["name"]}, annotation["target"], variables)


QUERIES = list(_queries())
OF_ALERTS = [query for query in QUERIES if query.panel["title"] in ("Bursts", "Anomalies")]


def offered_groups(api):
    """The options of the dashboard's variable."""
    target = OF_ALERTS[0].variables["group"]["infinityQuery"]
    [column] = target["columns"]
    rows = api.get(target["url"]).raise_for_status().json()[target["root_selector"]]
    return [_select(row, column["selector"]) for row in rows]


def columns_of(query, answer):
    """The table that Infinity would make of the API's answer: each column's type and values, by its name."""
    root = query.target["root_selector"]
    rows = answer[root] if root else answer
    assert rows
    rows = rows if isinstance(rows, list) else [rows]
    wanted = query.target["columns"] or [{"text": key, "selector": key, "type": "number"} for key in rows[0]]
    table = {one["text"]: (one["type"], [_select(row, one["selector"]) for row in rows]) for one in wanted}
    for computed in query.target["computed_columns"]:
        table[computed["text"]] = table[query.fill(computed["selector"]).strip("[]")]
    return table


def _select(value, path):
    for step in path.split("."):
        if value == []:  # Infinity leaves the cell empty
            return None
        value = value[int(step) if isinstance(value, list) else step]
    return value
