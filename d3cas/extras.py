"""How to install an optional part. d3cas is on no index, so the command names where this copy came from."""

import json
import shlex
import sys
from importlib.metadata import Distribution, distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname


def install_command(extra: str) -> str:
    """A shell command that adds the extra to the environment that is running."""
    pip = [sys.executable, "-m", "pip", "install"]
    uv = ["uv", "pip", "install", "--python", sys.executable]  # its environments have no pip
    return shlex.join([*(pip if find_spec("pip") else uv), *_requirements(distribution("d3cas"), extra)])


def _requirements(installed: Distribution, extra: str) -> list[str]:
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    url = origin.get("url", "")
    if vcs := origin.get("vcs_info"):
        return [f"d3cas[{extra}] @ {vcs['vcs']}+{url}@{vcs['commit_id']}"]
    if url.startswith("http"):
        return [f"d3cas[{extra}] @ {url}"]
    if url and (path := Path(url2pathname(urlsplit(url).path))).exists():
        return ["--editable"] * origin.get("dir_info", {}).get("editable", False) + [f"{path}[{extra}]"]
    # The wheel or the folder is gone, as it is in an image, so name what the extra stands for.
    lines = (line.partition(";") for line in installed.requires or ())
    return [needed.strip() for needed, _, marker in lines if marker.strip() == f'extra == "{extra}"']
