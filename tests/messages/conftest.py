import pytest

from tests.messages.registry import Registry
from tests.pipeline.conftest import make_pipeline  # noqa: F401


@pytest.fixture
def registry():
    server = Registry()
    yield server
    server.close()
