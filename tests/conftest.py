import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from scripts.local_stack import Stack
from tests.support.deployment import Addresses, Deployment

# Taken out of the environment before any test runs, so that no setting from the developer's shell
# reaches the code under test, in this process or in another.
_GIVEN = {name: os.environ.pop(name) for name in list(os.environ) if name.upper().startswith("D3CAS_")}
_ADDRESSES = pytest.StashKey[Addresses]()
# Started first, so that a parallel run does not end with one process still at a long file.
_SLOW_FOLDERS = ("faults", "deploy", "recovery", "pipeline", "access", "follow")


def shared_stack(config):
    """The Kafka and Redis that D3CAS_KAFKA and D3CAS_REDIS name, or else one pair for the whole run."""
    if hasattr(config, "workerinput"):
        return Addresses(*config.workerinput["stack"])
    if "D3CAS_KAFKA" in _GIVEN and "D3CAS_REDIS" in _GIVEN:
        return Addresses(_GIVEN["D3CAS_KAFKA"], _GIVEN["D3CAS_REDIS"])
    if _ADDRESSES not in config.stash:
        exits = ExitStack()
        config.add_cleanup(exits.close)
        folder = exits.enter_context(tempfile.TemporaryDirectory(prefix="d3cas-stack-"))
        own = exits.enter_context(Stack(Path(folder)))
        config.stash[_ADDRESSES] = Addresses(own.kafka.address, own.redis.address)
    return config.stash[_ADDRESSES]


def pytest_configure_node(node):
    node.workerinput["stack"] = tuple(shared_stack(node.config))


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since tests often wait. Each can start gigabytes of services."""
    return min(os.cpu_count() + 1, 6)


def pytest_make_parametrize_id(val, argname):
    """Gzip and zip hold the time, and parallel runs need the same test names in every process."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_modifyitems(items):
    ranks = {folder: rank for rank, folder in enumerate(_SLOW_FOLDERS)}
    items.sort(key=lambda item: ranks.get(item.path.parent.name, len(ranks)))


@pytest.fixture(scope="session")
def stack(pytestconfig):
    """A real Kafka and Redis. Other tests use them at the same time, so never stop or empty them."""
    return shared_stack(pytestconfig)


@pytest.fixture
def deployment(stack, tmp_path):
    with Deployment(stack, tmp_path) as deployment:
        yield deployment
