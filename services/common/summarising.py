"""Batches into the engine: the one place on their way that tells points, texts and keys apart."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from d3cas.arrays import Floats, Ints
from d3cas.bursts.counting import KeyCounts, Tally
from d3cas.parameters import Parameters
from d3cas.pyramid import FINEST_SPAN
from d3cas.snapshot import Snapshot
from d3cas.summariser import Summariser
from d3cas.summary import Summary
from d3cas.text.summariser import TextSummariser

from .decoding import Batch
from .decoding.named import as_document_id, as_json
from .records import Records
from .settings import EngineSettings

KeyOf = Callable[[int], bytes | None]  # a message's Kafka key, by its index


def no_key(_index: int) -> None:
    return None


class PointBatches(Summariser):
    def __init__(self, parameters: Parameters, dimensions: int, bucket: float) -> None:
        # A row must lie in one cell of the history, and in one bucket of the counts.
        super().__init__(parameters, dimensions, math.gcd(int(FINEST_SPAN), int(bucket)))
        self.row_width = dimensions + 8  # about how many numbers a summary's row holds

    @property
    def numbers(self) -> int:
        """About how many the next summary holds."""
        return self.rows * self.row_width

    def add_batch(self, batch: Batch, times: Floats, key_of: KeyOf = no_key) -> None:
        self.add(batch.points, times, batch.weights)


class BareBatches(PointBatches):
    """With nothing to cluster, a summary tells only how many records there were."""

    def add_batch(self, batch: Batch, times: Floats, key_of: KeyOf = no_key) -> None:
        self._points += len(times)


class TextBatches(TextSummariser):
    row_width = 64  # besides the text itself
    numbers = 0

    def add_batch(self, batch: Batch, times: Floats, key_of: KeyOf = no_key) -> None:
        """A document without an id goes by its Kafka key."""
        assert batch.texts is not None
        key_as_id = cache(lambda index: as_document_id(as_json(key_of(index))))  # packed rows share a key
        own = [None] * len(times) if batch.ids is None else batch.ids.tolist()
        sources = batch.source.tolist()
        ids = [key_as_id(index) if id_ is None else id_ for id_, index in zip(own, sources, strict=True)]
        self.add(batch.texts.tolist(), times, ids)
        self.numbers += len(times) * self.row_width + batch.size // 8

    def flush(self) -> Summary:
        self.numbers = 0
        return super().flush()


class KeyBatches:
    """The section that --count-by adds to any summary."""

    def __init__(self, settings: EngineSettings) -> None:
        self._tally = Tally(settings.count_by or "", settings.bucket)

    @property
    def numbers(self) -> int:
        return 16 * self._tally.rows

    def add_batch(self, batch: Batch, times: Floats, key_of: KeyOf = no_key) -> None:
        if batch.keys is not None:
            self._tally.add(batch.keys, times, batch.weights)

    def flush(self) -> KeyCounts | None:
        return self._tally.flush() or None


def summariser_for(settings: EngineSettings) -> PointBatches | TextBatches:
    layout, parameters = settings.layout(), settings.parameters()
    if layout.text:
        return TextBatches(parameters)
    return (BareBatches if layout.only_counts else PointBatches)(
        parameters, layout.dimensions, settings.bucket
    )


def assign(snapshot: Snapshot, rows: Batch | Records) -> tuple[Ints, Floats]:
    """Each row's cluster id, or -1, and its score."""
    if rows.texts is not None:
        return snapshot.assign_texts(list(rows.texts))
    count, width = rows.points.shape
    return snapshot.assign(rows.points) if width else (np.full(count, -1), np.zeros(count))
