import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PINS = [line for line in (ROOT / "requirements.lock").read_text().splitlines() if not line.startswith("#")]


def is_locked(requirement):
    pins = [pin for pin in map(Requirement, PINS) if pin.name == canonicalize_name(requirement.name)]
    return bool(pins) and all(
        exact.version in requirement.specifier for pin in pins for exact in pin.specifier
    )


def test_lock_satisfies_every_requirement():
    project = PYPROJECT["project"]
    groups = [
        project["dependencies"],
        *project.get("optional-dependencies", {}).values(),
        *PYPROJECT["dependency-groups"].values(),
    ]
    unlocked = [line for group in groups for line in group if not is_locked(Requirement(line))]
    assert unlocked == [], "run scripts/lock"


def test_lock_holds_only_exact_versions_so_any_index_can_serve_it():
    assert [line for line in PINS if not re.fullmatch(r"[\w.-]+==[\w.]+( ; [^/]+)?", line)] == []


def test_the_wheel_holds_every_file_of_the_two_packages(tmp_path):
    folders = PYPROJECT["tool"]["setuptools"]["package-dir"]
    expected = set()
    for package, folder in folders.items():
        copy = shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
        expected |= {f"{package}/{file.relative_to(copy)}" for file in copy.rglob("*") if file.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    with ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
