"""Runs what docker-compose.yml describes as plain processes, with loopback addresses for its own."""

import os
import re
import subprocess
from pathlib import Path

import yaml

from scripts.local_stack import Kafka, Redis
from scripts.local_stack.install import require
from tests.support.process import clean_env

ROOT = Path(__file__).parents[2]
SECRETS = {
    "D3CAS_API_TOKEN": "a-token",
    "D3CAS_READ_TOKEN": "only-reads",
    "D3CAS_REDIS_PASSWORD": "a-p@ss/word",
    "GRAFANA_PASSWORD": "a-password",
}


def read_services(folder, dotenv="", secrets=SECRETS):
    """The services as Compose itself reads them. Compose refuses a file that is not valid."""
    (folder / ".env").write_text(dotenv + "".join(f"{name}={value}\n" for name, value in secrets.items()))
    command = [require("docker-compose"), "--env-file", folder / ".env", "--profile", "demo", "config"]
    config = subprocess.check_output(command, cwd=ROOT, env={"PATH": os.environ["PATH"], "HOME": folder})
    return yaml.safe_load(config)["services"]


def swap(text, ports):
    """The text with each of the containers' ports replaced by ours, and each host by loopback."""
    text = re.sub(r"\b(kafka|redis)(?=:\d)|0\.0\.0\.0|(?<=//)(?=:\d)", "127.0.0.1", str(text))
    return re.sub(r"\b\d{4,5}\b", lambda port: str(ports.get(int(port[0]), port[0])), text)


def is_healthy(service, ports):
    kind, *command = service["healthcheck"]["test"]
    assert kind == "CMD"
    command = [swap(word, ports) for word in command]
    env = clean_env(service.get("environment"))
    if command[0] == "redis-cli":  # it comes with the server, which need not be on the PATH
        command[0] = Path(require("redis-server")).with_name("redis-cli")
    return subprocess.run(command, env=env, capture_output=True, timeout=30).returncode == 0


class ComposeKafka(Kafka):
    """A broker with no properties but those that the image would make of the KAFKA_ variables."""

    def __init__(self, folder, service):
        super().__init__(folder, {"log.dirs": str(folder / "data")})
        self._variables = service["environment"]

    @property
    def swaps(self):
        return dict(zip((9092, 19092, 9093), self.ports.values(), strict=True))

    def default_properties(self):
        return {
            name.removeprefix("KAFKA_").lower().replace("_", "."): swap(value, self.swaps)
            for name, value in self._variables.items()
        }


class ComposeRedis(Redis):
    """The file's own command, told only where to listen and to keep its data."""

    def __init__(self, folder, service):
        super().__init__(folder)
        self._command = service["command"]

    @property
    def swaps(self):
        return {6379: self.ports["client"]}

    def prepare(self):
        program, *options = self._command
        place = ["--bind", "127.0.0.1", "--port", str(self.ports["client"]), "--dir", str(self.folder)]
        return [require(program), *options, *place]
