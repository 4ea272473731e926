"""Kafka's SASL and TLS settings, as librdkafka's properties."""

from pathlib import Path

from d3cas.errors import InputError

from .settings import KafkaLogin


def login_properties(settings: KafkaLogin) -> dict[str, str]:
    files = {"ca": settings.kafka_ca, "certificate": settings.kafka_cert, "key": settings.kafka_key}
    properties = {f"ssl.{name}.location": str(path) for name, path in files.items() if path}
    protocol = "SSL" if settings.kafka_tls or properties else "PLAINTEXT"
    if settings.kafka_username and settings.kafka_password:
        protocol = f"SASL_{protocol}"
        properties |= {
            "sasl.mechanism": settings.kafka_mechanism,
            "sasl.username": settings.kafka_username,
            "sasl.password": settings.kafka_password.get_secret_value(),
        }
    further = _read(settings.kafka_properties) if settings.kafka_properties else {}
    return properties | {"security.protocol": protocol} | further


def _read(path: Path) -> dict[str, str]:
    properties = {}
    for number, line in enumerate(path.read_text("utf-8", "replace").splitlines(), start=1):
        key, equals, value = (part.strip() for part in line.partition("="))
        if not key or key.startswith("#"):
            continue
        if not equals:  # the line itself may be a secret
            raise InputError(f"line {number} of {path} is not KEY=VALUE")
        properties[key] = value
    return properties
