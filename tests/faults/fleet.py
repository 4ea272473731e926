"""The processes of a deployment on a private Kafka and Redis, and which of them are at work."""

import signal
import sys
import threading
from contextlib import ExitStack, closing, contextmanager, redirect_stdout, suppress
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from d3cas_services.common import kafka
from d3cas_services.common.redis_store import RedisStore
from d3cas_services.common.settings import MasterSettings
from d3cas_services.common.state.store import StoreUnavailableError
from scripts.local_stack import Stack
from tests.support import free_port, wait_until
from tests.support.deployment import Addresses, Deployment

_WORK = {"worker": "d3cas_worker_points_total", "master": "d3cas_master_reports_total"}


class Service:
    def __init__(self, role, process, port, client):
        self.role, self.process, self.port, self._client = role, process, port, client
        self.frozen = False

    def metric(self, name):
        """0 while the service does not answer."""
        with suppress(httpx.TransportError):
            families = text_string_to_metric_families(
                self._client.get(f"http://127.0.0.1:{self.port}/metrics").text
            )
            return sum(one.value for family in families for one in family.samples if one.name == name)
        return 0

    def freeze(self, seconds):
        """Returns at once, so that other faults can fall meanwhile."""
        self.frozen = True
        self.process.send(signal.SIGSTOP)
        timer = threading.Timer(seconds, self._thaw)
        timer.daemon = True
        timer.start()

    def _thaw(self):
        self.process.send(signal.SIGCONT)
        self.frozen = False


class Fleet:
    """`without` lists what the services are to run without: see sabotage.py."""

    def __init__(self, stack, deployment, client, settings, without):
        self.stack, self.deployment, self.client = stack, deployment, client
        deployment.env |= {f"D3CAS_{name.upper()}": value for name, value in settings.items()}
        deployment.env |= {"PYTHONFAULTHANDLER": "1", "PYTHONPATH": str(Path(__file__).parents[2])}
        self.settings = MasterSettings.load(
            name=deployment.name, kafka=stack.kafka.address, redis=stack.redis.address, **settings
        )
        self.store = RedisStore(self.settings)
        self.services = []
        sabotaged = [sys.executable, "-m", "tests.faults.sabotage", ",".join(without)]
        self._command = sabotaged if without else ["d3cas"]

    def start(self, role):
        port = free_port()
        command = [*self._command, role, "--port" if role == "api" else "--metrics-port", port]
        process = self.deployment.spawn(command, self.deployment.env)
        self.services.append(Service(role, process, port, self.client))
        return self.services[-1]

    def end(self, service, how=signal.SIGKILL):
        self.services.remove(service)
        service.process.send(how)

    def all(self, role):
        return [service for service in self.services if service.role == role]

    def at_work(self, role):
        """Waits until some services of this role are seen to take in points, and gives those."""
        last = {}

        def advanced():
            self.check_alive()
            now = {one: one.metric(_WORK[role]) for one in self.all(role) if not one.frozen}
            risen = [one for one, count in now.items() if count > last.get(one, count)]
            last.update(now)
            return risen

        return wait_until(advanced, 120, interval=0.25)

    def check_alive(self):
        for service in self.services:
            process = service.process
            assert process.running, f"a {service.role} ended with {process.wait()}:\n{process.log()[-5000:]}"

    def counted(self):
        """The points, good and bad, in the master's last commit; 0 while Redis is away."""
        with suppress(StoreUnavailableError):
            status = self.store.status()
            return status.points_seen + status.points_rejected
        return 0


@contextmanager
def private_fleet(folder, settings, without=()):
    """The services' logs are left in `folder`."""
    with ExitStack() as exits:
        stack = exits.enter_context(Stack(folder))
        exits.callback(stack.kafka.kill)  # nothing in it is worth a clean stop
        deployment = Deployment(Addresses(stack.kafka.address, stack.redis.address), folder)
        exits.callback(_end_quietly, deployment)
        client = exits.enter_context(httpx.Client(trust_env=False, timeout=5))
        fleet = Fleet(stack, deployment, client, settings, without)
        exits.enter_context(closing(fleet.store))
        wait_until(lambda: kafka.ensure_topics(fleet.settings, "points") is None)
        yield fleet


def _end_quietly(deployment):
    with redirect_stdout(None):
        deployment.__exit__()
