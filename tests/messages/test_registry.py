import json
import logging
import ssl
from base64 import b64encode
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pytest
import trustme
from confluent_kafka import Message

from d3cas.errors import InputError
from d3cas_services.common.decoding.messages import MessageReader
from d3cas_services.common.decoding.registry import RegistryUnavailableError
from d3cas_services.common.decoding.registry import reader as reader_module
from d3cas_services.common.settings import WorkerSettings
from tests.messages.registry import Ping, Place, Registry, avro, confluent

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
XY = json.dumps(avro(x="double", y="double"))
PING = avro(
    position=["null", avro("Place", lat="double", lon="double")],
    at={"type": "long", "logicalType": "timestamp-millis"},
    kind={"type": "enum", "name": "Kind", "symbols": ["car", "bus"]},
    id="long",
)
FORMATS = {
    "avro": (json.dumps(PING), lambda record: record),
    "json": ('{"title": "Ping", "type": "object"}', lambda record: record | {"at": NOON.isoformat()}),
    "protobuf": (Ping, lambda record: Ping(**record)),
}


def reader_of(registry, **given):
    settings = WorkerSettings.load(schema_registry=registry.url, **given)
    return MessageReader(settings.layout(), settings)


def read(reader, messages):
    assert reader.missing(messages) is None
    [(_, batch)] = reader.read(messages)
    return batch


def trouble(reader):
    return reader.schemas.probe()


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(reader_module, "_RETRY_SECONDS", 0)


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("kind", FORMATS)
def test_what_confluents_serialisers_write_is_read(registry, kind, header):
    schema, make = FORMATS[kind]
    write = registry.writer(kind, schema, header=header)
    usual = {"position": {"lat": 0.0, "lon": 2.5}, "at": NOON, "kind": "car", "id": 2**62 + 1}
    messages = [write(make(usual | other)) for other in ({"kind": "bus"}, {}, {"position": None})]
    reader = reader_of(registry, lat="position.lat", lon="position.lon", time="at", where="kind=car", id="id")
    batch = read(reader, [*messages, Message(value=None)])
    assert (batch.points.tolist(), batch.times.tolist()) == ([[0, 2.5]], [NOON.timestamp()])
    assert bytes(batch.named(np.arange(1))[0]["id"]) == b"%d" % usual["id"]
    assert (batch.passed_over, [one.index for one in batch.rejected]) == (2, [2])
    assert "position.lat" in batch.rejected[0].reason


@pytest.mark.parametrize("kind", FORMATS)
def test_a_record_with_a_schema_names_its_group(registry, kind):
    schema, make = FORMATS[kind]
    record = make({"position": {"lat": 1.0, "lon": 2.5}, "at": NOON, "kind": "bus", "id": 7})
    reader = reader_of(registry, lat="position.lat", lon="position.lon", group_by="kind")
    assert read(reader, [registry.writer(kind, schema)(record)]).groups.tolist() == ["bus"]


def test_vectors_and_a_protobuf_of_zeros_are_read(registry):
    floats = {"type": "array", "items": "float"}
    messages = [
        registry.writer("protobuf", Ping)(Ping(embedding=[1, 2, 3])),
        registry.writer("avro", json.dumps(avro(embedding=floats)))({"embedding": [4, 5, 6]}),
        registry.writer("avro", json.dumps(floats))([7, 8, 9]),
    ]
    batch = read(reader_of(registry, fields="embedding", dimensions=3), messages)
    assert batch.points.tolist() == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    empty = registry.writer("protobuf", Place, header=True)(Place())
    assert empty.value() == b""
    assert read(reader_of(registry, fields="lat,lon"), [empty]).points.tolist() == [[0, 0]]


def test_each_message_is_read_by_its_own_version_which_is_fetched_once(registry):
    money = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}
    registry.register("unit", {"schema": json.dumps(avro("Unit", name="string"))})
    later = confluent.Schema(
        json.dumps(avro(unit="Unit", y=money, x=["null", "int"])),
        "AVRO",
        [confluent.SchemaReference("Unit", "unit", 1)],
    )
    messages = [
        registry.writer("avro", XY)({"x": 1, "y": 2}),
        registry.writer("avro", later)({"unit": {"name": "m"}, "x": 3, "y": Decimal("4.25")}),
        Message(value=b'{"x": 5, "y": 6}'),
    ]
    registry.reads, reader = 0, reader_of(registry, fields="x,y")
    for _ in range(2):
        assert read(reader, messages * 2).points.tolist() == [[1, 2], [3, 4.25], [5, 6]] * 2
    assert registry.reads == 3


def test_an_unknown_id_and_bytes_that_do_not_fit_are_rejected_alone(registry):
    good = registry.writer("avro", XY)({"x": 1, "y": 2}).value()
    proto = registry.writer("protobuf", Ping)(Ping(id=1)).value()
    bad = [
        b"\0\0\0\0\x63" + good[5:],
        good[:-1],
        good + b"\0",
        proto[:5] + b"\x02\x7e",
        proto + b"\xff",
        b"\0",
    ]
    batch = read(reader_of(registry, fields="x,y"), [Message(value=value) for value in [*bad, good]])
    assert (batch.points.tolist(), len(batch.rejected), batch.passed_over) == ([[1, 2]], len(bad), 0)
    assert batch.rejected[0].reason == "the Schema Registry has no schemas/ids/99"


@pytest.mark.parametrize("status", [200, 302, 401, 404, 429, 503])
def test_any_answer_but_a_verdict_makes_the_message_wait(registry, status):
    messages, reader = [registry.writer("avro", XY)({"x": 1, "y": 2})], reader_of(registry, fields="x,y")
    registry.failure = status
    assert f"HTTP {status}" in reader.missing(messages)
    with pytest.raises(RegistryUnavailableError):
        list(reader.read(messages))
    registry.failure = None
    assert len(read(reader, messages).points) == 1
    registry.failure = status
    assert len(read(reader, messages).points) == 1


@pytest.mark.parametrize(
    ("login", "sent"),
    [
        ({"username": "key", "password": "hunter2"}, f"Basic {b64encode(b'key:hunter2').decode()}"),
        ({"token": "hunter2"}, "Bearer hunter2"),
    ],
)
def test_credentials_are_sent_and_never_shown(registry, caplog, login, sent):
    caplog.set_level(logging.DEBUG)
    reader = reader_of(registry, fields="x,y", **{f"schema_registry_{key}": login[key] for key in login})
    registry.authorisation = "something else"
    refusal = trouble(reader)
    assert "refused the credentials" in refusal
    registry.authorisation = sent
    assert trouble(reader) is None
    assert sent.split()[1] not in refusal + caplog.text


def test_a_password_in_the_address_is_refused_unseen():
    with pytest.raises(InputError, match="D3CAS_SCHEMA_REGISTRY_PASSWORD") as refusal:
        WorkerSettings.load(schema_registry="http://key:hunter2@127.0.0.1:1")
    assert "hunter2" not in str(refusal.value)


def test_tls_checks_both_sides(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("worker").private_key_and_cert_chain_pem.write_to_path(own := tmp_path / "own.pem")
    registry, trust = Registry(context), {"fields": "x,y", "schema_registry_ca": ca}
    try:
        assert "CERTIFICATE_VERIFY_FAILED" in trouble(reader_of(registry, fields="x,y"))
        assert "does not answer" in trouble(reader_of(registry, **trust))
        both = reader_of(registry, **trust, schema_registry_cert=own, schema_registry_key=own)
        assert trouble(both) is None
    finally:
        registry.close()


@pytest.mark.parametrize("kind", ["avro", "json", "protobuf"])
def test_a_text_is_read_from_each_format(registry, kind):
    schema, make = FORMATS[kind]
    record = make({"position": None, "at": NOON, "kind": "bus", "id": 7})
    batch = read(
        reader_of(registry, text="kind", time="at", id="id"), [registry.writer(kind, schema)(record)]
    )
    assert (list(batch.texts), list(batch.ids), list(batch.times)) == (["bus"], [7], [NOON.timestamp()])
