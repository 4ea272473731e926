"""Past a limit comes a refusal, and the server goes on within its memory."""

import gzip
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import numpy as np
import pyarrow as pa
import pytest
from fastapi import FastAPI, Request, Response
from prometheus_client.parser import text_string_to_metric_families

from d3cas_services.api import limits
from d3cas_services.api.reception import Reception
from d3cas_services.api.server import serve
from d3cas_services.common.decoding import Decoder, Layout, portions
from tests.gateway.serving import start_server, without_broker
from tests.support import wait_until

GZIP = {"content-encoding": "gzip"}
POST = b"POST /v1/points HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with without_broker(tmp_path_factory.mktemp("limits")) as deployment:
        process, client = start_server(deployment, "up")
        client.post("/v1/points", content="0,0").raise_for_status()
        yield client
        assert "Traceback" not in process.log()


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=30)


def resident_mebibytes(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    [size] = [one.samples[0].value for one in families if one.name == "process_resident_memory_bytes"]
    return size / 2**20


def test_gzip_is_read_whole_or_refused(client):
    body = gzip.compress(b"0,0\n" + b"\n" * 3_000_000) + gzip.compress(b"1,1\n")
    assert client.post("/v1/points", content=body, headers=GZIP).json()["accepted"] == 2
    for broken in (body[:-3], body + b"more", b"0,0"):
        assert client.post("/v1/points", content=broken, headers=GZIP).status_code == 422
    assert client.post("/v1/points", content=body, headers={"content-encoding": "br"}).status_code == 415


@pytest.mark.parametrize(
    ("make", "status", "cause"),
    [
        (lambda: b" " * (limits.MAX_BODY_BYTES + 1), 413, "MiB"),
        (lambda: b"[" + b"0," * 16_000_000 + b"0]", 413, "values"),
        (lambda: b"0,0\n" * (limits.MAX_ROWS + 1), 413, "points"),
        (lambda: b"[" * 100_000 + b"]" * 100_000, 422, "nested"),
    ],
)
def test_a_small_gzip_body_is_held_to_the_limits_of_what_it_holds(client, make, status, cause):
    answer = client.post("/v1/points", content=gzip.compress(make(), 1), headers=GZIP)
    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True)


def test_nesting_within_the_limit_is_read(client):
    body = b'{"x": 0, "y": 0, "more": ' + b"[" * 500 + b"]" * 500 + b"}"
    assert client.post("/v1/points", content=body).json()["accepted"] == 1


def test_many_large_bodies_at_once_are_served_or_deferred_in_bounded_memory(client):
    body = gzip.compress(b"[0,0]" + b" " * 30_000_000)
    before = peak = resident_mebibytes(client)
    with ThreadPoolExecutor(60) as threads:
        posts = [threads.submit(client.post, "/v1/points", content=body, headers=GZIP) for _ in range(60)]
        while not all(post.done() for post in posts):
            peak = max(peak, resident_mebibytes(client))
    assert {post.result().status_code for post in posts} == {200, 429}
    assert peak - before < 600  # the bodies hold 1,700 MiB
    assert client.post("/v1/points", content=body, headers=GZIP).status_code == 200


def test_announcing_large_bodies_keeps_nobody_out(client):
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(connect(client.base_url.port)).sendall(POST % limits.MAX_BODY_BYTES)
        assert client.post("/v1/points", content="0,0").status_code == 200


def test_connections_past_the_limit_are_deferred_until_some_close(client):
    with ExitStack() as stack:
        for _ in range(limits.MAX_CONNECTIONS):
            stack.enter_context(connect(client.base_url.port))
        answer = client.get("/v1/clusters")
        assert (answer.status_code, answer.headers["retry-after"]) == (429, "1")
    wait_until(lambda: client.get("/v1/clusters").is_success)


def test_endless_headers_are_refused(client):
    assert client.get("/healthz", headers={"more": "x" * 60_000}).status_code == 200
    assert client.get("/healthz", headers={"more": "x" * limits.MAX_HEAD_BYTES}).status_code == 431


@pytest.fixture
def impatient(monkeypatch):
    """A server in this process, with short deadlines."""
    for name in ("HEAD_SECONDS", "BODY_SECONDS", "ANSWER_SECONDS"):
        monkeypatch.setattr(limits, name, 0.3)
    app, reception, stop = FastAPI(), Reception(), threading.Event()
    app.get("/large")(lambda: Response(bytes(32 << 20)))

    @app.post("/v1/points")
    async def points(request: Request):
        return await reception.handle(request, lambda body, _: len(body))

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
        port = listener.getsockname()[1]
        served = threads.submit(serve, app, listener, stop, threading.Event.wait)
        yield SimpleNamespace(port=port, stop=stop)
        stop.set()
        served.result()


@pytest.mark.parametrize(("sent", "status"), [(b"", b""), (POST[:30], b""), (POST % 10 + b"0,", b"408")])
def test_a_slow_sender_is_cut_off(impatient, sent, status):
    with connect(impatient.port) as slow, slow.makefile("rb") as answer:
        slow.sendall(sent)
        assert answer.read()[9:12] == status


def test_a_slow_reader_is_cut_off(impatient):
    with httpx.stream("GET", f"http://127.0.0.1:{impatient.port}/large", trust_env=False) as answer:
        impatient.stop.wait(1.5)
        with pytest.raises(httpx.TransportError):
            answer.read()


def arrow(table, new, compression):
    sink = pa.BufferOutputStream()
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table, max_chunksize=500_000)
    return bytes(sink.getvalue())


@pytest.mark.parametrize("compression", ["zstd", "lz4"])
@pytest.mark.parametrize("new", [pa.ipc.new_stream, pa.ipc.new_file])
def test_compressed_arrow_is_read_up_to_the_size_it_opens_to(new, compression):
    words = pa.array(["x" * 40_000_000]).dictionary_encode()
    tables = [
        pa.table({"x": np.zeros(1000), "y": np.zeros(1000)}),
        pa.table({"x": np.zeros(2_200_000), "y": np.zeros(2_200_000)}),
        pa.table({"x": [0.0], "y": [0.0], "words": words}),
        pa.table({"x": pa.nulls(9_000_000)}),
    ]
    batch = Decoder(Layout(("x", "y"), 2)).decode([arrow(table, new, compression) for table in tables])
    assert len(batch.points) == 1000
    assert ["32 MiB uncompressed" in one.reason for one in batch.rejected] == [True] * 3


def test_many_small_messages_that_open_large_are_decoded_a_few_at_a_time():
    large = arrow(pa.table({"x": np.zeros(1_500_000), "y": np.zeros(1_500_000)}), pa.ipc.new_stream, "zstd")
    values = [b"0,0", large, None, large, large, large[:50], large, b"0,0"]
    assert list(portions(values)) == [slice(0, 2), slice(2, 4), slice(4, 5), slice(5, 7), slice(7, 8)]
    assert list(portions([b"0,0", None])) == [slice(0, 2)]
