import json
import subprocess

from confluent_kafka import Consumer

from tests.support import wait_until
from tests.support.process import clean_env


def test_generate_writes_as_many_json_lines_as_asked():
    command = ["d3cas", "generate", "--count", "500", "--rate", "10000"]
    points = [json.loads(line) for line in subprocess.check_output(command, env=clean_env()).splitlines()]
    assert len({(point["x"], point["y"]) for point in points}) == len(points) == 500


def test_generate_has_delivered_every_point_when_it_ends(stack, deployment):
    assert deployment.start("generate", "--to", "kafka", "--count", "500", "--rate", "10000").wait() == 0
    config = {"bootstrap.servers": stack.kafka, "group.id": deployment.name, "auto.offset.reset": "earliest"}
    messages = []

    def read():
        messages.extend(consumer.consume(1000, 0.2))
        return len(messages) >= 500

    with Consumer(config) as consumer:
        consumer.subscribe([f"{deployment.name}.points"])
        wait_until(read)
    assert [json.loads(message.value()).keys() for message in messages] == [{"x", "y"}] * 500


def test_an_example_refuses_the_flags_of_the_stream():
    command = ["d3cas", "generate", "--example", "news", "--count", "5"]
    result = subprocess.run(command, env=clean_env(), capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "") and "d3cas produce" in result.stderr
