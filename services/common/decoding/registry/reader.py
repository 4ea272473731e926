"""Turns framed messages into JSON, each by the schema that it was written with."""

import math
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from operator import attrgetter
from uuid import UUID

from confluent_kafka import Message

from d3cas.errors import InputError
from d3cas.extras import install_command

from ...settings import RegistrySettings
from ..batch import Batch, Rejection
from ..decoder import Decoder
from .client import Client, RegistryUnavailableError, Schema

ToJson = Callable[[bytes], bytes]

_HEADER = "__value_schema_id"
_ID_BYTES = {b"\0": 5, b"\1": 17}  # a number or a GUID, behind the byte that says which
_RETRY_SECONDS = 1.0
_ASKING_SECONDS = 2.0  # then the caller gets its turn
_REFUSAL_SECONDS = 10.0  # an unknown id may be registered later


class SchemaReader:
    """Messages that name no schema go to the decoder as they are."""

    def __init__(self, settings: RegistrySettings, decoder: Decoder) -> None:
        if not all(map(find_spec, ("fastavro", "google", "google.protobuf", "google.type"))):
            raise InputError(f"--schema-registry needs an extra: {install_command('registry')}")
        self._client, self._decoder = Client(settings), decoder
        layout = decoder.layout
        self._names = {*(layout.names or ()), *layout.selecting, *layout.carried, *layout.grouping}
        self._readers: dict[bytes, ToJson] = {}
        self._refusals: dict[bytes, str] = {}
        self._refusals_end = self._retry_at = 0.0
        self._missing: str | None = None

    def missing(self, messages: Sequence[Message]) -> str | None:
        """Fetch the schemas that these messages name. Says what they must wait for, if anything."""
        now = time.monotonic()
        if not self._missing and now > self._refusals_end:
            self._refusals, self._refusals_end = {}, now + _REFUSAL_SECONDS
        ids = {_framed(message)[0] for message in messages}
        for id_ in [one for one in ids if one and one not in self._readers and one not in self._refusals]:
            if now < self._retry_at:
                return self._missing
            if time.monotonic() > now + _ASKING_SECONDS:
                self._missing = f"more schemas from {self._client.name}"
                return self._missing
            try:
                self._fetch(id_)
            except RegistryUnavailableError as error:
                self._missing, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
                return self._missing
        self._missing, self._retry_at = None, -math.inf
        return None

    def decode(self, messages: Sequence[Message]) -> Batch:
        """Raises RegistryUnavailableError, unless `missing` has just found nothing missing."""
        values: list[bytes | None] = []
        rejected = []
        for index, message in enumerate(messages):
            try:
                values.append(self.plain(message))
            except InputError as error:
                rejected.append(Rejection(index, str(error)))
                values.append(None)
        batch = self._decoder.decode(values)
        every = sorted(batch.rejected + rejected, key=attrgetter("index"))
        return replace(batch, rejected=every, passed_over=batch.passed_over - len(rejected))

    def plain(self, message: Message) -> bytes | None:
        """The message's value, as JSON if it names a schema. Raises D3CASError."""
        id_, value = _framed(message)
        return self._to_json(id_, value or b"") if id_ else value

    def probe(self) -> str | None:
        """Says what is wrong with the registry's address or credentials, if anything."""
        try:
            with suppress(InputError):  # that there is no such schema is a good answer
                self._client.schema("schemas/ids/1")
        except RegistryUnavailableError as error:
            return str(error)
        return None

    def _to_json(self, id_: bytes, value: bytes) -> bytes:
        if id_ not in self._readers and id_ not in self._refusals:
            self._fetch(id_)
        if id_ in self._refusals:
            raise InputError(self._refusals[id_])
        return _read(self._readers[id_], id_, value)

    def _fetch(self, id_: bytes) -> None:
        try:
            self._readers[id_] = _reader_of(self._client.schema(_path(id_)), self._names)
        except InputError as error:
            self._refusals[id_] = str(error)


def _reader_of(schema: Schema, names: Collection[str]) -> ToJson:
    from .avro import avro_reader
    from .protobuf import protobuf_reader

    try:
        if schema.kind == "PROTOBUF":
            return protobuf_reader(schema, names)
        return bytes if schema.kind == "JSON" else avro_reader(schema)
    except Exception as error:
        raise InputError(f"the message's {schema.kind} schema cannot be used: {error!r:.200}") from None


def _read(reader: ToJson, id_: bytes, value: bytes) -> bytes:
    try:
        return reader(value)
    except Exception as error:  # the parsers raise all kinds on bytes that do not fit
        raise InputError(f"the message does not fit {_path(id_)}: {error!r:.200}") from None


def _framed(message: Message) -> tuple[bytes | None, bytes | None]:
    """The schema's id, if there is one, and the rest. Protobuf's message indexes lead the rest."""
    if (value := message.value()) is None:
        return None, None
    header = dict(headers).get(_HEADER) if (headers := message.headers()) else None
    whole = header + value if isinstance(header, bytes) else value
    size = _ID_BYTES.get(whole[:1])
    return (whole[:size], whole[size:]) if size and len(whole) >= size else (None, value)


def _path(id_: bytes) -> str:
    if id_[0]:
        return f"schemas/guids/{UUID(bytes=id_[1:])}"
    # Signed, as the registry has it: it answers a larger number with a bare 404, which would pause us.
    return f"schemas/ids/{int.from_bytes(id_[1:], 'big', signed=True)}"
