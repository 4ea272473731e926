"""Real data from an ordinary Kafka producer, through two workers, the master and Redis, to the API."""

import csv
import io
import json
import tempfile
from contextlib import contextmanager, redirect_stdout
from datetime import datetime
from pathlib import Path

import httpx
from confluent_kafka import Producer
from scipy.io import arff
from sklearn.metrics import adjusted_rand_score

from scripts.local_stack import Stack
from tests.support import free_port, wait_until
from tests.support.deployment import Addresses, Deployment

# The eps and min_weight given for each set.
SHAPES = {"cluto-t7-10k": (10, 12), "cluto-t4-8k": (10, 20)}


def run(data, stack=None):
    """`data` holds shapes/*.arff and geo/nyc_311.csv. Starts Kafka and Redis unless given Addresses."""
    if stack is None:
        with tempfile.TemporaryDirectory() as folder, Stack(Path(folder)) as own:
            return run(data, Addresses(own.kafka.address, own.redis.address))
    return [*_shapes(Path(data), stack), *_requests(Path(data), stack)]


def _shapes(data, stack):
    for name, (eps, min_weight) in SHAPES.items():
        rows = arff.loadarff(data / "shapes" / f"{name}.arff")[0].tolist()
        records, labels = [{"x": x, "y": y} for x, y, _ in rows], [label.decode() for *_, label in rows]
        given = {"D3CAS_EPS": eps, "D3CAS_MIN_WEIGHT": min_weight}
        for settings, env in ((f"eps {eps}, min_weight {min_weight}", given), ("defaults", {})):
            with pipeline_fed(stack, records, {"D3CAS_FIELDS": "x,y"} | env) as api:
                predicted = api.post("/v1/predict", json=records).json()["labels"]
                row = _row(name, settings, records, api, round(adjusted_rand_score(labels, predicted), 3))
            yield row


def _requests(data, stack):
    with (data / "geo" / "nyc_311.csv").open(encoding="utf-8", newline="") as file:
        in_file_order = list(map(_request, csv.DictReader(file)))
    oldest_first = sorted(
        in_file_order, key=lambda record: datetime.strptime(record["Created Date"], "%m/%d/%Y %H:%M")
    )
    env = {
        "D3CAS_FIELDS": "Longitude,Latitude",
        "D3CAS_TIME": "Created Date",
        "D3CAS_DATE_ORDER": "month-first",
    }
    for order, records in (("file order", in_file_order), ("oldest first", oldest_first)):
        with pipeline_fed(stack, records, env) as api:
            row = _row(f"311 requests, {order}", "defaults, own times", records, api, None)
        yield row


def _request(row):
    place = {name: float(row[name]) if row[name] else None for name in ("Longitude", "Latitude")}
    return place | {"Created Date": row["Created Date"]}


def _row(name, settings, records, api, ari):
    picture = api.get("/v1/clusters").json()
    return {
        "data": name,
        "settings": settings,
        "sent": len(records),
        "points_seen": picture["points_seen"],
        "rejected": api.get("/v1/status").json()["points_rejected"],
        "clusters": len(picture["clusters"]),
        "ARI": ari,
    }


@contextmanager
def pipeline_fed(stack, records, env):
    """A client of a new deployment that has taken in the records."""
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as folder,
        redirect_stdout(io.StringIO()),  # a deployment prints its logs as it ends
        Deployment(stack, Path(folder)) as deployment,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as api,
    ):
        deployment.env |= env
        workers = [deployment.start("worker"), deployment.start("worker")]
        deployment.start("master")
        deployment.start("api", "--port", port)
        wait_until(lambda: all("reading 6 partitions" in worker.log() for worker in workers), 120)
        # Without this, the producer would put a burst this short on one or two partitions.
        producer = Producer({"bootstrap.servers": stack.kafka, "sticky.partitioning.linger.ms": 0})
        for record in records:
            producer.produce(f"{deployment.name}.points", json.dumps(record))
        producer.flush()
        wait_until(lambda: _has_taken(api, len(records)), 300, interval=0.25)
        yield api


def _has_taken(api, count):
    try:
        status, picture = (api.get(path).raise_for_status().json() for path in ("/v1/status", "/v1/clusters"))
    except httpx.HTTPError:
        return False
    counted = picture["points_seen"] + status["points_rejected"]
    return counted >= count and not status["lag"] and picture["version"] >= status["version"]
