"""Kafka messages to batches, through Schema Registry if there is one."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from confluent_kafka import Message

from ..layout import Layout
from ..settings import RegistrySettings
from .batch import Batch
from .decoder import Decoder
from .packed import portions

if TYPE_CHECKING:
    from .registry import SchemaReader


class MessageReader:
    def __init__(self, layout: Layout, settings: RegistrySettings) -> None:
        self._decoder = Decoder(layout)
        self.schemas: SchemaReader | None = None
        if settings.schema_registry:
            from . import registry  # its HTTP client is slow to import

            self.schemas = registry.SchemaReader(settings, self._decoder)

    def missing(self, messages: list[Message]) -> str | None:
        """What these messages must wait for, if anything. Without this, `read` may raise in an outage."""
        return self.schemas.missing(messages) if self.schemas else None

    def read(self, messages: list[Message]) -> Iterator[tuple[list[Message], Batch]]:
        """Runs of the messages, each with its batch. Raises RegistryUnavailableError."""
        values = list(map(Message.value, messages))
        for run in portions(values):
            own = messages[run]
            yield own, self.schemas.decode(own) if self.schemas else self._decoder.decode(values[run])
