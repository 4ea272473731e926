"""Real services on a real Kafka and Redis, watched from outside."""

import os
import tempfile
from contextlib import ExitStack, closing, contextmanager, redirect_stdout, suppress
from pathlib import Path

import httpx
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from sklearn.metrics import adjusted_rand_score

from d3cas_services.common import kafka
from d3cas_services.common.input_ends import InputEnds
from d3cas_services.common.redis_client import make_redis
from d3cas_services.common.redis_store import RedisStore
from d3cas_services.common.settings import MasterSettings
from scripts.local_stack import Stack
from tests.support import free_port, wait_until
from tests.support.deployment import Addresses, Deployment

PATIENCE_SECONDS = 600
SCORED_POINTS = 20_000


class Deployed:
    """A deployment of its own name, with no service running yet."""

    def __init__(self, deployment, settings, store, watcher):
        self.deployment, self.settings, self.store, self._watcher = deployment, settings, store, watcher
        self.topic, self.start = settings.topic("points"), deployment.start
        self.partitions = [TopicPartition(self.topic, number) for number in range(settings.partitions)]

    def fill(self, values, producer=None):
        """Deal the messages evenly among the partitions."""
        producer = producer or self._producer({})
        topic, partitions = self.topic, self.settings.partitions
        for number, value in enumerate(values):
            kafka.send(producer, topic, value, partition=number % partitions)
        producer.flush()

    @contextmanager
    def hidden(self, values):
        """Fill the topic in a transaction, so that running workers find it full once the context ends."""
        config = {"transactional.id": self.topic, "transaction.timeout.ms": 1000 * PATIENCE_SECONDS}
        producer = self._producer(config)
        producer.init_transactions()
        producer.begin_transaction()
        self.fill(values, producer)
        yield
        producer.commit_transaction()

    def _producer(self, config):
        return Producer({"bootstrap.servers": self.settings.kafka, "linger.ms": 20} | config)

    def committed(self):
        """The sum of the workers' offsets."""
        self.check_alive()
        return sum(max(0, entry.offset) for entry in self._watcher.committed(self.partitions, 30))

    def wait_for_workers(self):
        end = sum(wait_until(InputEnds(self.settings).fetch).values())
        wait_until(lambda: self.committed() >= end, PATIENCE_SECONDS)

    def wait_for_picture(self, points):
        """The first snapshot to hold so many points."""

        def whole():
            self.check_alive()
            if (status := self.store.status()) is None or status.points_seen < points or status.lag:
                return None
            return snapshot if (snapshot := self.store.snapshot()).points_seen >= points else None

        return wait_until(whole, PATIENCE_SECONDS)

    @contextmanager
    def api(self):
        """Start the API. Gives its process and a client."""
        process = self.start("api", "--port", port := free_port())
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as client:
            wait_until(lambda: _is_ready(client), PATIENCE_SECONDS, interval=0.25)
            yield process, client

    def check_alive(self):
        for process in self.deployment.processes:
            assert process.running, process.log()


@contextmanager
def addresses():
    """Those in the environment, or else of a new Kafka and Redis."""
    if "D3CAS_KAFKA" in os.environ and "D3CAS_REDIS" in os.environ:
        yield Addresses(os.environ["D3CAS_KAFKA"], os.environ["D3CAS_REDIS"])
        return
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder)) as stack:
        yield Addresses(stack.kafka.address, stack.redis.address)


@contextmanager
def deployed(stack, **given):
    with ExitStack() as exits:
        deployment = Deployment(stack, Path(exits.enter_context(tempfile.TemporaryDirectory())))
        deployment.env |= {f"D3CAS_{name.upper()}": value for name, value in given.items()}
        settings = MasterSettings.load(name=deployment.name, **stack._asdict(), **given)
        wait_until(lambda: kafka.ensure_topics(settings, "points") is None)
        exits.callback(_remove, deployment, settings)
        store = exits.enter_context(closing(RedisStore(settings)))
        watcher = exits.enter_context(closing(kafka.make_consumer(settings, settings.worker_group)))
        yield Deployed(deployment, settings, store, watcher)


def _remove(deployment, settings):
    with redirect_stdout(None):  # a deployment prints its logs as it ends
        deployment.__exit__()
    make_redis(settings).unlink(*RedisStore(settings).keys)
    admin = AdminClient(kafka.client_config(settings))
    admin.delete_topics([settings.topic("points")])[settings.topic("points")].result()


def _is_ready(client):
    with suppress(httpx.TransportError):
        return client.get("/readyz").is_success
    return False


def ari(snapshot, points, labels):
    return adjusted_rand_score(labels[:SCORED_POINTS], snapshot.assign(points[:SCORED_POINTS])[0])


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
