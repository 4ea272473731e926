import uuid
from typing import NamedTuple

from .process import Process


class Addresses(NamedTuple):
    kafka: str
    redis: str


class Deployment:
    """Services under a name of their own, so that many tests can share one Kafka and one Redis.

    Every process gets `env`, which a test may add to. Leaving the context ends them all and prints
    their logs, which pytest shows when the test failed.
    """

    def __init__(self, stack, folder):
        self.name = f"test-{uuid.uuid4().hex[:12]}"
        self.env = {"D3CAS_KAFKA": stack.kafka, "D3CAS_REDIS": stack.redis, "D3CAS_NAME": self.name}
        self.processes = []
        self._folder = folder

    def start(self, *arguments, env=None):
        """Run `d3cas ARGUMENTS` in the background."""
        return self.spawn(["d3cas", *arguments], self.env | (env or {}))

    def spawn(self, command, env):
        """Run any command in the background, with no D3CAS_ variables but those in `env`."""
        process = Process(command, env, self._folder / f"{self.name}-{len(self.processes)}.log")
        self.processes.append(process)
        return process

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.processes:
            process.kill()
            print(f"--- {' '.join(process.command)}\n{process.log()[-5000:]}")
