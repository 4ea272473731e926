"""A server process that keeps its settings, data and log in one folder."""

import contextlib
import fcntl
import json
import os
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path

from .ports import free_port, is_free

START_SECONDS = 180
STOP_SECONDS = 30


class StackError(Exception):
    """Something could not be installed or started; the message says what."""


class Server(ABC):
    """Starts, stops and finds again one server, from this process or a later one.

    The server inherits a lock on its pid file and holds it for as long as it lives. So a pid is
    signalled only while it is still the process that was started here, never after it was reused.
    """

    port_names: tuple[str, ...]
    ready_line: str

    def __init__(self, folder: Path, settings: Mapping[str, str] | None = None, *, detach: bool = False):
        """`settings` add to or replace the server's own. A detached server outlives the terminal."""
        self.folder = folder.resolve()
        self.settings = dict(settings or {})
        self._detach = detach
        self._pid_file = self.folder / "pid"
        self._ports_file = self.folder / "ports.json"
        self._log_file = self.folder / "log"

    @abstractmethod
    def prepare(self) -> list[str]:
        """Install what is missing, write the configuration and return the command to run."""

    @property
    def ports(self) -> dict[str, int]:
        return dict(json.loads(self._ports_file.read_text()))

    @property
    def pid(self) -> int:
        return int(self._pid_file.read_text())

    @property
    def running(self) -> bool:
        if not self._pid_file.exists():
            return False
        with self._pid_file.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def log(self) -> str:
        """What the server has written since its latest start."""
        return self._log_file.read_text(errors="replace")

    def start(self) -> None:
        """Return once the server takes requests. It keeps its data and ports from any earlier start."""
        if not self.running:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._choose_ports()
            self._spawn(self.prepare())
        settled = _wait(lambda: not self.running or self.ready_line in self.log(), START_SECONDS)
        if not (settled and self.running):
            self.kill()
            raise StackError(
                f"{type(self).__name__} did not start. {self._log_file} ends:\n{self.log()[-3000:]}"
            )

    def stop(self) -> None:
        """Shut down cleanly, or by force if that takes too long."""
        self._end(signal.SIGTERM)
        self.kill()

    def kill(self) -> None:
        """End as a crash would."""
        self._end(signal.SIGKILL)

    def restart(self) -> None:
        self.stop()
        self.start()

    def _choose_ports(self) -> None:
        if not (self._ports_file.exists() and all(map(is_free, self.ports.values()))):
            self._ports_file.write_text(json.dumps({name: free_port() for name in self.port_names}))

    def _spawn(self, command: list[str]) -> None:
        with self._pid_file.open("w") as pid_file, self._log_file.open("w") as log:
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            os.set_inheritable(pid_file.fileno(), True)
            streams = [
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                (os.POSIX_SPAWN_DUP2, log.fileno(), 1),
                (os.POSIX_SPAWN_DUP2, log.fileno(), 2),
            ]
            pid = os.posix_spawnp(command[0], command, os.environ, file_actions=streams, setsid=self._detach)
            pid_file.write(str(pid))

    def _end(self, how: signal.Signals) -> None:
        if not self.running:
            return
        with contextlib.suppress(ProcessLookupError, ChildProcessError):  # gone, or not our own child
            os.kill(self.pid, how)
            if _wait(lambda: not self.running, STOP_SECONDS):
                os.waitpid(self.pid, 0)


def _wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
