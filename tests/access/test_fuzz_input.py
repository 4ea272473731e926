"""Whatever arrives, it is used or refused with a reason."""

import gzip
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa
import pytest
import schemathesis
from hypothesis import given
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error

from d3cas.errors import InputError
from d3cas_services.api.bodies import read_body
from d3cas_services.common.decoding import Decoder, Layout, portions
from tests.access.fuzzing import budget, damaged
from tests.gateway.serving import MODEL, blobs, clusters_after, start_server, without_broker

NAMED = Layout(("x", "y"), 2, id="id", keep=("t",))
LAYOUTS = [
    NAMED,
    replace(NAMED, time="t", metric="geo"),
    Layout(None, 2, metric="cosine", raw="float32"),
    Layout(None, 2, "t", raw="float64"),
]
DECODERS = [Decoder(layout) for layout in LAYOUTS]
TEXTS = [
    b'{"x": 1.5, "y": 2, "t": "2030-01-01T12:00:00Z", "id": ["a", {"b": 1}]}',
    b'[1.5, 2, "3/14/2025 1:20"]',
    b"[1.5, 2]",
    b"1.5,2,1900000000",
    b'"1.5", 2',
]
BODIES = [
    *TEXTS,
    b"[%b]" % b",".join(TEXTS[:3]),
    b"\n".join(TEXTS),
    b'id,x,y,t\r\n"a\nb",1,2,14 Mar 2025\r\n',
]


def arrow_samples():
    columns = {"x": [1.5, None], "y": [2, 3], "id": pa.array(["a", "b"]).dictionary_encode()}
    tables = [
        pa.table(columns | {"t": pa.array([1_900_000_000] * 2, pa.timestamp("s"))}),
        pa.table(columns | {"t": ["2030-01-01", "soon"]}),
        pa.table({"point": [[1.0, 2.0], [3.0, 4.0], [5.0]], "t": [1.9e9] * 3}),
    ]
    for table in tables:
        for new, compression in [
            (pa.ipc.new_stream, None),
            (pa.ipc.new_stream, "lz4"),
            (pa.ipc.new_file, "zstd"),
        ]:
            sink = pa.BufferOutputStream()
            with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
                writer.write_table(table)
            yield bytes(sink.getvalue())


MESSAGES = [*TEXTS, *arrow_samples(), np.array([1.0, 2, 1.9e9]).tobytes(), b"d3cas rejected 3: why"]


def check_rows(batch):
    assert np.isfinite(batch.points).all()
    assert batch.times is None or np.isfinite(batch.times).all()
    assert all(one.reason.encode() for one in batch.rejected)
    named = batch.named(np.arange(len(batch.points)))
    assert len(msgspec.json.decode(msgspec.json.encode(named), type=list[msgspec.Raw])) == len(batch.points)


@budget(500)
@given(st.sampled_from(DECODERS), damaged(MESSAGES) | st.binary(max_size=40))
def test_a_damaged_message_never_harms_its_neighbours(decoder, message):
    sound = b"[1, 2, 1900000000]" if decoder.layout.time else b"[1, 2]"
    for messages in ([sound, message, sound], [message, sound]):
        assert [one for run in portions(messages) for one in messages[run]] == messages
        batch = decoder.decode(messages)
        check_rows(batch)
        for index in (index for index, one in enumerate(messages) if one is sound):
            assert batch.points[batch.source == index].tolist() == [[1, 2]]


@budget(500)
@given(
    st.sampled_from([*DECODERS, Decoder(LAYOUTS[1].for_prediction())]),
    damaged(BODIES) | st.binary(max_size=40),
    st.sampled_from(["", "text/csv", "application/x-ndjson"]),
)
def test_each_row_of_a_body_is_used_or_rejected_once(decoder, body, content_type):
    try:
        batch = read_body(body, content_type, decoder)
    except InputError as refusal:
        assert str(refusal).encode()
        return
    check_rows(batch)
    places = sorted([*batch.source, *(one.index for one in batch.rejected)])
    assert places == list(range(len(places)))


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with without_broker(tmp_path_factory.mktemp("fuzz")) as deployment:
        process, client = start_server(deployment, "up", env=MODEL | {"D3CAS_ID": "id"})
        client.post("/v1/points", json=blobs())
        clusters_after(client, 900)
        yield client
        assert process.running
        assert "Traceback" not in process.log()


@budget(100)
@given(
    st.sampled_from(["/v1/points", "/v1/predict"]),
    st.tuples(damaged(BODIES), st.just("identity"))
    | st.tuples(damaged([gzip.compress(body, mtime=0) for body in BODIES]), st.just("gzip")),
)
def test_a_damaged_body_is_never_a_server_error(client, path, sent):
    assert client.post(path, content=sent[0], headers={"content-encoding": sent[1]}).status_code in (200, 422)


def test_no_request_made_from_the_openapi_schema_is_a_server_error(client):
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    finite = schema.exclude(path="/v1/live")  # its answer never ends
    operations = [result.ok() for result in finite.get_all_operations()]
    assert len(operations) >= 12
    cases = [one.as_strategy() for one in operations]
    cases += [
        one.as_strategy(schemathesis.GenerationMode.NEGATIVE) for one in operations if one.body or one.query
    ]

    @budget(100)
    @given(st.one_of(cases))
    def ask(case):
        case.call_and_validate(base_url=str(client.base_url), checks=[not_a_server_error])

    ask()
