"""Starting, waiting and stopping, as every service does them."""

import logging
import signal
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)

_REMINDER_SECONDS = 15


def configure_logging(level: str = "info", *, again: bool = False) -> None:
    logging.basicConfig(level=level.upper(), format="%(asctime)s %(levelname)-7s %(message)s", force=again)


def stop_on_signals() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set. Call it on the main thread."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # From a thread, because the handler may interrupt a `stop.wait` that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def wait_for(missing: Callable[[], str | None], stop: threading.Event) -> bool:
    """Wait until `missing` names nothing, logging what it names. False if told to stop first."""
    said, said_at = None, 0.0
    while not stop.is_set():
        what = missing()
        if what is None:
            return True
        if what != said or time.monotonic() - said_at > _REMINDER_SECONDS:
            log.warning("waiting for %s", what)
            said, said_at = what, time.monotonic()
        stop.wait(0.5)
    return False
