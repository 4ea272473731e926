import pytest
import redis
from typer.testing import CliRunner

from d3cas_services.cli.main import app
from tests.pipeline.conftest import make_pipeline, pipeline

__all__ = ["make_pipeline", "pipeline"]


@pytest.fixture
def client(stack):
    with redis.Redis.from_url(stack.redis) as client:
        yield client


@pytest.fixture
def d3cas():
    """Runs a command in this process, on a pipeline or a folder. Gives its output, or raises its error."""

    def run(target, *arguments, answer=None):
        given = getattr(target, "given", None) or {"state_dir": target}
        env = {f"D3CAS_{name.upper()}": str(value) for name, value in given.items()}
        words = list(map(str, arguments))
        return CliRunner().invoke(app, words, env=env, input=answer, catch_exceptions=False).output

    return run
