"""`d3cas worker`: wait for Kafka, then work until told to stop."""

import logging
import threading

from ..common import kafka
from ..common.lifecycle import wait_for
from ..common.monitor import monitoring
from ..common.settings import Topic, WorkerSettings
from .worker import Worker

log = logging.getLogger(__name__)

_TOPICS: tuple[Topic, ...] = ("points", "micro-clusters", "guide", "rejected")
_ALERTING_TOPICS: tuple[Topic, ...] = (*_TOPICS, "regions")
_ASSIGNING_TOPICS: tuple[Topic, ...] = (*_ALERTING_TOPICS, "assignments")


def run(settings: WorkerSettings, stop: threading.Event) -> None:
    """Run until `stop` is set."""
    settings.layout()  # wrong settings are refused before any waiting
    settings.parameters()
    topics = (
        _ASSIGNING_TOPICS if settings.assignments else _ALERTING_TOPICS if settings.alert_rate else _TOPICS
    )
    with monitoring(settings) as monitor:
        if wait_for(monitor.watching(lambda: kafka.ensure_topics(settings, *topics)), stop):
            Worker(settings, monitor, stop).serve()
    log.info("worker stopped")
