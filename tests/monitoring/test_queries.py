"""A real Prometheus scrapes a running pipeline, and every query of the dashboards is run against the two."""

import math
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import yaml

from scripts.local_stack.install import require
from tests.deploy.compose import ROOT, SECRETS, read_services
from tests.gateway.serving import MODEL, blobs, clusters_after, start_server
from tests.monitoring.grafana import OF_ALERTS, QUERIES, offered_groups
from tests.page.alerting import ALERTING, BUCKET, BUCKETS, START, events_of, send_alerting_stream
from tests.page.browsing import post, server
from tests.support import free_port, wait_until
from tests.support.deployment import Deployment

CONFIG = ROOT / "deploy/prometheus"
RULES = yaml.safe_load((CONFIG / "alerts.yml").read_text())["groups"][0]["rules"]
TOKENS = {name: value for name, value in SECRETS.items() if name.endswith("TOKEN")}
AWKWARD = "a&b=c #1 + 50% /é?"


def start_prometheus(deployment, folder, ports):
    """The compose file's command and configuration, with our paths and addresses, and quicker."""
    service, port = read_services(folder)["prometheus"], free_port()

    def here(text):
        return re.sub(r"/tmp(?=/read)|(?<==)(/etc)?/prometheus", str(folder), text).replace("$$", "$")

    config = yaml.safe_load(here((CONFIG / "prometheus.yml").read_text()))
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(CONFIG / name) for name in config["rule_files"]]
    for job in config["scrape_configs"]:
        [name] = job.pop("dns_sd_configs")[0]["names"]
        job["static_configs"] = [{"targets": [f"127.0.0.1:{ports[name]}"]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    command = [
        *map(here, service["entrypoint"] + service["command"]),
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    path = f"{Path(require('prometheus')).parent}{os.pathsep}{os.environ['PATH']}"
    deployment.spawn(command, service["environment"] | {"PATH": path})
    return httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1", trust_env=False, timeout=30)


def ask(prometheus, route, **parameters):
    answer = prometheus.get(route, params=parameters).json()
    assert answer["status"] == "success", answer
    return answer["data"].get("result", answer["data"])


@pytest.fixture(scope="module")
def running(stack, tmp_path_factory):
    folder, started = tmp_path_factory.mktemp("monitoring"), time.time()
    with Deployment(stack, folder) as deployment:
        deployment.env |= MODEL | TOKENS | {"D3CAS_HALF_LIFE": "1h"}
        ports = {"worker": free_port(), "master": free_port()}
        for name, port in ports.items():
            deployment.start(name, "--metrics-port", port)
        _, api = start_server(deployment, "api")
        with start_prometheus(deployment, folder, ports | {"api": api.base_url.port}) as prometheus:
            api.headers["authorization"] = f"Bearer {TOKENS['D3CAS_API_TOKEN']}"
            sent = 0

            def scraped_at_work():
                nonlocal sent
                sent += api.post("/v1/points", json=blobs()).json()["accepted"]
                counters = (
                    "d3cas_points_seen_total",
                    "d3cas_worker_points_total",
                    "d3cas_master_cluster_seconds_count",
                )
                with suppress(httpx.TransportError, ValueError):  # while Prometheus starts
                    return all(ask(prometheus, "query", query=f"rate({name}[1m]) > 0") for name in counters)

            wait_until(scraped_at_work, timeout=180, interval=0.5)
            clusters_after(api, sent)
            api.headers["authorization"] = f"Bearer {TOKENS['D3CAS_READ_TOKEN']}"
            yield SimpleNamespace(api=api, prometheus=prometheus, started=started, sent=sent)


def test_prometheus_scrapes_every_service_and_counts_every_point(running):
    up = {one["metric"]["job"] for one in ask(running.prometheus, "query", query="up == 1")}
    assert up == {"d3cas-api", "d3cas-master", "d3cas-worker"}
    for counter in ("d3cas_points_seen_total", "d3cas_worker_points_total"):
        wait_until(lambda name=counter: ask(running.prometheus, "query", query=f"{name} == {running.sent}"))


@pytest.mark.parametrize("query", [query for query in QUERIES if "expr" in query.target], ids=str)
def test_promql_gives_its_panel_numbers_and_the_labels_of_its_legend(running, query):
    expression = query.fill(query.target["expr"], __rate_interval="1m")
    if query.panel["type"] == "stat":
        assert query.target["instant"]
        found = [
            one | {"values": [one["value"]]} for one in ask(running.prometheus, "query", query=expression)
        ]
    else:
        assert (query.panel["type"], query.target["range"]) == ("timeseries", True)
        now = int(time.time()) + 1
        found = ask(running.prometheus, "query_range", query=expression, start=now - 120, end=now, step=1)
    legends = [
        re.sub(r"{{(\w+)}}", r"{\1}", query.target["legendFormat"]).format(**one["metric"]) for one in found
    ]
    assert len(set(legends)) == len(found) > 0
    assert all(any(math.isfinite(float(value)) for _, value in one["values"]) for one in found)


@pytest.fixture(scope="module")
def grouped(tmp_path_factory):
    started, model = time.time(), {"fields": "x,y", "eps": 1, "min_weight": 20, "half_life": "1h"}
    with server(tmp_path_factory.mktemp("grouped"), **model, group_by="shop") as api:
        for shop, points in {"a": blobs()[:300], AWKWARD: blobs()}.items():
            post(api, [{"x": x, "y": y, "shop": shop} for x, y in points])
        yield SimpleNamespace(api=api, started=started, sent=len(blobs()))


def test_the_variable_offers_the_groups_busiest_first_or_none(running, grouped):
    assert (offered_groups(grouped.api), offered_groups(running.api)) == ([AWKWARD, "a"], [])


@pytest.mark.parametrize(("source", "group"), [("running", ""), ("grouped", AWKWARD)], ids=["one", "grouped"])
@pytest.mark.parametrize(
    "query", [one for one in QUERIES if "url" in one.target and one not in OF_ALERTS], ids=str
)
def test_the_api_gives_its_panel_the_columns_that_it_needs(request, source, group, query):
    service = request.getfixturevalue(source)
    start, end = service.started, time.time() + 1
    table = query.table(service.api, group, __from=int(start * 1000), __to=int(end * 1000))

    for kind, values in table.values():
        match kind:
            case "number":
                assert all(math.isfinite(value) for value in values)
            case "timestamp_epoch_s":
                assert all(start <= value <= end for value in values)
            case _:
                assert all(isinstance(value, str | int | None) for value in values)
    kinds = {name: kind for name, (kind, _) in table.items()}
    match query.panel["type"]:
        case "xychart":
            [series] = query.panel["options"]["series"]
            assert [kinds[series[part]["matcher"]["options"]] for part in ("x", "y", "size")] == [
                "number"
            ] * 3
        case "timeseries":
            assert {"timestamp_epoch_s", "number"} <= set(kinds.values())
            assert table["time"][1] == sorted(table["time"][1])
        case "annotation":
            assert (kinds["time"], kinds["text"]) == ("timestamp_epoch_s", "string")
            assert "birth" in table["text"][1]
        case "stat":
            [(key, (_, [value]))] = table.items()
            assert value == pytest.approx(
                {"clusters": 3, "share": 0, "points_seen": service.sent}[key], abs=0.05
            )
        case other:
            assert (other, table["group"][1]) == ("table", [group or None] * 3)
    for step in query.panel.get("transformations", []):
        if step["id"] == "partitionByValues":
            [field] = step["options"]["fields"]
            assert len(set(table[field][1]) - {-1}) >= 3


@pytest.fixture(scope="module", params=["", AWKWARD], ids=["one", "grouped"])
def alerting(request, tmp_path_factory):
    """A burst needs a past, so this stream has times of its own."""
    group = request.param
    with server(tmp_path_factory.mktemp("alerting"), **ALERTING, group_by="shop" if group else None) as api:
        send_alerting_stream(api, "quake", group)
        wait_until(lambda: "quake" in [one["anomaly"]["id"] for one in events_of(api, "anomaly")])
        yield api, group


@pytest.mark.parametrize("query", OF_ALERTS, ids=str)
def test_bursts_and_anomalies_reach_their_tables_and_annotations(alerting, query):
    api, group = alerting
    table = query.table(api, group)

    for kind, values in table.values():
        if kind == "timestamp_epoch_s":
            assert all(START <= value <= START + BUCKETS * BUCKET for value in values if value is not None)
        elif kind == "number":
            assert all(math.isfinite(value) for value in values)
    [naming] = {"tags", "key", "record"} & table.keys()
    assert "quake" in table[naming][1]
    if query.panel["type"] == "annotation":
        assert set(table["text"][1]) in ({"burst"}, {"anomaly"})
    else:
        assert set(table["group"][1]) == {group or None}


def test_the_rules_read_metrics_that_exist_and_find_no_fault_in_the_idle_pipeline(running, grouped):
    metrics = {name for rule in RULES for name in re.findall(r"d3cas_\w+", rule["expr"])}
    missing = {name for name in metrics if not ask(running.prometheus, "query", query=name)}
    assert missing == {"d3cas_groups", "d3cas_max_groups"}
    of_groups = grouped.api.get("/metrics").text
    assert all(f"\n{name} " in of_groups for name in missing) and AWKWARD not in of_groups

    def quiet():
        [group] = ask(running.prometheus, "rules")["groups"]
        return [(rule["health"], rule["state"]) for rule in group["rules"]] == [("ok", "inactive")] * len(
            RULES
        )

    wait_until(quiet)
    wait_until(lambda: ask(running.prometheus, "query", query="d3cas_lag_offsets == 0"))
