"""The input of a fault run, and the record of what was sent."""

import itertools
import json
import math
import threading
from collections import defaultdict

import numpy as np

from d3cas_services.common import kafka
from d3cas_services.common.groups import UNGROUPED
from tests.groups.mastering import ODD_NAMES

ANCHORS = np.array([[0.0, -20.0], [20.0, -20.0], [40.0, -20.0]])
# The groups that are there from the start, and the ticks between each one's batches.
FOUNDERS = dict(zip(ODD_NAMES, [1, 5, 20, 60, 200], strict=False))
_TICK_SECONDS = 0.05
_TICKS_A_SCENE = 30
_BAD = [b"nonsense", b"[1]", b'{"x": 1, "g": "never good"}', b"[1, null]"]


def scene(number):
    """Where points fall now. Of every three scenes, two give birth to a cluster and the last merges those."""
    site, step = divmod(number, 3)
    return [10.0 * (site % 20) + (0, 1.5, 0.75)[step], 10.0 * (site // 20)]


class Stream(threading.Thread):
    """Each group gets three lasting clusters, a changing scene and noise, in the same places as the others.

    The busiest, or the only one, has about 500 messages a second. Bad messages come between.
    """

    def __init__(self, settings, seed):
        super().__init__(daemon=True)
        self.good = {}  # the group of each, by partition and offset
        self.bad = 0
        self.totals = defaultdict(lambda: np.zeros(2))  # by group
        self.failures = []
        self._settings, self._random = settings, np.random.default_rng(seed)
        self._paces = dict(FOUNDERS) if settings.group_by else {UNGROUPED: 1}
        self._ended = threading.Event()
        self._producer = kafka.make_producer(settings, {"message.timeout.ms": 0, "log_level": 0})

    def add_group(self):
        """One that starts at once and then speaks ever more rarely."""
        number = len(self._paces)
        name = ODD_NAMES[number] if number < len(ODD_NAMES) else f"late {number}"
        self._paces = self._paces | {name: math.inf}

    def run(self):
        first_ticks = {}
        for tick in itertools.count():
            for group, pace in self._paces.items():
                age = tick - first_ticks.setdefault(group, tick)
                if age % pace == 0 or age.bit_count() == 1:
                    self._send_batch(group, scene(tick // _TICKS_A_SCENE))
            self._send(_BAD[tick % len(_BAD)], None)
            self._producer.poll(0)
            if self._ended.wait(_TICK_SECONDS):
                return

    def finish(self, timeout=60):
        """Stop, and say whether Kafka has acknowledged every message."""
        self._ended.set()
        self.join()
        return not self._producer.flush(timeout) and not self.failures

    def _send_batch(self, group, place):
        centres = np.vstack([ANCHORS, place]).repeat(5, axis=0)
        noise = self._random.uniform(1000, 5000, (4, 2))  # it fills the bag, which then has to evict
        points = np.vstack([centres + self._random.uniform(-0.05, 0.05, centres.shape), noise])
        self.totals[group] += points.sum(axis=0)
        for x, y in points.tolist():
            self._send(json.dumps({"x": x, "y": y, "g": group}).encode(), group)

    def _send(self, value, group):
        """A bad message has None for its group."""

        def delivered(error, message):
            if error:
                self.failures.append(error)
            elif group is None:
                self.bad += 1
            else:
                self.good[message.partition(), message.offset()] = group

        partition = int(self._random.integers(self._settings.partitions))
        topic = self._settings.topic("points")
        kafka.send(self._producer, topic, value, partition=partition, on_delivery=delivered)
