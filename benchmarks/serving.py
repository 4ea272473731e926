"""Starting a server and asking it things, for the benchmarks of the API and the commands."""

from contextlib import closing, contextmanager, redirect_stdout, suppress
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import free_port, wait_until
from tests.support.deployment import Deployment


@contextmanager
def new_deployment():
    from .deployed import addresses  # heavy, and a child's peak memory starts from its parent's

    with (
        addresses() as stack,
        TemporaryDirectory() as folder,
        redirect_stdout(None),  # a deployment prints its logs as it ends
        Deployment(stack, Path(folder)) as deployment,
    ):
        yield deployment


def start_server(deployment, *arguments):
    """The port of a command that serves HTTP, once it is ready."""
    port = free_port()
    deployment.start(*arguments, "--port", port)
    wait_for_route(port, "/readyz")
    return port


def wait_for_route(port, path):
    def answers():
        with suppress(OSError):
            return ask(port, path)

    wait_until(answers, 120, interval=0.02)


def connect(port):
    return closing(HTTPConnection("127.0.0.1", port, timeout=300))


def ask(port, path, body=None):
    """The answer and its ETag. With a body it is a POST."""
    with connect(port) as connection:
        connection.request("GET" if body is None else "POST", path, body)
        answer = connection.getresponse()
        content = answer.read()
    if answer.status != 200:
        raise OSError(f"{path} answered {answer.status}")
    return content, answer.getheader("etag")
