"""`d3cas master`: wait for Kafka, Redis and the lease, then serve until the lease is lost."""

import logging
import threading
from contextlib import ExitStack, closing

from d3cas.warm_up import load_burst_kernels, load_kernels, load_text_kernels

from ..common import kafka, wire
from ..common.lifecycle import wait_for
from ..common.monitor import Monitor, monitoring
from ..common.redis_store import RedisStore
from ..common.settings import MasterSettings, Topic
from ..common.state.store import LeaseLostError, StoreUnavailableError
from .metrics import Metrics
from .term import Term
from .transactions import KafkaUnavailableError
from .webhook import Webhook

log = logging.getLogger(__name__)

TOPICS: tuple[Topic, ...] = (
    "points",
    "micro-clusters",
    "guide",
    "clusters",
    "events",
    "checkpoints",
    "rejected",
)


def run(settings: MasterSettings, stop: threading.Event) -> None:
    """Run until `stop` is set."""
    wire.Meaning.of(settings)  # wrong settings are refused before any waiting
    settings.parameters()
    with (
        monitoring(settings) as monitor,
        closing(RedisStore(settings)) as store,
        closing(Webhook(settings, settings.bucket)) as webhook,
    ):
        metrics = Metrics(monitor.registry)
        while wait_for(lambda: _take_office(settings, store, monitor), stop):
            log.info("master of %s: holding the lease", settings.name)
            metrics.leader.set(1)
            try:
                store.warn_if_forgetful()
                with ExitStack() as stack:
                    Term(settings, store, monitor, metrics, stop, stack, webhook).serve()
            except (LeaseLostError, StoreUnavailableError, KafkaUnavailableError) as error:
                log.warning("standing down: %s", error)
                monitor.beat(ready=False)
            finally:
                metrics.leader.set(0)
                store.release()
            stop.wait(0.5)
    log.info("master stopped")


def _take_office(settings: MasterSettings, store: RedisStore, monitor: Monitor) -> str | None:
    """Take the lease, or say what stands in the way."""
    missing = [kafka.ensure_topics(settings, *TOPICS)]
    acquired = False
    try:
        acquired = not store.has_writer() and not any(missing) and store.acquire()
    except StoreUnavailableError as error:
        missing.append(f"the store: {error}")
    monitor.beat(ready=not any(missing))  # a standby is ready
    if acquired:
        return None
    if not any(missing):
        (load_text_kernels if settings.text else load_kernels)()  # so that a takeover need not wait for them
        load_burst_kernels()
    return " and ".join(filter(None, missing)) or "the lease, which another master holds"
