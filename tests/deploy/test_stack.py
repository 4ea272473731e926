import os
import subprocess
from pathlib import Path

import pytest
import redis
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from scripts.local_stack import Kafka, Redis, Stack, StackError
from tests.support.process import clean_env

SCRIPT = Path(__file__).parents[2] / "scripts" / "stack"


def run(action, folder):
    return subprocess.check_output([SCRIPT, action], env=clean_env({"STACK_DIR": folder}), text=True)


def admin(address, **config):
    return AdminClient({"bootstrap.servers": address, "log_level": 0} | config)


def create_topic(client, name):
    client.create_topics([NewTopic(name, 1)], request_timeout=30)[name].result()


def test_up_prints_two_lines_and_restarts_only_what_died(tmp_path):
    servers = Stack(tmp_path)
    try:
        printed = run("up", tmp_path)
        assert printed == f"D3CAS_KAFKA={servers.kafka.address}\nD3CAS_REDIS={servers.redis.address}\n"
        create_topic(admin(servers.kafka.address), "kept")
        kafka_pid, redis_pid = servers.kafka.pid, servers.redis.pid
        assert run("up", tmp_path) == printed
        assert (servers.kafka.pid, servers.redis.pid) == (kafka_pid, redis_pid)

        servers.kafka.kill()
        assert run("up", tmp_path) == printed
        assert servers.redis.pid == redis_pid
        assert "kept" in admin(servers.kafka.address).list_topics(timeout=30).topics
    finally:
        assert run("down", tmp_path) == ""
    assert not servers.kafka.running
    assert not servers.redis.running


def test_down_spares_a_process_that_has_taken_over_a_pid(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        (tmp_path / "redis").mkdir()
        (tmp_path / "redis" / "pid").write_text(str(bystander.pid))
        run("down", tmp_path)
    assert bystander.returncode == os.EX_OK


def test_redis_takes_a_password_and_keeps_its_data_through_a_crash(tmp_path):
    server = Redis(tmp_path, {"requirepass": "p@ss word"})
    server.start()
    try:
        with redis.from_url(server.address) as client:
            client.set("key", "kept")
        server.kill()
        server.start()
        with redis.from_url(server.address) as client:
            assert client.get("key") == b"kept"
        with redis.from_url(Redis(tmp_path).address) as stranger, pytest.raises(redis.AuthenticationError):
            stranger.get("key")
    finally:
        server.stop()


def test_kafka_takes_sasl_and_an_authoriser(tmp_path):
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_app="secret";'
    server = Kafka(
        tmp_path,
        {
            "listener.security.protocol.map": "CLIENT:SASL_PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "listener.name.client.sasl.enabled.mechanisms": "PLAIN",
            "listener.name.client.plain.sasl.jaas.config": login,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",  # the node itself
        },
    )
    server.start()
    try:
        sasl = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}
        client = admin(server.address, **sasl, **{"sasl.username": "app", "sasl.password": "secret"})
        with pytest.raises(KafkaException) as refusal:
            create_topic(client, "denied")
        assert refusal.value.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
    finally:
        server.kill()


def test_server_that_cannot_start_says_why(tmp_path):
    with pytest.raises(StackError, match=r"(?s)Redis did not start.*no-such-directive"):
        Redis(tmp_path, {"no-such-directive": "yes"}).start()
