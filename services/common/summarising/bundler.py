"""Batches in, and at each flush one bundle out, for any number of groups."""

from collections.abc import Mapping

import numpy as np

from d3cas.arrays import Floats, Ints
from d3cas.summary import Guide

from ..decoding import Batch, Layout
from ..decoding.message_keys import KeyOf, no_key
from ..settings import EngineSettings
from ..wire.bundle import Bundle
from .grouping import Places, padded
from .key_batches import KeyBatches
from .point_batches import PointBatches
from .sampling import Sampler
from .text_batches import TextBatches

_NUMBERS_A_GROUP = 32  # its name and its one record, so that a flood of names fills a flush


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
