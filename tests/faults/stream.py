"""The input of a fault run, and the record of what was sent."""

import itertools
import threading

import numpy as np

from d3cas_services.common import kafka

ANCHORS = np.array([[0.0, -20.0], [20.0, -20.0], [40.0, -20.0]])
_TICK_SECONDS = 0.05
_TICKS_A_SCENE = 30
_BAD = [b"nonsense", b"[1]", b'{"x": 1}', b"[1, null]"]


def scene(number):
    """Where points fall now. Of every three scenes, two give birth to a cluster and the last merges those."""
    site, step = divmod(number, 3)
    return [10.0 * (site % 20) + (0, 1.5, 0.75)[step], 10.0 * (site // 20)]


class Stream(threading.Thread):
    """About 500 messages a second: three lasting clusters, a changing scene, noise and bad messages."""

    def __init__(self, settings, seed):
        super().__init__(daemon=True)
        self.good = set()  # the partition and offset of each
        self.bad = 0
        self.total = np.zeros(2)
        self.failures = []
        self._settings, self._random = settings, np.random.default_rng(seed)
        self._ended = threading.Event()
        self._producer = kafka.make_producer(settings, {"message.timeout.ms": 0, "log_level": 0})

    def run(self):
        for tick in itertools.count():
            centres = np.vstack([ANCHORS, scene(tick // _TICKS_A_SCENE)]).repeat(5, axis=0)
            noise = self._random.uniform(1000, 5000, (4, 2))  # it fills the bag, which then has to evict
            points = np.vstack([centres + self._random.uniform(-0.05, 0.05, centres.shape), noise])
            self.total += points.sum(axis=0)
            for point in points.tolist():
                self._send(str(point).encode(), good=True)
            self._send(_BAD[tick % len(_BAD)], good=False)
            self._producer.poll(0)
            if self._ended.wait(_TICK_SECONDS):
                return

    def finish(self, timeout=60):
        """Stop, and say whether Kafka has acknowledged every message."""
        self._ended.set()
        self.join()
        return not self._producer.flush(timeout) and not self.failures

    def _send(self, value, *, good):
        def delivered(error, message):
            if error:
                self.failures.append(error)
            elif good:
                self.good.add((message.partition(), message.offset()))
            else:
                self.bad += 1

        partition = int(self._random.integers(self._settings.partitions))
        topic = self._settings.topic("points")
        kafka.send(self._producer, topic, value, partition=partition, on_delivery=delivered)
