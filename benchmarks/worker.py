"""A worker's speed on a filled topic: beside a bare consume loop, the library, and seven other workers."""

import time
from contextlib import closing
from itertools import chain, cycle, islice
from typing import NamedTuple

import msgspec
import numpy as np
from confluent_kafka import TopicPartition

from d3cas import D3CAS
from d3cas.warm_up import load_kernels
from d3cas_services.common import kafka
from d3cas_services.common.decoding import Layout, encode_packed
from d3cas_services.online_worker.pacing import rare_collections
from tests.support import wait_until

from .deployed import PATIENCE_SECONDS, addresses, ari, cpu_seconds, deployed
from .generated import blobs

_DISTINCT_VALUES = 16_000_000  # a longer stream repeats its points
_MESSAGE_BYTES = 512_000
_FIT_ROWS = 100_000


class Rate(NamedTuple):
    wall: float
    cpu: float

    def times(self, factor):
        return Rate(self.wall * factor, self.cpu * factor)


def labelled(count, dimensions):
    count = min(count, _DISTINCT_VALUES // dimensions)
    return blobs(np.random.default_rng(0), count, dimensions, clusters=20)


def as_json(points, count):
    """`count` messages of one point each."""
    encode = msgspec.json.encode
    return islice(cycle([encode({"x": x, "y": y}) for x, y in points.round(5).tolist()]), count)


def run(messages=8_000_000):
    """One JSON point a message."""
    points, labels = labelled(min(messages, 2_000_000), 2)
    with addresses() as stack, deployed(stack, fields="x,y") as pipeline:
        pipeline.fill(as_json(points, messages))
        plain = _bare_loop(pipeline, messages)
        with rare_collections():
            bare = _bare_loop(pipeline, messages)
        worker = _steady_worker(pipeline, messages)
        quality = _quality(pipeline, messages, points, labels)
    readers = {
        "bare loop": (plain, None),
        "bare loop, with the worker's collector setting": (bare, None),
        "worker": (worker, quality),
    }
    return [
        {
            "reader": reader,
            "messages/s": round(rate.wall),
            "messages/CPU-s": round(rate.cpu),
            "ratio": rate.wall / max(plain.wall, bare.wall),
            "target": 0.5 if rate is worker else None,
            "ARI": score,
        }
        for reader, (rate, score) in readers.items()
    ]


def packed(megabytes=((2, 1500), (128, 4000))):
    """Many points a message, as float32. Each count of dimensions has its own size of stream."""
    load_kernels()
    with addresses() as stack:
        return [row for dimensions, size in megabytes for row in _packed(stack, dimensions, size)]


def _packed(stack, dimensions, megabytes):
    rows, count = _MESSAGE_BYTES // (4 * dimensions), megabytes * 1_000_000 // _MESSAGE_BYTES
    points, labels = labelled(rows * count, dimensions)
    points = points.astype(np.float32)
    parts = np.split(points, len(points) // rows)
    layout = Layout(None, dimensions)
    arrow = chain.from_iterable(encode_packed(part, None, layout, kafka.MAX_MESSAGE_BYTES) for part in parts)
    library, model = _partial_fit(points, rows * count)
    results = {"partial_fit": (library, ari(model.snapshot_, points, labels))}
    for name, values, given in (
        ("raw", map(np.ndarray.tobytes, parts), {"raw": "float32"}),
        ("Arrow", arrow, {}),
    ):
        with deployed(stack, dimensions=dimensions, **given) as pipeline:
            pipeline.fill(islice(cycle(values), count))
            rate = _steady_worker(pipeline, count).times(rows)
            results[f"worker, {name}"] = (rate, _quality(pipeline, rows * count, points, labels))
    for reader, (rate, score) in results.items():
        yield {
            "dimensions": dimensions,
            "reader": reader,
            "points/s": round(rate.wall),
            "points/CPU-s": round(rate.cpu),
            "ratio": rate.wall / library.wall,
            "target": None if rate is library else 0.5,
            "ARI": score,
        }


def eight_workers(messages=12_000_000):
    """One JSON point a message, on 24 partitions."""
    points, labels = labelled(min(messages, 2_000_000), 2)
    with addresses() as stack:
        results = {count: _shared_topic(stack, count, messages, points, labels) for count in (1, 8)}
    return [
        {
            "workers": count,
            "points/CPU-s": round(rate),
            "ratio": rate / results[1][0],
            "target": 0.8 if count > 1 else None,
            "ARI": score,
        }
        for count, (rate, score) in results.items()
    ]


def _shared_topic(stack, count, messages, points, labels):
    """The points per CPU-second of all the workers, and the ARI."""
    with deployed(stack, fields="x,y", partitions=24) as pipeline:
        workers = [pipeline.start("worker") for _ in range(count)]
        share = f"reading {24 // count} partitions"
        wait_until(lambda: all(share in worker.log() for worker in workers), PATIENCE_SECONDS)
        warm_up = 100_000 * count
        pipeline.fill(as_json(points, warm_up))
        pipeline.wait_for_workers()
        with pipeline.hidden(as_json(points, messages)):
            before = sum(map(cpu_seconds, workers))
        wait_until(lambda: pipeline.committed() >= warm_up + messages, PATIENCE_SECONDS)
        rate = messages / (sum(map(cpu_seconds, workers)) - before)
        return rate, _quality(pipeline, warm_up + messages, points, labels)


def _bare_loop(pipeline, messages):
    """With the worker's own client settings, from the first message to the last."""
    with closing(kafka.make_consumer(pipeline.settings, "bare")) as consumer:
        consumer.assign([TopicPartition(one.topic, one.partition, 0) for one in pipeline.partitions])
        wait_until(lambda: consumer.poll(1) is not None)
        rate, read = _stopwatch(messages), 1
        while read < messages:
            read += len([message.value() for message in consumer.consume(min(10_000, messages - read), 0.1)])
        return rate()


def _partial_fit(points, count):
    model, batches = D3CAS(), np.array_split(points, max(1, len(points) // _FIT_ROWS))
    batches = list(islice(cycle(batches), count // len(batches[0])))
    rate = _stopwatch(sum(map(len, batches)))
    for batch in batches:
        model.partial_fit(batch)
    return rate(), model


def _steady_worker(pipeline, messages):
    """Messages a second from the second commit to the last but one: after start-up, and before idling."""
    worker, commits = pipeline.start("worker"), {}

    def finished():
        if (offset := pipeline.committed()) and offset < messages:
            commits.setdefault(offset, (offset, time.perf_counter(), cpu_seconds(worker)))
        return offset >= messages

    wait_until(finished, PATIENCE_SECONDS, interval=0.02)
    assert len(commits) > 2, "the stream is too short to time"
    _, first, *_, last = commits.values()
    read, wall, cpu = np.subtract(last, first)
    return Rate(read / wall, read / cpu)


def _quality(pipeline, count, points, labels):
    """The master starts only now, so that it takes no time from the workers."""
    pipeline.start("master")
    return ari(pipeline.wait_for_picture(count), points, labels)


def _stopwatch(count):
    wall, cpu = time.perf_counter(), time.process_time()
    return lambda: Rate(count / (time.perf_counter() - wall), count / (time.process_time() - cpu))
