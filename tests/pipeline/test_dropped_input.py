import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from d3cas_services.common import kafka, wire
from d3cas_services.online_worker.worker import Worker
from tests.pipeline.harness import blobs, records
from tests.support import wait_until

POINTS = records(blobs(100)[0])


def drop_before(pipeline, offset):
    admin = AdminClient(kafka.client_config(pipeline.settings))
    for deletion in admin.delete_records(
        [TopicPartition(pipeline.settings.topic("points"), 0, offset)]
    ).values():
        deletion.result()


def reported(pipeline):
    """Accepted and skipped."""
    reports = [wire.decode(value, wire.Report) for value in pipeline.read("micro-clusters")]
    return sum(report.bundle.accepted for report in reports), sum(report.skipped for report in reports)


@pytest.mark.parametrize("assignments", [False, True])  # with no master, assignments hold the offsets back
def test_offsets_dropped_while_no_worker_ran_are_reported_once(make_pipeline, assignments):
    pipeline = make_pipeline(fields="x,y", partitions=1, assignments=assignments)
    pipeline.send(POINTS)
    drop_before(pipeline, 10)  # before the deployment began, so not its loss
    for drop, expected in ((None, (90, 0)), (130, (160, 30)), (300, (160, 130)), (300, (260, 130))):
        if drop:
            pipeline.send(POINTS)
            drop_before(pipeline, drop)
        worker = pipeline.worker()
        wait_until(lambda expected=expected: reported(pipeline) == expected, 30)
        worker.stop()


def test_offsets_dropped_under_a_running_worker_reach_the_status(make_pipeline, monkeypatch):
    pipeline = make_pipeline(fields="x,y", half_life="never", partitions=1)
    consumers, usual = [], Worker._work
    monkeypatch.setattr(Worker, "_work", lambda self: (consumers.append(self._consumer), usual(self)))
    pipeline.master(), pipeline.worker()
    pipeline.send(POINTS)
    pipeline.settled(100)
    partition = [TopicPartition(pipeline.settings.topic("points"), 0)]
    consumers[0].pause(partition)
    pipeline.send(POINTS)
    drop_before(pipeline, 140)
    consumers[0].resume(partition)
    pipeline.settled(160)
    assert reported(pipeline) == (160, 40)
