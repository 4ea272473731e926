"""Imports point down: cli, the three services, common, the library."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
INFRASTRUCTURE = {"confluent_kafka", "redis", "fastapi", "starlette", "uvicorn", "d3cas_services"}
MAY_IMPORT = {
    "common": set(),
    "online_worker": {"common"},
    "offline_master": {"common"},
    "api": {"common"},
    "client": {"common"},
    "cli": {"common", "online_worker", "offline_master", "api"},
}


def imports(folder):
    """Each file under the folder with each full name that it imports, inside functions too."""
    for file in (ROOT / folder).rglob("*.py"):
        package = ".".join(file.parent.relative_to(ROOT).parts).replace("services", "d3cas_services", 1)
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((file, [*module.split("."), alias.name]) for alias in node.names)


def test_library_imports_no_service_or_client():
    assert [(file, name) for file, name in imports("d3cas") if name[0] in INFRASTRUCTURE] == []


def test_loading_the_estimator_loads_no_service_or_client():
    program = "import sys; from d3cas import D3CAS; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert INFRASTRUCTURE.isdisjoint(loaded)


@pytest.mark.parametrize("layer", [file.parent.name for file in ROOT.glob("services/*/__init__.py")])
def test_layer_imports_only_those_below_it(layer):
    forbidden = MAY_IMPORT.keys() - MAY_IMPORT[layer] - {layer}
    ours = [(file, name) for file, name in imports(f"services/{layer}") if name[0] == "d3cas_services"]
    assert [(file, name) for file, name in ours if forbidden.intersection(name[1:2])] == []
