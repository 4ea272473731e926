import re
import shlex
import signal
import socket
import subprocess
import sys
from importlib.metadata import version

import pytest
from rich.console import Console
from typer.main import get_command
from typer.testing import CliRunner

from d3cas import D3CAS
from d3cas_services.cli.main import app
from d3cas_services.cli.picture import Picture
from tests.gateway.serving import blobs, start_server, without_broker
from tests.support import wait_until
from tests.support.process import clean_env

COMMANDS = get_command(app).commands
HEAVY = {"numpy", "numba", "sklearn", "scipy", "fastapi", "confluent_kafka", "redis", "duckdb", "pyarrow"}


@pytest.fixture
def run(tmp_path):
    def run(*arguments, python=(), **env):
        command = [sys.executable, *python, "-m", "d3cas_services.cli", *map(str, arguments)]
        return subprocess.run(
            command, capture_output=True, text=True, env=clean_env(env), cwd=tmp_path, timeout=60
        )

    return run


def test_help_lists_the_commands_and_imports_no_heavy_library(run):
    result = run("--help", python=["-X", "importtime"])
    assert set(COMMANDS) <= set(result.stdout.split())
    assert "...\n" not in result.stdout.partition("Commands:")[2], "a command's first sentence is cut short"
    imported = set(re.findall(r"\| +(\w+)", result.stderr))
    assert "typer" in imported
    assert not imported & HEAVY


def modules_after(code):
    """The top-level modules that a new interpreter holds after running this."""
    script = f"{code}\nimport sys; print(*sys.modules)"
    names = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1].split()
    return {name.partition(".")[0] for name in names}


def test_no_commands_help_imports_a_heavy_library():
    every_help = """
from d3cas_services.cli.main import app
for command in app.registered_commands:
    assert app([command.name, "--help"], standalone_mode=False) == 0
"""
    assert modules_after(every_help) & {"typer", *HEAVY} == {"typer"}


def test_no_service_or_file_command_loads_scikit_learn():
    names = ["cli.up", "cli.files.clustering", "cli.files.producing", "api.service", "online_worker"]
    imports = "\n".join(f"import d3cas_services.{name}" for name in names)
    assert modules_after(imports) & {"numba", "sklearn"} == {"numba"}


@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_help_has_an_example_that_parses(command):
    shown = (
        CliRunner().invoke(app, [command, "--help"]).stdout.partition("Example:\n")[2].partition("\n\n")[0]
    )
    examples = re.findall(r"\bd3cas (\w+) ?([^>|\n]*)", shown)
    assert command in dict(examples)
    for name, arguments in examples:
        COMMANDS[name].make_context(name, shlex.split(arguments))  # raises on a flag that does not exist


def test_version(run):
    assert run("--version").stdout == f"d3cas {version('d3cas')}\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["up"], "--fields x,y"),
        (["api"], "--fields x,y"),
        (["up", "--fields", "x,y", "--half-life", "soon"], "--half-life (D3CAS_HALF_LIFE)"),
        (["up", "--fields", "x,y", "--eps", "-1"], "--eps (D3CAS_EPS): must be greater than 0"),
        (["worker", "--dimensions", "2", "--raw", "float16"], "--raw"),
        (["up", "--config", "absent.toml"], "absent.toml"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(run, tmp_path, arguments, cause):
    result = run(*arguments)
    [line] = result.stderr.splitlines()
    assert (result.returncode, line.startswith("error: "), cause in line) == (2, True, True)
    assert not list(tmp_path.iterdir())


def test_ctrl_c_during_the_imports_prints_nothing(run, tmp_path):
    (tmp_path / "typer.py").write_text("raise KeyboardInterrupt")  # `python -m` looks here first
    result = run("--help")
    assert (result.returncode, result.stderr) == (130, "")


def test_a_port_in_use_is_a_clear_error_and_a_flag_beats_a_variable(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = run("up", "--port", port, D3CAS_PORT="none", D3CAS_FIELDS="x,y")
    assert (result.returncode, result.stderr) == (
        1,
        f"error: port {port} is in use: choose another with --port\n",
    )


def test_the_api_starts_before_kafka_and_redis_and_says_what_it_waits_for(tmp_path):
    with without_broker(tmp_path) as deployment:
        process, client = start_server(deployment, "api", probe="/healthz")
        wait_until(
            lambda: re.search("waiting for.*Redis", process.log()) and "waiting for Kafka" in process.log()
        )
        assert client.get("/readyz").status_code == 503
        for answer in (client.get("/v1/clusters"), client.post("/v1/points", json=[[1, 2]])):
            assert (answer.status_code, answer.headers["retry-after"]) == (503, "2")
        assert process.stop() == 0
        assert "ERROR" not in process.log()


def test_the_demo_shows_clusters_keeps_nothing_and_stops_on_ctrl_c(tmp_path):
    with without_broker(tmp_path) as deployment:
        process, client = start_server(deployment, "demo", env={"D3CAS_FIELDS": "a,b,c"})
        wait_until(lambda: re.search(r"points, [2-9] clusters", process.log()), timeout=120)
        assert str(client.base_url.join("/v1/clusters")) in process.log()
        process.send(signal.SIGINT)
        assert process.wait() == 0
        assert "Traceback" not in process.log()
    assert [path.suffix for path in tmp_path.iterdir()] == [".log"]


def test_the_picture_fits_a_small_terminal_and_marks_clusters_and_noise():
    snapshot = D3CAS(eps=1, min_weight=20).partial_fit([*blobs(), [30, 30]]).snapshot_
    console = Console(width=80, height=24)
    with console.capture() as drawn:
        console.print(Picture().draw(snapshot, 80, 24))
    lines = drawn.get().splitlines()
    assert len(lines) <= 24 - 4
    assert "· │" in lines[1]  # the stray point, at the top right
    assert lines[-3].startswith("│ ●")
    assert lines[-1].startswith("901 points, 3 clusters")
