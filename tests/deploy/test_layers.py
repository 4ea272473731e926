"""Imports point one way: between the layers, between the packages of each, and between any two modules."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = {"d3cas": "d3cas", "services": "d3cas_services"}  # by folder
INFRASTRUCTURE = {"confluent_kafka", "redis", "fastapi", "starlette", "uvicorn", "d3cas_services"}

# The subpackages of a package, lowest first. Each may import only from earlier steps.
ORDERS = {
    "d3cas": [{"bag"}, {"density", "anomalies", "spherical", "bursts"}, {"text"}, {"counts"}],
    "d3cas_services": [{"common"}, {"online_worker", "offline_master", "api", "client"}, {"cli"}],
    "d3cas_services.common": [
        {"settings"},
        {"decoding", "wire"},
        {"tables", "summarising", "state"},
        {"judging"},
    ],
    "d3cas_services.offline_master": [{"per_group"}, {"turns"}],
}


def package_of(file):
    top, *rest = file.parent.relative_to(ROOT).parts
    return ".".join([PACKAGES[top], *rest])


FILES = {
    f"{package_of(file)}.{file.stem}".removesuffix(".__init__"): file
    for folder in PACKAGES
    for file in (ROOT / folder).rglob("*.py")
}


def imports_of(file):
    """The modules that it names, also inside functions and for types alone."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package_of(file))
            yield from (name if (name := f"{module}.{one.name}") in FILES else module for one in node.names)


IMPORTS = {module: set(imports_of(file)) for module, file in FILES.items()}


def is_in(module, package):
    return f"{module}.".startswith(f"{package}.")


def reached_from(package):
    """All that its modules import, directly or through others."""
    reached = {module for module in IMPORTS if is_in(module, package)}
    while new := {name for module in reached for name in IMPORTS.get(module, ())} - reached:
        reached |= new
    return reached


def test_no_module_imports_itself_through_others():
    TopologicalSorter(IMPORTS).prepare()  # its error names the cycle


@pytest.mark.parametrize("package", ORDERS)
def test_every_subpackage_has_a_place_in_the_order(package):
    folders = {file.parent.name for file in FILES[package].parent.glob("*/__init__.py")}
    assert folders == set().union(*ORDERS[package])


@pytest.mark.parametrize("package", ORDERS)
def test_subpackages_import_only_those_below_them(package):
    steps = {f"{package}.{name}": step for step, names in enumerate(ORDERS[package]) for name in names}
    step_of = {module: (own, steps[own]) for module in IMPORTS for own in steps if is_in(module, own)}
    upward = [
        (module, name)
        for module, (own, step) in step_of.items()
        for name in IMPORTS[module] & step_of.keys()
        if not is_in(name, own) and step_of[name][1] >= step
    ]
    assert upward == []


@pytest.mark.parametrize("package", ["bag", "density", "spherical", "bursts"])
def test_algorithms_know_nothing_of_the_model_that_uses_them(package):
    assert reached_from(f"d3cas.{package}") & {"d3cas.snapshot", "d3cas.summary", "d3cas.model"} == set()


def test_library_imports_no_service_or_client():
    assert {name.partition(".")[0] for name in reached_from("d3cas")} & INFRASTRUCTURE == set()


def test_loading_the_estimator_loads_no_service_or_client():
    program = "import sys; from d3cas import D3CAS; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert INFRASTRUCTURE.isdisjoint(loaded)
