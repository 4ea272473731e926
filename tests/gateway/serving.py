"""Starting a server and feeding it, for the gateway's tests."""

import httpx
import numpy as np

from tests.support import free_port, wait_until
from tests.support.deployment import Addresses, Deployment

CENTRES = [(0, 0), (20, 0), (0, 20)]
MODEL = {"D3CAS_FIELDS": "x,y", "D3CAS_INTERVAL": "100ms", "D3CAS_EPS": "1", "D3CAS_MIN_WEIGHT": "20"}


def without_broker(folder):
    """A deployment whose Kafka and Redis are loopback ports on which nothing listens."""
    return Deployment(Addresses(f"127.0.0.1:{free_port()}", f"redis://127.0.0.1:{free_port()}"), folder)


def start_server(deployment, *arguments, env=MODEL, probe="/readyz"):
    """Run a command that serves HTTP, and return its process and a client."""
    port = free_port()
    process = deployment.start(*arguments, "--port", port, env=env)
    client = httpx.Client(
        base_url=f"http://127.0.0.1:{port}",
        timeout=120,
        trust_env=False,
        limits=httpx.Limits(max_keepalive_connections=0),  # leaves no socket to close
    )

    def answers():
        assert process.running, process.log()
        try:
            return client.get(probe).is_success
        except httpx.TransportError:
            return False

    wait_until(answers)
    return process, client


def blobs(count=300):
    random = np.random.default_rng(0)
    return np.concatenate([random.normal(centre, 0.4, (count, 2)) for centre in CENTRES]).tolist()


def clusters_after(client, points_seen):
    """The first snapshot that holds this many points."""

    def caught_up():
        answer = client.get("/v1/clusters").json()
        return answer if answer["points_seen"] >= points_seen else None

    return wait_until(caught_up, timeout=120)
