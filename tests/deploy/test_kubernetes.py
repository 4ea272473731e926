"""What can be known of the manifests without a cluster."""

import kubernetes_validate
import pytest
import yaml

from d3cas_services.common.access import PROBES
from d3cas_services.common.settings import MasterSettings
from tests.deploy.compose import ROOT, read_services

ITEMS = yaml.safe_load((ROOT / "deploy/kubernetes.yml").read_text())["items"]
SPECS = {(item["kind"], item["metadata"]["name"]): item.get("spec", item) for item in ITEMS}
SERVICES = ("worker", "master", "api")


def pod_of(service):
    return SPECS["Deployment", f"d3cas-{service}"]["template"]


@pytest.mark.parametrize("item", ITEMS, ids=lambda item: f"{item['kind']}-{item['metadata']['name']}")
def test_manifests_fit_the_schema(item):
    assert kubernetes_validate.validate(item, "1.33", strict=True)


def test_selectors_find_their_own_pods():
    for service in SERVICES:
        selector = SPECS["Deployment", f"d3cas-{service}"]["selector"]["matchLabels"]
        assert selector == pod_of(service)["metadata"]["labels"] == {"app": f"d3cas-{service}"}
    assert SPECS["Service", "d3cas"]["selector"] == pod_of("api")["metadata"]["labels"]


def test_pods_run_the_commands_that_the_compose_test_runs_and_are_probed_where_they_listen(tmp_path):
    composed = read_services(tmp_path)
    for service in SERVICES:
        [container] = pod_of(service)["spec"]["containers"]
        [port] = container["ports"]
        assert container["command"] == composed[service]["command"]
        assert str(port["containerPort"]) in container["command"]
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert container[probe]["httpGet"]["path"] in PROBES  # the paths that need no token
            assert container[probe]["httpGet"]["port"] == port["name"]


def test_the_config_map_holds_valid_settings(monkeypatch):
    for name, value in SPECS["ConfigMap", "d3cas"]["data"].items():
        assert name.removeprefix("D3CAS_").lower() in MasterSettings.model_fields
        monkeypatch.setenv(name, value)
    assert MasterSettings.load().layout().fields == ("x", "y")
