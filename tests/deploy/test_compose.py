import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest

from d3cas_services.common.settings import EngineSettings, MasterSettings
from tests.deploy.compose import SECRETS, ComposeKafka, ComposeRedis, is_healthy, read_services, swap
from tests.support import free_port, wait_until
from tests.support.deployment import Addresses, Deployment
from tests.support.process import clean_env

SERVICE_PORT = 8000


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    return read_services(tmp_path_factory.mktemp("compose"))


def test_ports_are_published_to_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    # Compose 1 prints a port as text, and later versions as a mapping.
    hosts = [port.split(":")[0] if isinstance(port, str) else port.get("host_ip") for port in ports]
    assert set(hosts) == {"127.0.0.1"}


@pytest.mark.parametrize("missing", SECRETS)
def test_no_password_or_token_has_a_default(tmp_path, capfd, missing):
    with pytest.raises(subprocess.CalledProcessError):
        read_services(tmp_path, secrets=SECRETS | {missing: ""})
    assert missing in capfd.readouterr().err


def test_prometheus_and_grafana_hold_only_the_token_that_reads(services):
    for name in ("prometheus", "grafana"):
        held = set(services[name]["environment"].values())
        assert SECRETS["D3CAS_READ_TOKEN"] in held
        assert held.isdisjoint({SECRETS["D3CAS_API_TOKEN"], SECRETS["D3CAS_REDIS_PASSWORD"]})


def test_nothing_stops_workers_and_masters_from_scaling(services):
    for name in ("worker", "master"):
        assert {"ports", "container_name"}.isdisjoint(services[name])


def test_generated_points_arrive_only_on_request(services):
    assert services["producer"]["profiles"] == ["demo"]


def test_every_model_setting_can_be_given_and_every_variable_is_a_setting(services):
    passed = {name.removeprefix("D3CAS_").lower() for name in services["master"]["environment"]}
    assert EngineSettings.model_fields.keys() - {"config"} <= passed <= MasterSettings.model_fields.keys()


def test_places_can_replace_the_default_fields(tmp_path, monkeypatch):
    services = read_services(tmp_path, "D3CAS_FIELDS=\nD3CAS_LAT=north\nD3CAS_LON=east\n")
    for name, value in services["master"]["environment"].items():
        monkeypatch.setenv(name, value)
    assert MasterSettings.load().layout().fields == ("north", "east")


@pytest.mark.timeout(600)  # compiles every kernel afresh
def test_compose_commands_turn_the_generated_stream_into_clusters(services, tmp_path):
    kernels = tmp_path / "kernels"
    image_env = {"NUMBA_CACHE_DIR": kernels}
    subprocess.check_call([sys.executable, "-m", "d3cas.warm_up"], env=clean_env(image_env))
    shipped = set(kernels.rglob("*.nbc"))
    kafka = ComposeKafka(tmp_path / "kafka", services["kafka"])
    redis = ComposeRedis(tmp_path / "redis", services["redis"])

    with ExitStack() as cleanup:
        for name, server in {"kafka": kafka, "redis": redis}.items():
            cleanup.callback(server.kill)
            server.start()
            assert is_healthy(services[name], server.swaps)
        deployment = cleanup.enter_context(Deployment(Addresses(kafka.address, redis.address), tmp_path))

        def start(name):
            service, ports = services[name], kafka.swaps | redis.swaps | {SERVICE_PORT: free_port()}
            env = {key: swap(value, ports) for key, value in service["environment"].items()}
            deployment.spawn([swap(word, ports) for word in service["command"]], env | image_env)
            return service, ports

        workers = ["worker"] * services["worker"]["deploy"]["replicas"]
        _, *checked = [start(name) for name in ["producer", *workers, "master", "api"]]
        wait_until(lambda: all(is_healthy(*container) for container in checked), timeout=120, interval=0.5)
        _, api_ports = checked[-1]
        url = f"http://127.0.0.1:{api_ports[SERVICE_PORT]}/v1/clusters"
        assert httpx.get(url).status_code == 401
        token = {"authorization": f"Bearer {SECRETS['D3CAS_API_TOKEN']}"}
        wait_until(
            lambda: len(httpx.get(url, headers=token).json()["clusters"]) >= 2, timeout=120, interval=0.5
        )

        assert [process.stop() for process in deployment.processes] == [0] * len(deployment.processes)
        assert not any(is_healthy(*container) for container in checked)

    assert not is_healthy(services["kafka"], kafka.swaps)
    assert not is_healthy(services["redis"], redis.swaps)
    assert shipped
    assert set(kernels.rglob("*.nbc")) == shipped, "d3cas.warm_up misses a kernel"
