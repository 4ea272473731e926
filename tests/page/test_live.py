import asyncio
import json
import socket
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from d3cas.results import Event
from d3cas_services.api import live
from d3cas_services.api.listing import Listing
from d3cas_services.api.projection import Projection
from d3cas_services.common.state.status import Status
from tests.gateway.serving import blobs
from tests.page.browsing import post, server
from tests.support import wait_until


@pytest.fixture
def api(tmp_path):
    with server(tmp_path, fields="x,y", eps=1, min_weight=20) as api:
        post(api, blobs())
        yield api


@contextmanager
def stream(api, **options):
    with api.stream("GET", "/v1/live", **options) as answer:
        assert answer.raise_for_status().headers["content-type"].startswith("text/event-stream")
        yield (json.loads(line[5:]) for line in answer.iter_lines() if line.startswith("data:"))


def test_a_stream_starts_at_the_present_or_where_its_reader_left_off(api):
    for seen, missed in [(0, [1, 2]), (2, []), (99, [0, 1, 2])]:
        with stream(api, headers={"last-event-id": str(seen)}, params={"after": -1}) as messages:
            assert [next(messages)["sequence"] for _ in missed] == missed
            assert next(messages)["points_seen"] == 900
    with stream(api) as messages:
        assert next(messages)["stale"] is False
        post(api, [[x + 50, y] for x, y in blobs()[:300]])
        event = next(message for message in messages if "kind" in message)
        assert (event["sequence"], event["kind"]) == (3, "birth")


def test_streams_past_the_limit_are_refused_until_one_closes(api, monkeypatch):
    def status():
        with api.stream("GET", "/v1/live") as answer:
            return answer.status_code

    monkeypatch.setattr(live, "MAX_STREAMS", 2)
    with stream(api), stream(api):
        assert status() == 429
        assert api.get("/v1/clusters").is_success
    wait_until(lambda: status() == 200)


def test_an_open_stream_does_not_hold_up_shutdown(tmp_path, caplog):
    with ExitStack() as later, server(tmp_path, fields="x,y") as api:
        reader = later.enter_context(socket.create_connection(("127.0.0.1", api.base_url.port)))
        reader.sendall(b"GET /v1/live HTTP/1.1\r\nhost: localhost\r\n\r\n")
        assert reader.recv(12) == b"HTTP/1.1 200"
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


def test_nothing_queues_for_a_reader_who_is_not_reading(monkeypatch):
    births = []
    cache = SimpleNamespace(has_master=True, missing=None, events=lambda _group: list(births))
    cache.listing = lambda: Listing(Status(version=len(births), next_event=len(births)), [])

    async def read_late():
        broadcast = live.Broadcast(cache)
        async with broadcast.reading("", None) as slow, broadcast.reading("", None) as quick:
            await anext(slow)
            for number in range(20):
                births.append(Event(number, number, "birth", [number], 0, 1))
                while b"status\nid: %d\n" % number not in await anext(quick):
                    pass
            return await anext(slow)

    monkeypatch.setattr(live, "_LOOK_SECONDS", 0)
    late = asyncio.run(read_late())
    assert (late.count(b'"birth"'), late.count(b"event: status")) == (20, 1)


def test_geo_is_plotted_with_longitude_across_and_bad_axes_are_refused(tmp_path):
    with server(tmp_path, lat="lat", lon="lon") as api:
        post(api, [[51.5, -0.1]] * 10)
        plot = api.get("/v1/plot").json()
        assert [*plot["x"], *plot["y"]] == pytest.approx([-0.1, 51.5])
        assert [api.get(f"/v1/plot?{query}").status_code for query in ("x=0", "x=0&y=2", "at=1")] == [
            422,
            422,
            404,
        ]


def test_the_projection_stays_put_until_it_hides_the_data():
    random, projection = np.random.default_rng(0), Projection()

    def spread_along(*axes):
        return random.normal(size=(500, 20)) * np.where(np.isin(np.arange(20), axes), 10, 1)

    projection.follow(first := spread_along(0, 1), None)
    drawn = projection.apply(first)
    projection.follow(spread_along(0, 1), None)
    assert np.array_equal(projection.apply(first), drawn)
    projection.follow(moved := spread_along(5, 6), None)
    assert projection.apply(moved).std(axis=0).min() > 8
