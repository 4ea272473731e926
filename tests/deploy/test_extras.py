import json
import shlex
from importlib.metadata import Distribution

import pytest

from d3cas import extras

METADATA = """Name: d3cas
Requires-Dist: numpy>=2.0
Requires-Dist: matplotlib>=3.9; extra == "plot"
Requires-Dist: mpi4py>=4.1; extra == "mpi"
"""


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        ({"url": "file://HERE/my%20copy", "dir_info": {}}, ["HERE/my copy[plot]"]),
        ({"url": "file://HERE", "dir_info": {"editable": True}}, ["--editable", "HERE[plot]"]),
        (
            {"url": "https://example.com/d3cas.git", "vcs_info": {"vcs": "git", "commit_id": "1a2b"}},
            ["d3cas[plot] @ git+https://example.com/d3cas.git@1a2b"],
        ),
        ({"url": "https://example.com/d3cas.whl"}, ["d3cas[plot] @ https://example.com/d3cas.whl"]),
        ({"url": "file://HERE/deleted.whl", "archive_info": {}}, ["matplotlib>=3.9"]),
        (None, ["matplotlib>=3.9"]),
    ],
)
def test_the_command_for_an_extra_never_asks_an_index_for_d3cas(origin, expected, tmp_path, monkeypatch):
    (tmp_path / "my copy").mkdir()
    (tmp_path / "METADATA").write_text(METADATA)
    if origin:
        (tmp_path / "direct_url.json").write_text(json.dumps(origin).replace("HERE", str(tmp_path)))
    monkeypatch.setattr(extras, "distribution", lambda _: Distribution.at(tmp_path))
    words = shlex.split(extras.install_command("plot").replace(str(tmp_path), "HERE"))
    assert words[-len(expected) :] == expected
