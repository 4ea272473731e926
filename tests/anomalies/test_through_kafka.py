import json

from tests.pipeline.conftest import make_pipeline  # noqa: F401 (a fixture)
from tests.pipeline.harness import blobs, records
from tests.support import wait_until


def test_a_worker_tells_of_an_odd_record_by_its_key(make_pipeline):  # noqa: F811
    pipeline = make_pipeline(fields="x,y", half_life="never", partitions=1, alert_rate=0.0001)
    pipeline.send(records(blobs(2000)[0]))
    pipeline.master()
    pipeline.worker()
    pipeline.settled(2000)
    wait_until(lambda: pipeline.read("regions"))

    def told():
        # Sent until the worker has a snapshot, each time further out.
        far.append(2 * far[-1])
        pipeline.send([json.dumps({"x": 0, "y": far[-1]}).encode()], keys=["odd"])
        return [event["anomaly"] for event in map(json.loads, pipeline.read("events")) if event["anomaly"]]

    far = [100.0]
    wait_until(lambda: any(one["id"] == "odd" for one in told()), interval=1)
    odd = next(one for one in told() if one["id"] == "odd")
    assert odd["percentile"] > 99.9 and odd["fields"][0]["field"] == "y"
