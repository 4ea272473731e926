"""Batches in, and at each flush one bundle out, for any number of groups."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from d3cas.arrays import Floats, Ints
from d3cas.summary import Guide

from ..decoding import Batch, Layout
from ..decoding.message_keys import KeyOf, no_key
from ..settings import EngineSettings
from ..wire.bundle import Bundle, Owned
from .grouping import Grouping, Places, padded
from .key_batches import KeyBatches
from .point_batches import PointBatches
from .sampling import Sampler
from .text_batches import TextBatches

_NUMBERS_A_GROUP = 32  # its name and its one record, so that a flood of names fills a flush


class _Collector(Protocol):
    """Turns batches into some of a bundle's tables."""

    @property
    def numbers(self) -> int: ...
    def add(self, batch: Batch, times: Floats, grouping: Grouping, key_of: KeyOf) -> None: ...
    def flush(self) -> Owned: ...


class Bundler:
    """The one place on their way to the master that tells points, texts and keys apart.

    Without `samples` it takes no whole records; `sampled` gives those of a batch.
    """

    def __init__(self, settings: EngineSettings, *, samples: bool = True) -> None:
        layout = settings.layout()
        self._places = Places()
        self._counts: Ints = np.zeros(0, np.int64)
        self._points = PointBatches(settings, self._places)
        # About how many numbers a record adds to a bundle.
        self.row_width = TextBatches.row_width if layout.text else self._points.row_width
        self._collectors: list[_Collector] = []
        if layout.has_points:
            self._collectors.append(self._points)
        if layout.text:
            self._collectors.append(TextBatches(settings))
        if layout.count_by:
            self._collectors.append(KeyBatches(settings))
        if samples and not layout.only_counts:
            self._collectors.append(Sampler(layout))

    @property
    def numbers(self) -> int:
        """About how many numbers the next bundle holds."""
        return _NUMBERS_A_GROUP * len(self._places) + sum(one.numbers for one in self._collectors)

    def follow(self, guides: Mapping[str, Guide]) -> None:
        self._points.follow(guides)

    def add(self, batch: Batch, times: Floats, key_of: KeyOf = no_key) -> None:
        if not len(times):
            return
        grouping = self._places.grouping(batch)
        self._counts = padded(self._counts, len(self._places)) + grouping.counts
        for collector in self._collectors:
            collector.add(batch, times, grouping, key_of)

    def flush(self) -> Bundle:
        """All that was added since the last flush."""
        owned = {kind: table for one in self._collectors for kind, table in one.flush().items()}
        bundle = Bundle.gather(list(self._places), self._counts, owned)
        self._places.clear()
        self._counts = np.zeros(0, np.int64)
        return bundle


def sampled(layout: Layout, batch: Batch, times: Floats) -> Bundle:
    """A batch's whole records alone. It counts no points."""
    if layout.only_counts or not len(times):
        return Bundle()
    places, sampler = Places(), Sampler(layout)
    sampler.add(batch, times, places.grouping(batch), no_key)
    return Bundle.gather(list(places), np.zeros(len(places), np.int64), sampler.flush())
