"""Batches in, and at each flush one bundle out, for any number of groups."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from d3cas.arrays import Floats, Ints
from d3cas.summary import Guide
from d3cas.text.summariser import TextSummariser

from .bundle import Bundle
from .decoding import Batch, Layout
from .decoding.named import as_document_id, as_json
from .grouping import Grouping, Places, padded
from .key_batches import KeyBatches
from .point_batches import Owned, PointBatches
from .sampling import Sampler
from .settings import EngineSettings
from .summarising import KeyOf, no_key

_NUMBERS_A_GROUP = 32  # its name and its one record, so that a flood of names fills a flush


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


class Bundler:
    """The one place on their way to the master that tells points, texts and keys apart.

    Without `samples` it takes no whole records; `sampled` gives those of a batch.
    """

    def __init__(self, settings: EngineSettings, *, samples: bool = True) -> None:
        layout = settings.layout()
        self._points, self._keys = PointBatches(settings), KeyBatches(settings)
        self._texts = TextBatches(settings) if layout.text else None
        self._has_points = not (layout.text or layout.only_counts)
        self._sampler = Sampler(layout) if samples else None
        self.row_width = (self._texts or self._points).row_width  # about how many numbers a record adds
        self._places = Places()
        self._counts: Ints = np.zeros(0, np.int64)

    @property
    def numbers(self) -> int:
        """About how many the next bundle holds."""
        groups = _NUMBERS_A_GROUP * len(self._places)
        return (self._texts or self._points).numbers + self._keys.numbers + groups

    def follow(self, guides: Mapping[str, Guide]) -> None:
        self._points.follow(guides)

    def add(self, batch: Batch, times: Floats, key_of: KeyOf = no_key) -> None:
        if not len(times):
            return
        grouping = self._places.grouping(batch)
        self._counts = padded(self._counts, len(self._places)) + grouping.counts
        if self._texts:
            self._texts.add(batch, times, grouping, key_of)
        elif self._has_points:
            self._points.add(batch, times, grouping, self._places)
        self._keys.add(batch, times, grouping)
        if self._sampler:
            self._sampler.add(batch, times, key_of, grouping)

    def flush(self) -> Bundle:
        """All that was added since the last flush."""
        owned = (
            self._texts.flush() if self._texts else self._points.flush(self._places)
        ) | self._keys.flush()
        if self._sampler:
            owned["records"] = self._sampler.flush_owned()
        bundle = Bundle.gather(list(self._places), self._counts, owned)
        self._places, self._counts = Places(), np.zeros(0, np.int64)
        return bundle


def sampled(layout: Layout, batch: Batch, times: Floats) -> Bundle:
    """A batch's whole records alone. It counts no points."""
    if not len(times):
        return Bundle()
    places, sampler = Places(), Sampler(layout)
    sampler.add(batch, times, no_key, places.grouping(batch))
    return Bundle.gather(list(places), np.zeros(len(places), np.int64), {"records": sampler.flush_owned()})
