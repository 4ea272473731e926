"""Programs and jars that the servers need, fetched on first use."""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from .server import StackError

_POM = Path(__file__).with_name("pom.xml")
_REQUIRE = Path(__file__).parents[1] / "require"
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def run(*command: str | Path) -> str:
    """The command's standard output; its standard error goes to ours."""
    result = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        raise StackError(f"`{' '.join(map(str, command))}` failed.\n{result.stdout}".strip())
    return result.stdout.strip()


def require(program: str) -> str:
    """The path of a program, installed if it is missing."""
    return run(_REQUIRE, program)


def kafka_jars() -> Path:
    return maven_jars("kafka", _POM)


def maven_jars(name: str, pom: Path) -> Path:
    """A folder of the jars that the POM names, shared by all checkouts."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "d3cas"
    jars = cache / f"{name}-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    if not jars.exists():
        print(f"Fetching jars from Maven Central into {jars}", file=sys.stderr)
        cache.mkdir(parents=True, exist_ok=True)
        # Renamed when whole, so that an interrupted download is never taken for a complete one.
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            fetched = Path(scratch) / "jars"
            path = f"PATH={Path(require('java')).parent}{os.pathsep}{os.environ['PATH']}"
            maven = ["env", path, require("mvn"), "--batch-mode", "--quiet"]
            run(*maven, "--file", pom, _COPY_JARS, f"-DoutputDirectory={fetched}")
            if not jars.exists():
                fetched.rename(jars)
    return jars
