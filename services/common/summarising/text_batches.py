"""Texts of any number of groups into documents."""

from functools import cache

import numpy as np

from d3cas.arrays import Floats
from d3cas.text.summariser import TextSummariser

from ..decoding import Batch
from ..decoding.message_keys import KeyOf
from ..decoding.named import as_document_id, as_json
from ..settings import EngineSettings
from ..wire.bundle import Owned
from .grouping import Grouping


class TextBatches:
    """The texts of all groups are tokenised together."""

    row_width = 64  # besides the text itself

    def __init__(self, settings: EngineSettings) -> None:
        self.numbers = 0
        self._summariser = TextSummariser(settings.parameters())
        self._owners = [np.zeros(0, np.int64)]

    def add(self, batch: Batch, times: Floats, grouping: Grouping, key_of: KeyOf) -> None:
        """A document without an id goes by its Kafka key."""
        assert batch.texts is not None
        key_as_id = cache(lambda index: as_document_id(as_json(key_of(index))))  # packed rows share a key
        own = [None] * len(times) if batch.ids is None else batch.ids.tolist()
        sources = batch.source.tolist()
        ids = [key_as_id(index) if id_ is None else id_ for id_, index in zip(own, sources, strict=True)]
        self._summariser.add(batch.texts.tolist(), times, ids)
        self._owners.append(grouping.owners)
        self.numbers += len(times) * self.row_width + batch.size // 8

    def flush(self) -> Owned:
        owners, self._owners, self.numbers = np.concatenate(self._owners), self._owners[:1], 0
        return {"documents": (self._summariser.flush().documents, owners)}
