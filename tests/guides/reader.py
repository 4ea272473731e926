"""Follows a guide as a reader would: its shell blocks in order, in one shell."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support import free_port, wait_until
from tests.support.process import clean_env

GUIDES = Path(__file__).parents[2] / "docs" / "guides"


class Reader:
    def __init__(self, blocks, shell, folder):
        self.blocks, self._shell, self._folder = blocks, shell, folder

    def run(self):
        """The output of the next block, whose commands must all succeed."""
        succeeded, output = self._type(block := self.blocks.pop(0))
        assert succeeded, f"{block}\n{output}"
        return output

    def look(self, is_ready=bool):
        """Likewise for a block that only reads. A reader who is quicker than the next snapshot repeats it."""
        block = self.blocks.pop(0)

        def answer():
            succeeded, output = self._type(block)
            return succeeded and is_ready(output) and output

        return wait_until(answer, timeout=120, interval=0.3)

    def _type(self, block):
        log = self._folder / f"{len(self.blocks)}-left.log"
        print(f"failed=0; {{ {block} }} </dev/null >{log.name} 2>&1; echo $failed", file=self._shell.stdin)
        return self._shell.stdout.readline() == "0\n", log.read_text()


@contextmanager
def following(name, folder, addresses=None):
    """Only addresses differ from the page. A test must run every block, and leaves no process behind."""
    port, text = free_port(), (GUIDES / name).read_text()
    for theirs, ours in ({"localhost:8000": f"127.0.0.1:{port}"} | (addresses or {})).items():
        text = text.replace(theirs, ours)
    with subprocess.Popen(
        ["bash", "-o", "pipefail"],
        cwd=folder,
        env=clean_env({"D3CAS_PORT": port, "no_proxy": "127.0.0.1"}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
        start_new_session=True,
    ) as shell:
        print("trap failed=1 ERR", file=shell.stdin)
        try:
            yield (reader := Reader(re.findall(r"^```sh\n(.*?)^```", text, re.S | re.M), shell, folder))
            assert reader.blocks == []
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
            for log in sorted(folder.glob("*.log"), key=os.path.getmtime):
                print(f"--- {log.name}\n{log.read_text()[-3000:]}")
