"""A text summariser and a text model, joined by a function call."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..base_engine import BaseEngine
from ..model import Model
from ..parameters import Parameters
from .archive_in_memory import MemoryArchive
from .model import TextModel
from .search import Hit
from .summariser import TextSummariser
from .tree import BLOCK, RECENT


class TextEngine(BaseEngine):
    _model: TextModel
    _summariser: TextSummariser

    def __init__(self, parameters: Parameters, searchable: int = 0) -> None:
        super().__init__(TextModel(parameters))
        self.archive = MemoryArchive(searchable)

    def _run_on(self, model: Model) -> None:
        assert isinstance(model, TextModel)
        self._model, self._summariser = model, TextSummariser(model.parameters)
        self._summariser.follow(model.guide)

    def _release(self) -> None:
        if self._summariser.rows:
            self._model.merge(summary := self._summariser.flush())
            self.archive.add(summary.documents)

    def search(self, query: str, limit: int) -> list[Hit]:
        snapshot = self.snapshot(report=False)  # first, as it brings in the texts that are held back
        return self.archive.searcher().search(query, limit, snapshot)

    def rank(self, query: str, limit: int) -> tuple[Floats, Ints]:
        self._release()
        return self.archive.searcher().rank(query, limit)

    def add(self, texts: Sequence[str], times: Floats | None) -> None:
        if not texts:
            return
        stamps, self._up_to_date = np.full(len(texts), self._times(times)), False
        # A block at a time, so that the clock moves and the past fades as they would have live.
        for start in range(0, len(texts), BLOCK):
            part = slice(start, start + BLOCK)
            self._clock.observe(stamps[part], self._summariser.guide.half_life_or_default)
            self._summariser.add(texts[part], stamps[part])
            if self._summariser.rows >= BLOCK:
                self.model()

    def add_and_label(self, texts: Sequence[str], times: Floats | None) -> Ints:
        """Each text's topic soon after it came, or the one that this has since merged into."""
        labels, stamps = np.full(len(texts), -1), None if times is None else np.full(len(texts), times)
        size = RECENT if self.parameters.half_life is None else BLOCK
        for start in range(0, len(texts), size):
            part = slice(start, start + size)
            self.add(texts[part], None if stamps is None else stamps[part])
            known = self._model.snapshot.next_event
            snapshot = self.snapshot(report=False)
            heirs = np.append(np.arange(snapshot.next_id), -1)
            for event in snapshot.events:
                if event.kind == "merge" and event.sequence >= known:
                    heirs[event.ids] = event.ids[0]
            labels[:start], labels[part] = heirs[labels[:start]], snapshot.assign_texts(texts[part])[0]
        return labels

    def __getstate__(self) -> Any:
        return super().__getstate__(), self.archive

    def __setstate__(self, stored: Any) -> None:
        super().__setstate__(stored[0])
        self.archive = stored[1]
