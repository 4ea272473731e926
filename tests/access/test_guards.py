"""Tokens, host names and origins, on the API's port and on a metrics port."""

import subprocess

import httpx
import pytest
from typer.testing import CliRunner

from d3cas.errors import InputError
from d3cas_services.cli.main import app
from d3cas_services.common.monitor import monitoring
from d3cas_services.common.redis_client import make_redis
from d3cas_services.common.settings import ApiSettings, MonitorSettings, UpSettings, WorkerSettings
from tests.gateway.serving import MODEL, start_server, without_broker
from tests.support import free_port
from tests.support.process import clean_env

WRITE, READ = "write-hush", "read-hush"
TOKENS = {"D3CAS_API_TOKEN": WRITE, "D3CAS_READ_TOKEN": READ}
FRIEND, STRANGER = "https://app.example", "https://other.example"


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def read_and_write(client, headers):
    """The statuses of a read, a prediction and a write."""
    posts = [client.post(path, content="0,0", headers=headers) for path in ("/v1/predict", "/v1/points")]
    return [answer.status_code for answer in (client.get("/v1/clusters", headers=headers), *posts)]


def serve(folder, env):
    with without_broker(folder) as deployment:
        process, client = start_server(deployment, "up", env=MODEL | env | {"D3CAS_LOG_LEVEL": "debug"})
        yield client
        assert "hush" not in process.log()


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    env = {"D3CAS_ALLOWED_HOSTS": "proxy.example", "D3CAS_ALLOWED_ORIGINS": FRIEND}
    yield from serve(tmp_path_factory.mktemp("local"), env)


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    yield from serve(tmp_path_factory.mktemp("locked"), TOKENS)


@pytest.mark.parametrize("group", [UpSettings, ApiSettings, WorkerSettings])
def test_listening_beyond_loopback_needs_a_token_or_a_choice(group):
    assert group.load().host == "127.0.0.1"
    for host in ("0.0.0.0", "::", "", "node.example"):
        wide = {"host": host, "metrics_port": 9000}
        with pytest.raises(InputError, match=r"D3CAS_API_TOKEN.*--open-access"):
            group.load(**wide)
        for choice in ({"api_token": WRITE}, {"read_token": READ}, {"open_access": True}):
            assert group.load(**wide, **choice).host == host


@pytest.mark.parametrize(
    ("headers", "statuses"),
    [
        ({}, [401] * 3),
        (bearer(WRITE[:-1]), [401] * 3),
        ({"authorization": "Basic"}, [401] * 3),
        ({"authorization": b"Basic \xff"}, [401] * 3),
        (bearer(READ), [200, 200, 403]),
        (bearer(WRITE), [200] * 3),
        (bearer(READ) | {"host": "api:8000"}, [200, 200, 403]),  # Grafana
        (bearer(WRITE) | {"origin": STRANGER}, [403] * 3),
    ],
)
def test_a_token_gives_its_own_rights_only(locked, headers, statuses):
    assert read_and_write(locked, headers) == statuses


def test_only_probes_are_open(locked):
    paths = {
        *locked.get("/openapi.json", auth=("browser", READ)).json()["paths"],
        "/docs",
        "/openapi.json",
    }
    assert {path for path in paths if locked.get(path).status_code != 401} == {"/healthz", "/readyz"}
    for path in ("/v1/status", "/metrics", "/openapi.json"):
        assert "hush" not in locked.get(path, headers=bearer(READ)).raise_for_status().text


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": STRANGER},
        {"origin": "null"},
        {"host": "localhost:8000", "origin": "http://localhost:3000"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"},
        {"host": "other.example", "origin": "http://other.example", "sec-fetch-site": "same-origin"},
        {"host": "localhost.other.example"},
        {"host": "[broken"},
    ],
)
def test_a_foreign_page_can_neither_read_nor_post(local, headers):
    assert read_and_write(local, headers) == [403] * 3


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"host": "localhost:8000", "origin": "http://localhost:8000"},
        {"host": "[::1]:8000"},
        {"host": "proxy.example", "origin": "https://proxy.example"},
        {"origin": "https://proxy.example", "sec-fetch-site": "same-origin"},  # the proxy rewrote Host
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"},  # a link to us
        {"origin": FRIEND},
    ],
)
def test_programs_our_page_and_a_proxy_get_in(local, headers):
    assert read_and_write(local, headers) == [200] * 3


def test_only_a_named_origin_is_told_that_it_may_read(local):
    for origin, told in ((FRIEND, FRIEND), (STRANGER, None)):
        asking = {"origin": origin, "access-control-request-method": "POST"}
        for answer in (local.options("/v1/points", headers=asking), local.get("/healthz", headers=asking)):
            assert answer.headers.get("access-control-allow-origin") == told


@pytest.mark.parametrize(
    ("token", "said"), [(WRITE, "2 rows accepted"), (READ, "only read"), ("", "API_TOKEN")]
)
def test_produce_sends_the_token(locked, tmp_path, token, said):
    (tmp_path / "points.csv").write_text("x,y\n1,2\n3,4\n")
    command = ["d3cas", "produce", tmp_path / "points.csv", "--api", str(locked.base_url)]
    result = subprocess.run(
        command, env=clean_env({"D3CAS_API_TOKEN": token}), capture_output=True, text=True
    )
    assert said in result.stderr
    assert (result.returncode == 0) == (token == WRITE)


@pytest.mark.parametrize(
    ("token", "refused", "status"), [(READ, {}, 401), (None, {"host": "other.example"}, 403)]
)
def test_a_metrics_port_has_the_same_guard(token, refused, status):
    settings = MonitorSettings.load(metrics_port=free_port(), read_token=token)
    url = f"http://127.0.0.1:{settings.metrics_port}"
    with monitoring(settings), httpx.Client(base_url=url, trust_env=False) as client:
        assert client.get("/metrics", headers=refused).status_code == status
        assert client.get("/healthz", headers=refused).status_code == 200
        assert client.get("/metrics", headers=bearer(READ)).status_code == 200


@pytest.mark.parametrize(
    "flags",
    [
        {"api_token": "hush hush"},
        {"api_token": "hush", "read_token": "hush"},
        {"api_token": ["hush"]},
        {"api_token": "hush", "port": "none"},
        {"kafka_password": "hush"},
        {"kafka": "user:hush@127.0.0.1:9092"},
        {"redis": "http://:hush@127.0.0.1"},
        {"redis": "redis://:hush/hush@127.0.0.1"},
        {"redis": "redis://hush:1/hush@127.0.0.1"},
        {"redis": "redis://127.0.0.1?pasword=hush"},
    ],
)
def test_a_mistake_in_the_settings_quotes_no_secret(flags):
    with pytest.raises(InputError) as refusal:
        make_redis(ApiSettings.load(**flags))
    assert "hush" not in str(refusal.value)


def test_help_quotes_no_secret():
    env = TOKENS | {"D3CAS_REDIS": "redis://:hush@127.0.0.1", "D3CAS_KAFKA_PASSWORD": "hush"}
    text = CliRunner().invoke(app, ["api", "--help"], env=env).stdout
    assert "--api-token" in text
    assert "hush" not in text
