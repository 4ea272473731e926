import json
import re
import subprocess

import pytest

from tests.access.company import Company
from tests.gateway.serving import MODEL, blobs, clusters_after, start_server
from tests.support import wait_until
from tests.support.deployment import Addresses, Deployment
from tests.support.process import clean_env

NAMES = {
    "D3CAS_NAME": "acme.prod.clusters",
    "D3CAS_TOPICS": "acme.prod.sensors.v1",
    "D3CAS_EVENTS_TOPIC": "acme.prod.alerts.v1",
    "D3CAS_CONSUMER_GROUP": "cg-acme-clusters",
    "D3CAS_TRANSACTIONAL_ID": "tx-acme-clusters",
    "D3CAS_PARTITIONS": "2",
    "D3CAS_ASSIGNMENTS": "true",
}


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    company = Company(tmp_path_factory.mktemp("company"))
    company.up()
    try:
        printed = subprocess.check_output(["d3cas", "topics", "--json"], env=clean_env(NAMES))
        needs = json.loads(printed)
        needs["topics"].append(
            {"name": NAMES["D3CAS_TOPICS"], "partitions": 1, "config": {}}
        )  # the user's own
        company.provide(needs)
        yield company
    finally:
        company.kafka.kill()
        company.redis.kill()


@pytest.fixture
def deployment(company, tmp_path):
    with Deployment(Addresses("", ""), tmp_path) as deployment:
        deployment.env = company.env | NAMES | MODEL | {"D3CAS_LOG_LEVEL": "debug"}
        yield deployment
        assert not [one.command for one in deployment.processes if re.search("hush|Traceback", one.log())]


def test_wrong_credentials_and_missing_rights_are_named_in_the_log(company, deployment):
    wrong = {"D3CAS_KAFKA_PASSWORD": "wrong-hush", "D3CAS_REDIS": company.redis_url("wrong-hush")}
    api, client = start_server(deployment, "api", env=wrong, probe="/healthz")
    guest = deployment.start("worker", env={"D3CAS_KAFKA_USERNAME": "guest"})
    outsider = deployment.start("worker", env={"D3CAS_TRANSACTIONAL_ID": "not-granted"})
    distrustful = deployment.start(
        "generate", "--to", "kafka", env={"D3CAS_KAFKA_CA": "", "D3CAS_KAFKA_TLS": 1}
    )
    for process, line in [
        (api, "Kafka at .* refused the credentials"),
        (api, "Redis at .* refused the credentials"),
        (guest, "not authorised .* `d3cas topics`"),
        (outsider, "(?i)transactional id authorization failed"),
        (distrustful, "TLS failed .*certificate verify failed"),
    ]:
        wait_until(lambda process=process, line=line: re.search(line, process.log()))
    answers = [client.get(path) for path in ("/readyz", "/v1/status", "/metrics")]
    assert [answer.status_code for answer in answers] == [503, 503, 200]
    assert not any("hush" in answer.text for answer in answers)


def test_the_printed_topics_and_acls_run_the_pipeline_and_an_outage_defers_writes(
    company, deployment, tmp_path
):
    deployment.start("worker")
    master = deployment.start("master")
    _, client = start_server(deployment, "api")
    (tmp_path / "points.csv").write_text("x,y\n0,0\n20,0\n")
    assert deployment.start("produce", "points.csv").wait() == 0
    assert client.post("/v1/points", json=[*blobs(), [1]]).json()["rejected"] == 1
    assert len(clusters_after(client, 902)["clusters"]) == 3

    assert master.stop() == 0
    deployment.start("master")  # this one has a checkpoint to read
    client.post("/v1/points", json=[[0, 0]]).raise_for_status()
    assert clusters_after(client, 903)["points_seen"] == 903
    assert not [one.command for one in deployment.processes if re.search("(?i)authori[sz]", one.log())]

    def deferred_for(server):
        answer = client.post("/v1/points", json=[[0, 0]])
        waits = answer.status_code == 503 and answer.json()["detail"].startswith("waiting for")
        return waits and server in answer.text and answer.headers["retry-after"]

    company.redis.kill()
    wait_until(lambda: deferred_for("Redis"))
    company.redis.start()
    wait_until(lambda: client.post("/v1/points", json=[[0, 0]]).is_success)
    company.kafka.kill()
    wait_until(lambda: deferred_for("Kafka"))
    assert client.get("/v1/clusters").status_code == 200
