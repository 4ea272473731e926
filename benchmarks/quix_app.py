"""Quix Streams feeding river's DBSTREAM, with the clusters published once a second. quix.py runs it."""

import json
import sys
import time

from quixstreams import Application
from river.cluster import DBSTREAM


class Clusterer:
    def __init__(self, app, count, settings):
        self._app, self._count, self._model = app, count, DBSTREAM(**settings)
        self._seen, self._due, self._began = 0, 0.0, None

    def learn(self, point):
        """Gives the clusters' centres when they are due. After the last point, prints the result."""
        self._began = self._began or (time.perf_counter(), time.process_time())
        self._model.learn_one(point)
        self._seen += 1
        if self._seen == self._count:
            centres, (wall, cpu) = self._centres(point), self._began
            print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu, centres]))
            self._app.stop()
        elif time.monotonic() >= self._due:
            self._due = time.monotonic() + 1
            return self._centres(point)
        return None

    def _centres(self, point):
        self._model.predict_one(point)  # which reclusters
        return [[centre["x"], centre["y"]] for centre in self._model.centers.values()]


def main(address, topic, count, settings):
    app = Application(address, consumer_group=f"{topic}.quix", auto_offset_reset="earliest", loglevel="ERROR")
    points = app.dataframe(app.topic(topic, value_deserializer="json"))
    points.apply(Clusterer(app, count, settings).learn).filter(bool).to_topic(app.topic(f"{topic}.quix"))
    app.run()


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
