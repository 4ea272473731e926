import numpy as np
from confluent_kafka import Producer

from tests.gateway.serving import CENTRES, MODEL, blobs, clusters_after, start_server
from tests.support import wait_until


def test_a_raw_worker_reads_floats_beside_json_and_posted_points(deployment, stack):
    deployment.start("worker", "--raw", "float32", env=MODEL)
    deployment.start("master", env=MODEL)
    _, client = start_server(deployment, "api")
    producer, points = Producer({"bootstrap.servers": stack.kafka}), blobs()
    for message in (np.array(points[:600], "<f4").tobytes(), b"[0.1,20]", b"0.1,20.1"):
        producer.produce(f"{deployment.name}.points", message)
    assert producer.flush(30) == 0
    client.post("/v1/points", json=points[600:])

    clusters = clusters_after(client, 901)["clusters"]
    assert sorted(tuple(np.rint(one["center"])) for one in clusters) == sorted(CENTRES)
    wait_until(lambda: client.get("/v1/status").json()["points_rejected"] == 1)
