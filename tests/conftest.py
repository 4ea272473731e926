import os

import pytest

from scripts.local_stack import Stack
from tests.support.deployment import Addresses, Deployment

# Taken out of the environment before any test runs, so that no setting from the developer's shell
# reaches the code under test, in this process or in another.
_GIVEN = {name: os.environ.pop(name) for name in list(os.environ) if name.upper().startswith("D3CAS_")}


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """A real Kafka and Redis: those that D3CAS_KAFKA and D3CAS_REDIS name, or else the session's own."""
    if "D3CAS_KAFKA" in _GIVEN and "D3CAS_REDIS" in _GIVEN:
        yield Addresses(_GIVEN["D3CAS_KAFKA"], _GIVEN["D3CAS_REDIS"])
        return
    with Stack(tmp_path_factory.mktemp("stack")) as own:
        yield Addresses(own.kafka.address, own.redis.address)


@pytest.fixture
def deployment(stack, tmp_path):
    with Deployment(stack, tmp_path) as deployment:
        yield deployment
