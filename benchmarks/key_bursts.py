"""Keys that take off among a million Zipf-distributed ones, through Kafka, while masters are killed."""

import json

import numpy as np
import pyarrow as pa
from confluent_kafka import Producer

from d3cas_services.common import kafka
from d3cas_services.common.topic_reading import read_from

from .deployed import addresses, deployed

KEYS, A_BUCKET = 1_000_000, 250_000
BUCKET, PARTS, BUCKETS = 60, 4, 18  # each bucket is sent in parts, and each part waits for the master
START = 1_800_000_000
# The bucket in which each starts, and its extra records in each bucket from then on.
TAKE_OFFS = {"a key never seen before": (10, 200), "q500000": (12, 200), "q100": (14, 1000)}
KILLED_IN = 12  # with that bucket half counted; a master is also killed once the last key is reported


def run(_data=None):
    with addresses() as stack, deployed(stack, count_by="q", time="t") as live:
        return measure(live, KEYS, A_BUCKET)


def measure(live, keys, a_bucket, kills=2):
    masters = [live.start("master")]
    live.start("worker")
    producer = Producer({"bootstrap.servers": live.settings.kafka})
    sent, seen, reported = 0, np.zeros(keys + 1, bool), {}
    for part, (ranks, table) in enumerate(parts(keys, a_bucket)):
        seen[ranks], sent = True, sent + len(table)
        live.fill(messages(table, live.settings.partitions), producer)
        live.wait_for_picture(sent)
        new = {event.burst.key for event in live.store.events() if event.burst} - reported.keys()
        reported |= dict.fromkeys(new, (part + 1) / PARTS)
        is_due = part + 1 == (KILLED_IN + 0.5) * PARTS or [*TAKE_OFFS][-1] in new
        if is_due and len(masters) <= kills:
            live.deployment.processes.remove(masters[-1])
            masters[-1].kill()
            masters.append(live.start("master"))
    told = [event["burst"]["key"] for event in published(live.settings) if event["kind"] == "burst"]
    return [
        {
            "key": key,
            "buckets until reported": reported[key] - start if key in reported else None,
            "events": told.count(key),
            "events of other keys": sum(one not in TAKE_OFFS for one in told),
            "masters killed": len(masters) - 1,
            "records": sent,
            "distinct keys": int(seen.sum()),
        }
        for key, (start, _) in TAKE_OFFS.items()
    ]


def parts(keys, a_bucket):
    """Each part's Zipf ranks, and its records in order of time."""
    random, reach = np.random.default_rng(0), np.cumsum(1 / np.arange(1, keys + 1))
    for part in range(BUCKETS * PARTS):
        ranks = 1 + np.searchsorted(reach, random.random(a_bucket // PARTS) * reach[-1])
        names = [f"q{rank}" for rank in ranks.tolist()]
        for key, (start, extra) in TAKE_OFFS.items():
            names += [key] * (extra // PARTS) * (part >= start * PARTS)
        times = START + (part + np.sort(random.random(len(names)))) * BUCKET / PARTS
        yield ranks, pa.table({"q": pa.array(names).take(random.permutation(len(names))), "t": times})


def messages(table, count):
    """The records dealt over so many Arrow messages."""
    for first in range(count):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table.take(np.arange(first, len(table), count)))
        yield sink.getvalue().to_pybytes()


def published(settings):
    consumer = kafka.make_consumer(settings, "reader", {"enable.partition.eof": True})
    try:
        return [json.loads(message.value()) for message in read_from(consumer, settings.topic("events"), 0)]
    finally:
        consumer.close()
