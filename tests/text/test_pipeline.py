"""A text stream through Kafka."""

import json
import random
import time

import numpy as np
import pyarrow as pa
import pytest
from typer.testing import CliRunner

from d3cas.errors import InputError
from d3cas_services.cli.main import app
from d3cas_services.client.packing import parts
from d3cas_services.common.decoding import Decoder, encode_packed
from d3cas_services.common.settings import WorkerSettings
from tests.pipeline.harness import Pipeline
from tests.support import wait_until

NESTED = {"text": "post.body", "time": "t", "where": "kind=news", "half_life": "never"}


def stories(count):
    """Texts of three stories that share no word, and the story of each."""
    chance = random.Random(0)
    truth = [chance.randrange(3) for _ in range(count)]
    words = [[f"{story}word{letter}" for letter in "abcdefghijklmnop"] for story in "abc"]
    return [" ".join(chance.sample(words[story], 8)) for story in truth], truth


def test_messages_are_read_by_path_and_each_bad_one_has_its_reason():
    good = {"post": {"body": "héllo 你好"}, "t": "2024-01-01T00:00:00Z", "kind": "news", "n": 2**70}
    others = [{"kind": "advert"}, {"post": {}}, {"post": {"body": ["a"]}}, {"t": "soon"}]
    values = [json.dumps(good | other).encode() for other in [{}, *others]]
    decoder = Decoder(WorkerSettings.load(**NESTED, id="n").layout())
    batch = decoder.decode([*values, None, b"plain words", b"[1, 2]", b'"bare"', b"\xff\xfe"])
    assert (list(batch.texts), list(batch.ids)) == (["héllo 你好"], [str(2**70)])
    assert (batch.times.tolist(), batch.passed_over) == ([1_704_067_200], 2)
    reasons = [
        "missing required field `post.body`",
        "got `array`",
        "soon",
        "JSON object",
        "JSON object",
        "named fields",
        "neither text",
    ]
    for rejection, reason in zip(batch.rejected, reasons, strict=True):
        assert reason in rejection.reason


def test_posted_texts_of_any_length_reach_a_worker_whole_in_messages_that_fit():
    decoder = Decoder(layout := WorkerSettings.load(**NESTED, id="n").layout())
    texts = ["字" * size for size in (0, 3, 100_000, 5, 90_000, 90_000, 1) * 3]
    records = [{"post": {"body": text}, "t": 1e9 + n, "kind": "news", "n": n} for n, text in enumerate(texts)]
    sent = decoder.decode([json.dumps(record).encode() for record in records])
    named = sent.named(np.arange(len(texts)))
    messages = list(encode_packed(sent.points, sent.times, layout, 600_000, named, None, sent.texts))
    read = decoder.decode(messages)
    assert max(map(len, messages)) <= 600_000 and len(messages) <= 5
    assert (list(read.texts), list(read.ids), list(read.times)) == (texts, list(range(21)), list(sent.times))


def test_an_arrow_column_of_numbers_is_no_text():
    (part,) = parts(pa.table({"title": [1, 2]}), 10_000, 10)
    (rejection,) = Decoder(WorkerSettings.load(text="title").layout()).decode([part.data]).rejected
    assert "not int64" in rejection.reason


@pytest.mark.parametrize("other", [{"fields": "x"}, {"weight": "w"}, {"raw": "float32"}, {"eps": 2}])
def test_a_setting_that_is_for_points_is_refused(other):
    with pytest.raises(InputError, match=f"--{next(iter(other))}"):
        settings = WorkerSettings.load(text="title", **other)
        settings.layout(), settings.parameters()


def test_every_text_is_counted_and_assigned_once_across_a_killed_worker_and_master(stack, deployment):
    given = {"text": "title", "id": "n", "half_life": "never", "partitions": 2, "assignments": True}
    deployment.env |= {f"D3CAS_{name.upper()}": value for name, value in (given | {"interval": 0.2}).items()}
    texts, truth = stories(3000)
    values = [json.dumps({"title": text, "n": n}).encode() for n, text in enumerate(texts)]
    pipeline, started = Pipeline(stack, deployment.name, **given), time.time()
    try:
        pipeline.create_topics()
        doomed = [deployment.start("worker"), deployment.start("master")]
        pipeline.send([*values[:1000], b'{"title": 5}'])
        check = CliRunner().invoke(app, ["check", "--kafka", stack.kafka, "--name", deployment.name])
        assert "try: --text title" in check.output
        first = pipeline.settled(1000, rejected=1)
        before, sent = first.assign_texts(texts)[0], 1000
        while sent < 2500 and pipeline.store.status().points_seen == 1000:  # they die with texts on the way
            pipeline.send(values[sent : (sent := sent + 50)])
            pipeline.pause(0.1)
        for process in doomed:
            process.kill()
        pipeline.send(values[sent:])
        services = [pipeline.worker(), pipeline.master()]
        after = pipeline.settled(3000, rejected=1).assign_texts(texts)[0]
        assert len(set(zip(before, after, truth, strict=True))) == 3 and (before == after).all()
        wait_until(lambda: len(pipeline.read("assignments")) >= 3000)
        assigned = sorted(map(json.loads, pipeline.read("assignments")), key=lambda one: one["id"])
        assert [one["id"] for one in assigned] == list(range(3000))
        # A snapshot reaches Redis and the worker at about the same time, so a few may have met an older one.
        current = [one for one in assigned if one["version"] >= first.version]
        assert len(current) >= 500 and min(one["version"] for one in assigned) > 0
        assert [one["cluster"] for one in current] == [after[one["id"]] for one in current]
        for service in services:
            service.stop()
        words = ["restore", "--to", str(started), "--yes"]
        restore = CliRunner().invoke(
            app, words, env={name: str(value) for name, value in deployment.env.items()}
        )
        assert "3000 points and 1 rejected" in restore.output
        assert (pipeline.store.snapshot().assign_texts(texts)[0] == after).all()
    finally:
        pipeline.close()
