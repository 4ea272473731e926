"""One Apache Kafka node in KRaft mode."""

import base64
import uuid

from .install import kafka_jars, require, run
from .ports import HOST
from .server import Server

_JAVA_OPTIONS = [
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",  # writes the ready line
]


class Kafka(Server):
    """`settings` are broker properties, written as in server.properties.

    Clients have a listener to themselves, named CLIENT, so `listener.security.protocol.map` can
    put SASL or TLS on it while the node goes on talking to itself in plain text.
    """

    port_names = ("CLIENT", "INTERNAL", "CONTROLLER")
    ready_line = "Kafka Server started"

    @property
    def address(self) -> str:
        return f"{HOST}:{self.ports['CLIENT']}"

    def prepare(self) -> list[str]:
        java = [require("java"), *_JAVA_OPTIONS, "-cp", str(kafka_jars() / "*")]
        config = self.folder / "server.properties"
        properties = self.default_properties() | self.settings
        config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        if not (self.folder / "data" / "meta.properties").exists():
            cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            run(*java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", "-c", config)
        return [*java, "kafka.Kafka", str(config)]

    def default_properties(self) -> dict[str, str]:
        ports = self.ports
        return {
            "node.id": "1",
            "process.roles": "broker,controller",
            "log.dirs": str(self.folder / "data"),
            "listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items()),
            "listener.security.protocol.map": ",".join(f"{name}:PLAINTEXT" for name in ports),
            "inter.broker.listener.name": "INTERNAL",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{HOST}:{ports['CONTROLLER']}",
            "group.initial.rebalance.delay.ms": "0",
            "offsets.topic.replication.factor": "1",
            "offsets.topic.num.partitions": "4",
            "transaction.state.log.replication.factor": "1",
            "transaction.state.log.min.isr": "1",
            "transaction.state.log.num.partitions": "4",
        }
