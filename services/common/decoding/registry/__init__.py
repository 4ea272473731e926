"""Avro, Protobuf and JSON Schema, as Confluent's serialisers frame them."""

from .client import RegistryUnavailableError
from .reader import SchemaReader

__all__ = ["RegistryUnavailableError", "SchemaReader"]
