"""Batches into the engine: the one place on their way that tells points from texts."""

from collections.abc import Callable
from functools import cache

from d3cas.arrays import Floats, Ints
from d3cas.parameters import Parameters
from d3cas.pyramid import FINEST_SPAN
from d3cas.snapshot import Snapshot
from d3cas.summariser import Summariser
from d3cas.summary import Summary
from d3cas.text.summariser import TextSummariser

from .decoding import Batch, Layout
from .decoding.named import as_document_id, as_json
from .records import Records

KeyOf = Callable[[int], bytes | None]  # a message's Kafka key, by its index


def no_key(_index: int) -> None:
    return None


class PointBatches(Summariser):
    def __init__(self, parameters: Parameters, dimensions: int) -> None:
        super().__init__(parameters, dimensions, FINEST_SPAN)
        self.row_width = dimensions + 8  # about how many numbers a summary's row holds

    @property
    def numbers(self) -> int:
        """About how many the next summary holds."""
        return self.rows * self.row_width

    def add_batch(self, batch: Batch, times: Floats, key_of: KeyOf = no_key) -> None:
        self.add(batch.points, times, batch.weights)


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


def summariser_for(layout: Layout, parameters: Parameters) -> PointBatches | TextBatches:
    return TextBatches(parameters) if layout.text else PointBatches(parameters, layout.dimensions)


def assign(snapshot: Snapshot, rows: Batch | Records) -> tuple[Ints, Floats]:
    """Each row's cluster id, or -1, and its score."""
    return snapshot.assign(rows.points) if rows.texts is None else snapshot.assign_texts(list(rows.texts))
