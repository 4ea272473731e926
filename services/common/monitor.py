"""Probes and Prometheus metrics for the services that have no API."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest

from d3cas.errors import D3CASError

from .access import CHALLENGES, PROBES, Access
from .settings import MonitorSettings

_STUCK_SECONDS = 120  # well above the first start's compiling


class Monitor:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.beat(ready=False)

    def beat(self, *, ready: bool) -> None:
        """The service's loop is turning: at work if `ready`, else waiting for Kafka or Redis."""
        self._ready, self._beat_at = ready, time.monotonic()

    def watching(self, missing: Callable[[], str | None]) -> Callable[[], str | None]:
        """The same check for `wait_for`, which now also shows that the service is alive while it waits."""

        def check() -> str | None:
            what = missing()
            self.beat(ready=what is None)
            return what

        return check

    def answer(self, path: str) -> tuple[HTTPStatus, bytes]:
        if path == "/metrics":
            return HTTPStatus.OK, generate_latest(self.registry)
        if path not in PROBES:
            return HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n"
        if time.monotonic() - self._beat_at > _STUCK_SECONDS:
            return HTTPStatus.SERVICE_UNAVAILABLE, b"stuck\n"
        if path == "/readyz" and not self._ready:
            return HTTPStatus.SERVICE_UNAVAILABLE, b"waiting: see the log\n"
        return HTTPStatus.OK, b"ok\n"


@contextmanager
def monitoring(settings: MonitorSettings) -> Iterator[Monitor]:
    """A monitor, served over HTTP if a port is set."""
    monitor = Monitor()
    if settings.metrics_port is None:
        yield monitor
        return

    access = Access(settings)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path, headers = self.path.partition("?")[0], {k.lower(): v for k, v in self.headers.items()}
            refusal = None if path in PROBES else access.refusal(headers, writes=False)
            status, body = (refusal.status, refusal.detail.encode()) if refusal else monitor.answer(path)
            self.send_response(status)
            if status == HTTPStatus.UNAUTHORIZED:
                self.send_header("WWW-Authenticate", CHALLENGES[0])
            self.send_header("Content-Type", CONTENT_TYPE_LATEST)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """Probes would drown the log."""

    try:
        server = ThreadingHTTPServer((settings.host, settings.metrics_port), Handler)
    except OSError as error:
        raise D3CASError(
            f"cannot listen on {settings.host}:{settings.metrics_port} ({error.strerror}): "
            "choose another --metrics-port"
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, name="monitor", daemon=True).start()
        try:
            yield monitor
        finally:
            server.shutdown()
