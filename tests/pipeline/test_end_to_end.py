import json

import numpy as np
import pytest
from confluent_kafka import Producer
from sklearn.metrics import adjusted_rand_score

from d3cas.errors import StateError
from d3cas_services.common import kafka
from d3cas_services.common.decoding import encode_packed
from tests.pipeline.harness import blobs, records
from tests.support import wait_until


def test_two_workers_count_every_point_once_and_find_the_clusters(pipeline):
    points, labels = blobs(30_000)
    values = records(points)
    pipeline.master()
    first = pipeline.worker()
    for index in range(30):  # a worker joins and another leaves while points flow
        pipeline.send(values[index * 1000 : (index + 1) * 1000])
        pipeline.pause(0.7)
        if index == 8:
            pipeline.worker()
        if index == 24:
            first.ask_to_stop()
    snapshot = pipeline.settled(30_000)
    assert adjusted_rand_score(labels, snapshot.assign(points)[0]) > 0.95
    wait_until(lambda: json.loads(pipeline.read("clusters")[-1])["version"] == snapshot.version)
    published = json.loads(pipeline.read("clusters")[-1])
    assert (published["points_seen"], len(published["clusters"])) == (30_000, 3)

    pipeline.checkpointed()
    before = pipeline.store.status()
    pipeline.pause(5)
    assert pipeline.store.status() == before, "an idle master writes nothing"


def test_bad_messages_are_rejected_with_their_place_and_stop_nothing(pipeline):
    bad = [b"not a point", b'{"x": 1}', b"[1, 2, 3]", b"[1, NaN]", b"\xff\x00" * 490_000]
    good = records(blobs(2)[0])
    pipeline.send([good[0], *bad, good[1]], partition=2)
    pipeline.master(), pipeline.worker()
    pipeline.settled(2, rejected=5)
    rejected = sorted(map(json.loads, pipeline.read("rejected")), key=lambda record: record["offset"])
    topic = pipeline.settings.topic("points")
    assert [(r["topic"], r["partition"], r["offset"]) for r in rejected] == [
        (topic, 2, n) for n in range(1, 6)
    ]
    assert all(record["reason"] for record in rejected)
    assert (rejected[0]["value"], rejected[-1]["size"]) == ("not a point", 980_000)


def test_768_dimensions_pass_at_the_default_message_limit(make_pipeline):
    pipeline = make_pipeline(dimensions=768, half_life="never", partitions=2)
    points, labels = blobs(1500, centres=np.random.default_rng(1).normal(scale=3, size=(3, 768)))
    pipeline.send([json.dumps(row).encode() for row in points[:300].tolist()])
    pipeline.send(
        list(encode_packed(points[300:], None, pipeline.settings.layout(), kafka.MAX_MESSAGE_BYTES))
    )
    pipeline.master(), pipeline.worker()
    snapshot = pipeline.settled(1500)
    assert adjusted_rand_score(labels, snapshot.assign(points)[0]) > 0.9
    assert sum(map(len, pipeline.read("micro-clusters"))) > 2_000_000, "the summary had to be split"


def test_a_transactional_producer_is_read_to_its_end_without_what_it_aborted(pipeline):
    producer = Producer(
        {"bootstrap.servers": pipeline.settings.kafka, "transactional.id": pipeline.settings.name}
    )
    producer.init_transactions(30)
    for finish in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        for value in records(blobs(50)[0]):
            producer.produce(pipeline.settings.topic("points"), value, partition=0)
        producer.flush(30)
        finish(30)
    pipeline.master(), pipeline.worker()
    assert pipeline.settled(50).as_of is not None


@pytest.mark.parametrize("fault", ["abortable", "fatal"])
def test_a_flush_that_fails_is_read_again_and_counted_once(pipeline, monkeypatch, caplog, fault):
    make_producer, send, ids, faults = kafka.make_producer, kafka.send, [], [fault]

    def remember_id(settings, extra):
        ids.append(extra.get("transactional.id"))
        return make_producer(settings, extra | {"message.max.bytes": 5_000_000})

    def send_then_spoil(producer, topic, value, **options):
        send(producer, topic, value, **options)
        if topic == pipeline.settings.topic("micro-clusters") and faults:
            producer.flush(10)
            if faults.pop() == "abortable":  # the broker refuses a message above its limit
                send(producer, topic, np.random.default_rng(0).bytes(2_000_000))
            else:  # another producer fences this one
                make_producer(pipeline.settings, {"transactional.id": ids[0]}).init_transactions(30)

    pipeline.send(records(blobs(5000)[0]))
    monkeypatch.setattr(kafka, "make_producer", remember_id)
    monkeypatch.setattr(kafka, "send", send_then_spoil)
    pipeline.worker()
    wait_until(lambda: "a flush did not commit" in caplog.text)
    pipeline.master()
    assert pipeline.settled(5000).micro_clusters.weight.sum() == pytest.approx(5000)


def test_users_topics_are_read_beside_ours_and_start_latest_skips_only_the_past(make_pipeline):
    theirs = make_pipeline(fields="x,y", partitions=2)
    topic = theirs.settings.topic("points")
    pipeline = make_pipeline(fields="x,y", partitions=2, topics=topic, start="latest")
    values = records(blobs(100)[0])
    theirs.send(values)
    pipeline.master()
    worker = pipeline.worker()
    wait_until(lambda: pipeline.read("micro-clusters"))
    worker.stop()
    theirs.send(values[:30])
    pipeline.send(values[:7])
    pipeline.worker()
    pipeline.settled(37)


def test_a_worker_with_other_fields_than_the_master_refuses_to_run(pipeline):
    pipeline.master()
    wait_until(lambda: pipeline.read("guide"))
    with pytest.raises(StateError, match="the master runs with --fields x,y"):
        pipeline.worker(fields="y,x").future.result(30)
