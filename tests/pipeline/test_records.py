"""Events, assignments and the other metrics, through real Kafka and Redis."""

import json
from collections import Counter

import numpy as np
import pytest

from d3cas_services.common import kafka
from d3cas_services.offline_master import Master
from tests.pipeline.harness import CENTRES, blobs, records
from tests.support import wait_until

MODEL = {"fields": "x,y", "half_life": "never", "eps": 0.5, "min_weight": 10, "partitions": 4}


def read_json(pipeline, kind, count):
    """Once the topic holds at least this many."""
    wait_until(lambda: len(pipeline.read(kind)) >= count, interval=0.2)
    return [json.loads(value) for value in pipeline.read(kind)]


def test_events_outlive_a_master_that_dies_between_kafka_and_redis(pipeline, monkeypatch):
    def die(master, parts, write=Master.write):
        if "events" in parts:
            raise SystemExit
        write(master, parts)

    pipeline.send(records(blobs(600, centres=CENTRES[:2])[0]))
    pipeline.worker()
    with monkeypatch.context() as patch:
        patch.setattr(Master, "write", die)
        assert isinstance(pipeline.master().future.exception(60), SystemExit)
    pipeline.services.pop()
    assert pipeline.store.events() == []
    assert pipeline.read("events")

    pipeline.master()
    pipeline.send(records(blobs(300, centres=CENTRES[2:])[0]))
    snapshot = pipeline.settled(900)
    events = read_json(pipeline, "events", 3)
    assert [(event["sequence"], event["kind"]) for event in events] == [(n, "birth") for n in range(3)]
    assert {event["ids"][0] for event in events} == {cluster.id for cluster in snapshot.clusters}
    assert events == [vars(event) for event in pipeline.store.events()]


def test_records_that_waited_for_the_first_snapshot_are_assigned_once_across_crashes(
    make_pipeline, deployment
):
    pipeline = make_pipeline(**MODEL, assignments=True)
    points, _ = blobs(6000)
    values, keys = records(points), [f"r{index}" for index in range(len(points))]
    pipeline.send([*values[:2000], b"bad"], keys=[*keys[:2000], "bad"])
    command = ("worker", "--fields", "x,y", "--eps", "0.5", "--interval", "200ms", "--assignments")
    doomed = deployment.start(*command)
    wait_until(lambda: pipeline.read("rejected"), 120, interval=0.2)  # it commits with no master
    doomed.kill()
    assert pipeline.read("assignments") == []

    pipeline.master()
    heir = pipeline.worker()
    pipeline.send(values[2000:4000], keys=keys[2000:4000])
    read_json(pipeline, "assignments", 4000)
    heir.stop()
    pipeline.send(values[4000:], keys=keys[4000:])
    pipeline.worker()
    snapshot = pipeline.settled(6000, rejected=1)

    assigned = read_json(pipeline, "assignments", 6000)
    assert Counter(one["key"] for one in assigned) == Counter(keys)
    assert all(one["id"] == one["key"] and 1 <= one["version"] <= snapshot.version for one in assigned)
    final = dict(zip(keys, snapshot.assign(points)[0].tolist(), strict=True))
    assert np.mean([one["cluster"] == final[one["key"]] for one in assigned]) > 0.97
    assert len(pipeline.read("rejected")) == 1


def test_a_flush_that_fails_repeats_no_assignment(make_pipeline, monkeypatch):
    pipeline = make_pipeline(**MODEL, assignments=True)
    send, sent = kafka.send, Counter()

    def refuse_some(producer, topic, value, **options):
        sent[topic] += 1
        too_large = topic.endswith("assignments") and sent[topic] in (100, 700)
        send(producer, topic, bytes(2_000_000) if too_large else value, **options)

    monkeypatch.setattr(kafka, "send", refuse_some)
    pipeline.send(records(blobs(1000)[0]))
    pipeline.worker()
    pipeline.master()
    assigned = read_json(pipeline, "assignments", 1000)
    pipeline.settled(1000)
    assert sent[pipeline.settings.topic("assignments")] > 1000
    assert len({(one["partition"], one["offset"]) for one in assigned}) == len(assigned) == 1000


def test_the_widest_embeddings_are_clustered_listed_and_assigned(make_pipeline):
    pipeline = make_pipeline(dimensions=4096, metric="cosine", partitions=1, assignments=True)
    random = np.random.default_rng(0)
    topics = random.normal(size=(2, 4096))
    points = (topics[np.arange(200) % 2] + random.normal(0, 0.3, (200, 4096))) * random.uniform(
        1, 9, (200, 1)
    )
    rest = points[0, 1:].tolist()
    bad = [[0] * 4096, rest, [float("nan"), *rest], [float("inf"), *rest]]
    values = [json.dumps(row).encode() for row in [*bad, *points.round(3).tolist()]]
    pipeline.send(values, keys=[str(index) for index in range(-4, 200)])
    pipeline.worker()
    pipeline.master()
    snapshot = pipeline.settled(200, rejected=4)
    labels = snapshot.assign(topics)[0].tolist()
    assert sorted(labels) == sorted(cluster.id for cluster in snapshot.clusters)
    assert "zero vector" in read_json(pipeline, "rejected", 4)[0]["reason"]
    members = pipeline.store.members()
    for parity, label in enumerate(labels):
        ids = [json.loads(members.records.ids[row]) for row in members.clusters[label].recent]
        assert {int(id_) % 2 for id_ in ids} == {parity}
    assert len(read_json(pipeline, "assignments", 200)) == 200


def test_places_are_clustered_across_longitude_180(make_pipeline):
    pipeline = make_pipeline(lat="north", lon="east", eps=5000, min_weight=10, partitions=2)
    places = np.random.default_rng(0).normal([-17, 180], 0.02, (300, 2))
    rows = [{"north": north, "east": (east + 180) % 360 - 180} for north, east in places.tolist()]
    bad = [{"north": 91, "east": 0}, {"north": float("nan"), "east": 0}, [float("inf"), 0], [1, 2, 3]]
    pipeline.send([json.dumps(row).encode() for row in bad + rows])
    pipeline.worker()
    pipeline.master()
    (cluster,) = pipeline.settled(300, rejected=4).clusters
    assert np.abs(cluster.center) == pytest.approx([17, 180], abs=0.01)
    assert cluster.radius == pytest.approx(3070, rel=0.15)


def test_produced_arrays_carry_their_id_as_the_kafka_key(make_pipeline, deployment, tmp_path):
    pipeline = make_pipeline(dimensions=2, time="t", id="ticket", partitions=2, assignments=True)
    lines = [f"{n:04},{x},{y},{1_700_000_000 + n}" for n, (x, y) in enumerate(blobs(50)[0].tolist())]
    (tmp_path / "rows.csv").write_text("\n".join(["ticket,a,b,t", *lines]))
    producer = deployment.start("produce", "rows.csv", "--dimensions", "2", "--time", "t", "--id", "ticket")
    assert producer.wait() == 0
    pipeline.worker()
    pipeline.master()
    assert sorted(one["id"] for one in read_json(pipeline, "assignments", 50)) == [
        f"{n:04}" for n in range(50)
    ]
