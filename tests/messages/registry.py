"""A small Schema Registry on loopback, and messages written by Confluent's own serialisers."""

import json
import threading
import uuid
import warnings
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from confluent_kafka import Message
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # of their dependencies
    from confluent_kafka import schema_registry as confluent
    from confluent_kafka.schema_registry.avro import AvroSerializer
    from confluent_kafka.schema_registry.json_schema import JSONSerializer
    from confluent_kafka.schema_registry.protobuf import ProtobufSerializer


class Registry(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.schemas, self.reads = [], 0
        self.failure = None  # a status for every read
        self.authorisation = None  # what reads need
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def writer(self, kind, schema, *, header=False):
        """Gives a function from a record to a message."""
        client = confluent.SchemaRegistryClient({"url": self.url})
        config = {"subject.name.strategy": confluent.topic_subject_name_strategy}
        if header:
            config["schema.id.serializer"] = confluent.header_schema_id_serializer
        if kind == "avro":
            serialise = AvroSerializer(client, schema, conf=config)
        else:
            serialise = {"json": JSONSerializer, "protobuf": ProtobufSerializer}[kind](
                schema, client, conf=config
            )

        def write(record):
            context = SerializationContext("topic", MessageField.VALUE, [])
            return Message(value=serialise(record, context), headers=context.headers or None)

        return write

    def register(self, subject, body):
        for known in self.schemas:
            if (known["subject"], known["schema"]) == (subject, body["schema"]):
                return known
        version = 1 + sum(known["subject"] == subject for known in self.schemas)
        ids = {"id": len(self.schemas) + 1, "guid": str(uuid.uuid4()), "subject": subject, "version": version}
        self.schemas.append({key: value for key, value in (body | ids).items() if value != "AVRO"})
        return self.schemas[-1]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._answer(200, self.server.register(unquote(self.path.partition("?")[0].split("/")[2]), body))

    def do_GET(self):
        server, (path, _, query) = self.server, self.path.partition("?")
        server.reads += 1
        if server.failure:
            return self._answer(server.failure, {"error_code": server.failure})
        if server.authorisation and (given := self.headers["Authorization"]) != server.authorisation:
            return self._answer(401, {"error_code": 401, "message": f"not {given}"})
        for one in server.schemas:
            places = (
                f"ids/{one['id']}",
                f"guids/{one['guid']}",
                f"{one['subject']}/versions/{one['version']}",
            )
            if unquote(path).split("/", 2)[2] in places:
                as_text = one.get("schemaType") == "PROTOBUF" and "format=serialized" not in query
                return self._answer(200, one | {"schema": 'syntax = "proto3";'} if as_text else one)
        return self._answer(404, {"error_code": 40403, "message": "Schema not found"})

    def _answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def avro(name="Ping", /, **fields):
    listed = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


_PLACE = """name: "shared/place.proto" package: "shared" syntax: "proto3" message_type { name: "Place"
    field { name: "lat" number: 1 type: TYPE_DOUBLE } field { name: "lon" number: 2 type: TYPE_DOUBLE } }"""
_PING = """name: "ping.proto" syntax: "proto3"
    dependency: "shared/place.proto" dependency: "google/protobuf/timestamp.proto"
    enum_type { name: "Kind" value { name: "car" number: 0 } value { name: "bus" number: 1 } }
    message_type { name: "Other" }
    message_type { name: "Outer" nested_type { name: "Ping"
        field { name: "position" number: 1 type: TYPE_MESSAGE type_name: ".shared.Place" }
        field { name: "at" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
        field { name: "kind" number: 3 type: TYPE_ENUM type_name: ".Kind" }
        field { name: "id" number: 4 type: TYPE_INT64 }
        field { name: "embedding" number: 5 type: TYPE_FLOAT label: LABEL_REPEATED } } }"""
_pool = descriptor_pool.DescriptorPool()
_pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
for _text in (_PLACE, _PING):
    _pool.AddSerializedFile(
        text_format.Parse(_text, descriptor_pb2.FileDescriptorProto()).SerializeToString()
    )
Ping = message_factory.GetMessageClass(_pool.FindMessageTypeByName("Outer.Ping"))
Place = message_factory.GetMessageClass(_pool.FindMessageTypeByName("shared.Place"))
