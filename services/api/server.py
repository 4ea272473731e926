"""Serves the application beside the threads that feed it."""

import errno
import logging
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from fastapi import FastAPI

from d3cas.errors import D3CASError

from ..common.settings import HttpSettings
from .connections import LimitedProtocol

log = logging.getLogger(__name__)

Task = Callable[[threading.Event], None]  # runs until the event is set

_DRAIN_SECONDS = 15  # longer than a POST waits for Kafka


def listen(settings: HttpSettings) -> socket.socket:
    """Take the port before any slow work, so that a port in use is the first thing a user hears."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise D3CASError(f"port {settings.port} is in use: choose another with --port") from None
        raise D3CASError(
            f"cannot listen on {settings.host}:{settings.port} ({error.strerror}): check --host and --port"
        ) from None


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(app: FastAPI, listener: socket.socket, stop: threading.Event, *tasks: Task) -> None:
    """Serve until `stop` is set or a task fails. Tasks outlive the last request, which may wait on them."""
    config = uvicorn.Config(
        app,
        http=LimitedProtocol,
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    drained = threading.Event()
    with ThreadPoolExecutor(len(tasks)) as threads:
        running = [threads.submit(task, drained) for task in tasks]
        try:
            log.info("serving %s/v1/clusters", address(listener))
            _Server(config, lambda: stop.is_set() or any(task.done() for task in running)).run([listener])
        finally:
            drained.set()
    for task in running:
        task.result()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, should_stop: Callable[[], bool]) -> None:
        super().__init__(config)
        self._should_stop = should_stop

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._should_stop()
