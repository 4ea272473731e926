"""The worker's messages a second, beside a bare consume loop on the same filled topic."""

import tempfile
import threading
import time
import uuid
from pathlib import Path

import msgspec
import numpy as np
from confluent_kafka import Producer

from d3cas.warm_up import load_kernels
from d3cas_services.common import kafka
from d3cas_services.common.monitor import Monitor
from d3cas_services.common.settings import WorkerSettings
from d3cas_services.online_worker.pacing import rare_collections
from d3cas_services.online_worker.worker import Worker
from scripts.local_stack import Stack
from tests.support import wait_until


def run(messages=2_000_000, kafka_address=None):
    """One JSON point a message, on 12 partitions. Starts its own Kafka unless given one."""
    if kafka_address is None:
        with tempfile.TemporaryDirectory() as folder, Stack(Path(folder)) as stack:
            return run(messages, stack.kafka.address)
    settings = WorkerSettings.load(kafka=kafka_address, name=f"bench-{uuid.uuid4().hex[:8]}", fields="x,y")
    wait_until(lambda: not kafka.ensure_topics(settings, "points", "micro-clusters", "guide", "rejected"))
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 100, (20, 2))[rng.integers(20, size=messages)] + rng.normal(size=(messages, 2))
    _fill(settings, points)
    load_kernels()
    _bare_loop(settings, messages)  # so that neither reader meets a cold broker
    rates = {"bare consume loop": _bare_loop(settings, messages), "worker": _worker(settings, messages)}
    with rare_collections():
        rates["bare loop, with the worker's collector setting"] = _bare_loop(settings, messages)
    return [
        {
            "reader": reader,
            "messages/s": round(rate),
            "messages/CPU-s": round(cpu_rate),
            "share of bare loop": round(rate / rates["bare consume loop"][0], 2),
        }
        for reader, (rate, cpu_rate) in rates.items()
    ]


def _fill(settings, points):
    producer = Producer({"bootstrap.servers": settings.kafka})
    for x, y in points.round(5).tolist():
        kafka.send(producer, settings.topic("points"), msgspec.json.encode({"x": x, "y": y}))
    producer.flush()


def _bare_loop(settings, messages):
    consumer = kafka.make_consumer(settings, f"bare-{uuid.uuid4().hex}")
    consumer.subscribe([settings.topic("points")])
    while consumer.poll(1) is None:
        pass
    rates, read = _stopwatch(messages), 1
    while read < messages:
        read += len([message.value() for message in consumer.consume(min(10_000, messages - read), 0.1)])
    result = rates()
    consumer.close()
    return result


def _worker(settings, messages):
    """From getting its partitions to committing the last summary, with default settings."""
    monitor, stop = Monitor(), threading.Event()
    thread = threading.Thread(target=Worker(settings, monitor, stop).serve)
    thread.start()
    metric = monitor.registry.get_sample_value
    try:
        wait_until(lambda: metric("d3cas_worker_partitions"), interval=0.005)
        rates = _stopwatch(messages)
        wait_until(lambda: metric("d3cas_worker_points_total") == messages, timeout=600)
        return rates()
    finally:
        stop.set()
        thread.join()


def _stopwatch(messages):
    wall, cpu = time.perf_counter(), time.process_time()
    return lambda: (messages / (time.perf_counter() - wall), messages / (time.process_time() - cpu))
