"""Kafka and Redis as a company runs them: TLS, passwords, and an authoriser that allows nothing unasked."""

import trustme
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    NewTopic,
    ResourcePatternType,
    ResourceType,
)
from cryptography.hazmat.primitives import serialization as forms

from scripts.local_stack import Stack, free_port
from tests.support import wait_until

KAFKA_PASSWORD, REDIS_PASSWORD = "kafka-hush", "redis-hush"


class Company(Stack):
    """The user `app` gets what is granted, and `guest` nothing."""

    def __init__(self, folder):
        authority = trustme.CA()
        self.ca, pem, self._redis_port = folder / "ca.pem", folder / "server.pem", free_port()
        authority.cert_pem.write_to_path(self.ca)
        certificate = authority.issue_cert("127.0.0.1")
        chain = b"".join(one.bytes() for one in certificate.cert_chain_pems)
        pem.write_bytes(_as_pkcs8(certificate.private_key_pem.bytes()) + chain)
        users = " ".join(f'user_{user}="{KAFKA_PASSWORD}"' for user in ("app", "guest"))
        login = f"org.apache.kafka.common.security.plain.PlainLoginModule required {users};"
        kafka = {
            "listener.security.protocol.map": "CLIENT:SASL_SSL,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "listener.name.client.sasl.enabled.mechanisms": "PLAIN",
            "listener.name.client.plain.sasl.jaas.config": login,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(pem),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",  # the node itself, and its administrator
        }
        redis = {
            "requirepass": REDIS_PASSWORD,
            "tls-port": str(self._redis_port),
            "tls-cert-file": str(pem),
            "tls-key-file": str(pem),
            "tls-auth-clients": "no",
        }
        super().__init__(folder, kafka=kafka, redis=redis)

    def redis_url(self, password=REDIS_PASSWORD):
        return f"rediss://:{password}@127.0.0.1:{self._redis_port}/0?ssl_ca_certs={self.ca}"

    @property
    def env(self):
        return {
            "D3CAS_KAFKA": self.kafka.address,
            "D3CAS_KAFKA_CA": self.ca,
            "D3CAS_KAFKA_USERNAME": "app",
            "D3CAS_KAFKA_PASSWORD": KAFKA_PASSWORD,
            "D3CAS_REDIS": self.redis_url(),
        }

    def provide(self, needs):
        """Create and grant exactly what `d3cas topics` printed."""
        admin = AdminClient(
            {"bootstrap.servers": f"127.0.0.1:{self.kafka.ports['INTERNAL']}", "log_level": 0}
        )
        acls = [
            AclBinding(
                ResourceType[acl["resource"].upper()],
                acl["name"],
                ResourcePatternType[acl["pattern"].upper()],
                "User:app",
                "*",
                AclOperation[operation.upper()],
                AclPermissionType.ALLOW,
            )
            for acl in needs["acls"]
            for operation in acl["operations"]
        ]
        topics = [NewTopic(one["name"], one["partitions"], config=one["config"]) for one in needs["topics"]]
        for request in (*admin.create_acls(acls).values(), *admin.create_topics(topics).values()):
            request.result(60)
        wait_until(lambda: {one.topic for one in topics} <= admin.list_topics(timeout=30).topics.keys())


def _as_pkcs8(key):
    """The only form of key that Kafka reads."""
    private = forms.load_pem_private_key(key, None)
    return private.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
