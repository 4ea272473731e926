import httpx
from confluent_kafka.admin import AdminClient, NewTopic

from tests.pipeline.harness import Pipeline, blobs, records
from tests.support import free_port, wait_until


def get(port, path):
    try:
        return httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False)
    except httpx.TransportError:
        return None


def test_services_name_what_they_wait_for_and_stop_on_sigterm(deployment):
    kafka, redis, port = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}", free_port()
    deployment.env |= {
        "D3CAS_FIELDS": "x,y",
        "D3CAS_KAFKA": kafka,
        "D3CAS_REDIS": f"redis://:hunter2@{redis}",
    }
    worker, master = deployment.start("worker", "--metrics-port", port), deployment.start("master")
    wait_until(lambda: f"waiting for Kafka at {kafka}" in worker.log())
    wait_until(lambda: f"Kafka at {kafka}" in master.log() and f"Redis at {redis}" in master.log())
    assert (get(port, "/healthz").status_code, get(port, "/readyz").status_code) == (200, 503)
    assert (worker.stop(), master.stop()) == (0, 0)
    assert "hunter2" not in master.log()


def test_a_worker_may_start_first_and_restarts_lose_nothing(stack, deployment, request):
    pipeline = Pipeline(stack, deployment.name, fields="x,y", half_life="never", eps=0.5, min_weight=10)
    request.addfinalizer(pipeline.close)
    deployment.env |= {f"D3CAS_{name.upper()}": value for name, value in pipeline.given.items()}
    points, _ = blobs(6000)
    port = free_port()
    worker = deployment.start("worker", "--metrics-port", port)  # it creates the topics
    wait_until(lambda: "reading 12 partitions" in worker.log())
    pipeline.send(records(points[:3000]))
    wait_until(lambda: "d3cas_worker_points_total 3000.0" in get(port, "/metrics").text)
    assert get(port, "/readyz").status_code == 200
    master = deployment.start("master")
    before = pipeline.settled(3000)

    pipeline.send(records(points[3000:]))
    assert (worker.stop(), master.stop()) == (0, 0)
    assert "Traceback" not in worker.log() + master.log()
    assert not pipeline.store.has_writer()
    pipeline.master(), pipeline.worker()
    after = pipeline.settled(6000)
    assert after.version > before.version
    assert {cluster.id for cluster in after.clusters} == {cluster.id for cluster in before.clusters}


def test_a_standby_takes_over_when_the_master_stops(pipeline, caplog):
    master = pipeline.master()
    pipeline.worker()
    pipeline.send(records(blobs(500)[0]))
    pipeline.settled(500)
    pipeline.master()
    wait_until(lambda: "another master holds" in caplog.text)
    master.stop()
    pipeline.send(records(blobs(500)[0]))
    pipeline.settled(1000)


def test_internal_topics_made_with_many_partitions_lose_nothing(stack, deployment, request):
    pipeline = Pipeline(stack, deployment.name, fields="x,y", half_life="never", eps=0.5, partitions=2)
    request.addfinalizer(pipeline.close)
    admin = AdminClient({"bootstrap.servers": stack.kafka})
    topics = [NewTopic(pipeline.settings.topic(kind), 16) for kind in ("micro-clusters", "guide")]
    for creation in admin.create_topics(topics).values():
        creation.result()
    pipeline.create_topics()
    pipeline.master(), pipeline.worker()
    for sent in (100, 200):
        pipeline.send(records(blobs(100)[0]))
        pipeline.settled(sent)
    assert pipeline.read("guide")
