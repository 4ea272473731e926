"""A broker whose authoriser lets the user read one topic, and do nothing else."""

import pytest
from typer.testing import CliRunner

from d3cas_services.cli.main import app
from tests.access.company import Company
from tests.follow.topics import Topic
from tests.gateway.serving import MODEL, blobs, clusters_after, start_server
from tests.support.deployment import Addresses, Deployment


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    company = Company(tmp_path_factory.mktemp("company"))
    company.up()
    try:
        rights = {"sensors": ["read", "describe"], "listed": ["describe"]}
        acls = [
            {"resource": "topic", "name": name, "pattern": "literal", "operations": operations}
            for name, operations in rights.items()
        ]
        company.provide(
            {"acls": acls, "topics": [{"name": one, "partitions": 3, "config": {}} for one in rights]}
        )
        yield company
    finally:
        company.kafka.kill()
        company.redis.kill()


@pytest.fixture
def sensors(company):
    return Topic(f"127.0.0.1:{company.kafka.ports['INTERNAL']}", name="sensors")


def test_up_counts_each_record_once_through_a_kill_and_leaves_no_trace(company, sensors, tmp_path):
    with Deployment(Addresses("", ""), tmp_path) as deployment:
        deployment.env = company.env | {"D3CAS_TOPICS": "sensors"}
        sensors.send(blobs())
        process, client = start_server(deployment, "up")
        client.post("/v1/points", json=[[0, 0]]).raise_for_status()
        clusters_after(client, 901)
        sensors.send(blobs(3000))
        process.kill()
        sensors.send([*blobs(), [1]])
        process, client = start_server(deployment, "up")
        assert len(clusters_after(client, 10_801)["clusters"]) == 3
        status = client.get("/v1/status").json()
        assert (status["points_seen"], status["waiting_for"]) == (10_801, [])
        assert process.stop() == 0
        assert "authori" not in process.log().lower()
    assert sensors.admin.list_topics(timeout=30).topics.keys() == {"sensors", "listed"}


@pytest.mark.parametrize(
    ("changes", "status", "lines"),
    [
        ({}, 0, ["the topic sensors holds"]),
        ({"D3CAS_TOPICS": "listed"}, 1, ["the topic listed, which this user is not authorised to read"]),
        ({"D3CAS_KAFKA_USERNAME": "guest"}, 1, ["the topic sensors, which this user is not authorised"]),
    ],
)
def test_check_names_a_missing_right_to_read(company, changes, status, lines):
    result = _check(company.env | {"D3CAS_REDIS": ""} | changes)
    assert (result.exit_code, [line for line in lines if line not in result.stdout]) == (status, []), (
        result.stdout
    )


def test_check_names_what_the_pipeline_would_lack(company):
    result = _check(company.env | {"D3CAS_REDIS": company.redis_url("wrong-hush")})
    assert result.exit_code == 1
    for line in (
        "any right on the topic d3cas.guide",
        "missing: the group d3cas.workers",
        "refused the credentials",
    ):
        assert line in result.stdout
    assert "hush" not in result.output


def _check(env):
    env = {name: str(value) for name, value in (MODEL | {"D3CAS_TOPICS": "sensors"} | env).items()}
    return CliRunner().invoke(app, ["check"], env=env, catch_exceptions=False)
