"""The dashboards, rules and metrics, as far as they can be checked with no service running."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import yaml
from fastapi import FastAPI
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from d3cas.summariser import Summariser
from d3cas_services.api.cache import SnapshotCache
from d3cas_services.api.health import add_health
from d3cas_services.common.file_store import FileStore
from d3cas_services.common.settings import EngineSettings
from d3cas_services.common.wire.bundle import Bundle
from d3cas_services.offline_master import Master
from scripts.local_stack.install import require
from tests.deploy.compose import ROOT, SECRETS, read_services
from tests.monitoring.grafana import DASHBOARDS, QUERIES, SOURCES


def test_the_committed_dashboards_are_what_the_generator_writes(tmp_path):
    subprocess.check_call([sys.executable, "-m", "deploy.dashboards", tmp_path], cwd=ROOT)
    written, committed = ({f.name: f.read_text() for f in each.iterdir()} for each in (tmp_path, DASHBOARDS))
    assert written == committed, "run python -m deploy.dashboards"


def test_every_query_goes_to_a_provisioned_data_source():
    used = {(query.target["datasource"]["uid"], query.target["datasource"]["type"]) for query in QUERIES}
    assert used == {(uid, source["type"]) for uid, source in SOURCES.items()}


def test_grafana_is_given_its_dashboards_and_its_token(tmp_path):
    grafana = read_services(tmp_path)["grafana"]
    [provider] = yaml.safe_load((DASHBOARDS / "../provisioning/dashboards/d3cas.yml").read_text())[
        "providers"
    ]
    assert any(
        str(DASHBOARDS) in str(volume) and provider["options"]["path"] in str(volume)
        for volume in grafana["volumes"]
    )
    variable = SOURCES["d3cas-api"]["secureJsonData"]["bearerToken"].removeprefix("$")
    assert grafana["environment"][variable] == SECRETS["D3CAS_READ_TOKEN"]


def test_promtool_accepts_the_configuration_and_passes_the_rules_tests():
    promtool = require("promtool")
    subprocess.check_call(
        [promtool, "check", "config", "--syntax-only", ROOT / "deploy/prometheus/prometheus.yml"]
    )
    subprocess.check_call([promtool, "test", "rules", ROOT / "tests/monitoring/alerts_test.yml"])


def test_series_stay_the_same_however_many_clusters_come_and_go(tmp_path):
    settings = EngineSettings.load(fields="x,y", eps=0.5, min_weight=10, half_life="1s")
    store, app, random = FileStore(tmp_path), FastAPI(), np.random.default_rng(0)
    assert store.acquire()
    master, cache = Master(settings, store), SnapshotCache(store, settings.layout())
    add_health(app, cache, SimpleNamespace(missing=None))

    def series():
        assert cache.refresh() is None
        families = text_string_to_metric_families(TestClient(app).get("/metrics").text)
        return frozenset((one.name, *one.labels.items()) for family in families for one in family.samples)

    assert ("d3cas_noise_share",) not in series()  # or the first points would look like a jump
    ids, seen = set(), set()
    for turn in range(1, 16):
        summariser = Summariser(settings.parameters(), 2)
        for place in range(turn):
            summariser.add(random.normal((10 * turn, 10 * place), 0.1, (50, 2)), 60.0 * turn)
        master.merge(Bundle.of(summariser.flush()))
        master.advance(60.0 * turn)
        ids |= {cluster.id for cluster in master.cluster()[0].snapshot.clusters}
        master.commit()
        seen.add(series())
    store.release()

    assert len(ids) > 100
    [only] = seen
    assert ("d3cas_noise_share",) in only
