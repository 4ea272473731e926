import os
import signal
import subprocess
import sys
from pathlib import Path


def clean_env(extra=None):
    """Our environment without its D3CAS_ variables, and with this interpreter's `d3cas` first on PATH."""
    env = {name: value for name, value in os.environ.items() if not name.upper().startswith("D3CAS_")}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    return env | {name: str(value) for name, value in (extra or {}).items()}


class Process:
    """A program running in the background, with both output streams in one log."""

    def __init__(self, command, env, log_file):
        self.command = [str(word) for word in command]
        self._log_file = log_file
        with log_file.open("w") as log:
            self._process = subprocess.Popen(
                self.command,
                env=clean_env(env),
                cwd=log_file.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.pid = self._process.pid

    @property
    def running(self):
        return self._process.poll() is None

    def log(self):
        return self._log_file.read_text(errors="replace")

    def send(self, signal_number):
        self._process.send_signal(signal_number)

    def wait(self, timeout=60):
        """The exit status, once the program ends by itself."""
        return self._process.wait(timeout)

    def stop(self, timeout=30):
        """The exit status after SIGTERM. Raises if the program does not end in time."""
        self.send(signal.SIGTERM)
        return self.wait(timeout)

    def kill(self):
        self.send(signal.SIGKILL)
        return self.wait()
