"""Posts committed events to a URL, in order, from a thread of its own. No log line holds the URL."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence

import httpx
import msgspec

from d3cas.errors import InputError
from d3cas.results import Event

from ..common.setting_types import is_loopback
from ..common.settings.webhook import WebhookSettings

log = logging.getLogger(__name__)

MOST_WAITING = 1000  # of each kind, so that a flood of one cannot push out the others

_DEFAULT_KINDS = ("burst", "anomaly")
_PAUSES = (1, 2, 4, 8, 16, 32, 60)
_ANSWER_SECONDS = 10
_CLOSING_SECONDS = 3
_FRESH_SECONDS = 60
_FRESH_BUCKETS = 3


class Webhook:
    """Does nothing if the settings have no URL. `bucket` is the counts', in seconds."""

    def __init__(
        self, settings: WebhookSettings, bucket: float = 0, pauses: Sequence[float] = _PAUSES
    ) -> None:
        self._waiting = {
            kind: deque[Event](maxlen=MOST_WAITING)
            for kind in ((settings.webhook_events or _DEFAULT_KINDS) if settings.webhook else ())
        }
        self._bucket, self._pauses = bucket, pauses
        self._changed, self._closing = threading.Condition(), threading.Event()
        self._sender: threading.Thread | None = None
        if settings.webhook:
            for library in ("httpx", "httpcore"):  # they log addresses
                logging.getLogger(library).setLevel(logging.WARNING)
            url = httpx.URL(settings.webhook.get_secret_value())
            self._sender = threading.Thread(
                target=self._send_all, args=[_client_for(url), url], name="webhook", daemon=True
            )
            self._sender.start()

    def tell(self, events: Iterable[Event], *, catching_up: bool = False) -> None:
        """Queue events that are committed. It never waits for the receiver."""
        chosen = [event for event in events if event.kind in self._waiting]
        news = [event for event in chosen if not catching_up or self._is_fresh(event)]
        if len(news) < len(chosen):
            log.info("webhook: catching up, so %d old events are not posted", len(chosen) - len(news))
        dropped = 0
        with self._changed:
            for event in news:
                dropped += len(self._waiting[event.kind]) == MOST_WAITING
                self._waiting[event.kind].append(event)
            self._changed.notify()
        if dropped:
            log.error("webhook: too many events wait, so the oldest %d are dropped", dropped)

    def close(self) -> None:
        """Give those that wait a last, short chance."""
        with self._changed:
            self._closing.set()
            self._changed.notify()
        if self._sender:
            self._sender.join(_CLOSING_SECONDS)
        with self._changed:
            if left := sum(map(len, self._waiting.values())):
                log.error("webhook: stopping with %d events not posted", left)
            self._waiting = {}

    def _is_fresh(self, event: Event) -> bool:
        """What has only just happened is news even then, such as a burst during a takeover."""
        allowed = _FRESH_SECONDS + (_FRESH_BUCKETS * self._bucket if event.burst else 0)
        return abs(time.time() - event.time) <= allowed

    def _send_all(self, client: httpx.Client, url: httpx.URL) -> None:
        with client:
            while event := self._next():
                self._deliver(client, url, event)

    def _next(self) -> Event | None:
        with self._changed:
            self._changed.wait_for(lambda: any(self._waiting.values()) or self._closing.is_set())
            queues = list(filter(None, self._waiting.values()))
            return min(queues, key=lambda queue: queue[0].sequence).popleft() if queues else None

    def _deliver(self, client: httpx.Client, url: httpx.URL, event: Event) -> None:
        for pause in (*self._pauses, None):
            fault, least_pause = _post(client, url, event)
            if fault is None:
                return
            if pause is None or least_pause is None or self._closing.is_set():
                log.error("webhook: gave up on event %d: %s", event.sequence, fault)
                return
            log.warning("webhook: will try event %d again: %s", event.sequence, fault)
            self._closing.wait(max(pause, least_pause))


def _client_for(url: httpx.URL) -> httpx.Client:
    try:
        return httpx.Client(
            timeout=_ANSWER_SECONDS, follow_redirects=False, trust_env=not is_loopback(url.host)
        )
    except (
        httpx.InvalidURL,
        ImportError,
        ValueError,
        OSError,
    ) as error:  # its text may hold a proxy's password
        raise InputError(
            f"the webhook cannot be set up ({type(error).__name__}): check HTTPS_PROXY, ALL_PROXY, NO_PROXY "
            "and SSL_CERT_FILE; SOCKS proxies are not supported"
        ) from None


def _post(client: httpx.Client, url: httpx.URL, event: Event) -> tuple[str | None, float | None]:
    """What went wrong, if anything, and the least pause before another try, if one could help."""
    headers = {"content-type": "application/json", "user-agent": "d3cas"}
    try:
        # Streamed, so that the answer's body is never read.
        with client.stream("POST", url, content=msgspec.json.encode(event), headers=headers) as answer:
            status, asked = answer.status_code, answer.headers.get("retry-after", "")
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        return f"no answer ({type(error).__name__})", 0
    if answer.is_success:
        return None, None
    fault = f"the receiver answered {status}" + ", and redirects are not followed" * answer.is_redirect
    if not (answer.is_server_error or status in (408, 429)):
        return fault, None
    return fault, min(float(asked), max(_PAUSES)) if asked.isdecimal() else 0
