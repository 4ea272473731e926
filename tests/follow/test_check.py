import shlex
from contextlib import closing

import pytest
import redis
from typer.testing import CliRunner

from d3cas_services.cli.main import app
from tests.follow.topics import Topic
from tests.messages.registry import Ping, Registry
from tests.support import free_port


def check(topic, *flags):
    arguments = ["check", "--kafka", topic.kafka, "--topics", topic.name, "--name", topic.name, *flags]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.fixture(scope="module")
def topic(stack):
    topic = Topic(stack.kafka).create()
    topic.send([*({"x": n / 7, "y": 2, "\x1b[2J": "a"} for n in range(20)), {"x": 1}])
    return topic


def test_it_shows_what_would_be_read_and_rejected_and_writes_nothing(stack, topic):
    result = check(topic, "--fields", "x,y", "--redis", stack.redis)
    assert result.exit_code == 0, result.stdout
    for line in ("20 points would be read", "1 would be rejected", "offset 6 of", "may read and write"):
        assert line in result.stdout
    assert [name for name in topic.admin.list_topics(timeout=30).topics if topic.name in name] == [topic.name]
    groups = topic.admin.list_consumer_groups().result(30).valid
    assert not [group for group in groups if topic.name in group.group_id]
    with closing(redis.Redis.from_url(stack.redis)) as client:
        assert not client.keys(f"{topic.name}*")


def test_the_sample_is_full_though_some_partitions_are_short(stack):
    topic = Topic(stack.kafka).create()
    topic.send([{"x": 1, "y": 2}] * 3)
    topic.send([{"x": 1, "y": 2}] * 100, partition=0)
    assert "of 60 sampled messages" in check(topic, "--fields", "x,y", "--sample", "60").stdout


def test_wrong_fields_fail_and_bring_the_right_ones_as_plain_text(topic):
    result = check(topic, "--fields", "a,b")
    assert result.exit_code == 1
    assert "try: --fields x,y" in result.stdout
    assert "\\x1b[2J" in result.stdout


@pytest.mark.parametrize(
    ("record", "flags"),
    [
        ({"id": 7, "x": "1.5", "y": 2.5, "t": 1.7e9}, "--fields x,y --time t"),
        ({"position": {"lat": 51.5, "lon": 0.1}, "speed": 3.5}, "--lat position.lat --lon position.lon"),
        ({"title": "a", "embedding": [0.1, 0.2, 0.3]}, "--fields embedding --dimensions 3"),
        (b"1.5,2,3", "--dimensions 3"),
    ],
)
def test_the_flags_that_it_suggests_read_the_topic(stack, record, flags):
    topic = Topic(stack.kafka, 1).create()
    topic.send([record] * 5 + [None])
    assert f"try: {flags}\n" in check(topic).stdout
    assert "5 points would be read" in check(topic, *shlex.split(flags)).stdout


def test_protobuf_shows_its_fields_and_a_failing_registry_is_named(stack):
    topic = Topic(stack.kafka, 1).create()
    with closing(Registry()) as registry:
        topic.send([registry.writer("protobuf", Ping)(Ping(position={"lat": 1.5, "lon": 2.5})).value()])
        assert (
            "try: --lat position.lat --lon position.lon"
            in check(topic, "--schema-registry", registry.url).stdout
        )
        registry.failure = 401
        result = check(topic, "--schema-registry", registry.url)
    assert (result.exit_code, "refused the credentials" in result.stdout) == (1, True)


def test_a_missing_topic_and_a_missing_redis_are_both_named(stack):
    result = check(Topic(stack.kafka), "--redis", f"redis://127.0.0.1:{free_port()}")
    assert result.exit_code == 1
    assert "which does not exist" in result.stdout
    assert "is unavailable" in result.stdout
