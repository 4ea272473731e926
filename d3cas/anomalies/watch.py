"""Keeps a model's histogram of recent scores up to date."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..checks import MAX_MAGNITUDE
from ..errors import InputError
from ..snapshot import Snapshot
from .ranks import EvenSample, RecentScores

_TEXTS = 256  # scored in one pass, at most
_LEAST_ROWS = 16  # beside fewer points most others look odd, and would hide the real anomalies


class ScoreWatch:
    """Holds a sample of what has come since the last snapshot, which has therefore not learnt it."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._texts: list[str] = []
        self._reset()

    def check(self, positions: Floats | None) -> None:
        if positions is None:
            return
        if positions.shape[1:] != (self._width,) or np.abs(positions).max(initial=0) > 2 * MAX_MAGNITUDE:
            raise InputError("a summary has a sample that does not fit the model")

    def add(self, positions: Floats | None) -> None:
        if positions is not None:
            self._sample.add(positions)

    def add_texts(self, texts: Sequence[str]) -> None:
        self._texts = [*self._texts, *texts[:: 1 + len(texts) // _TEXTS]][-_TEXTS:]

    def recent(self, before: Snapshot, after: Snapshot) -> RecentScores:
        """The histogram for `after`. The first points have no earlier snapshot, so their own scores them."""
        positions, texts, recent = self._sample.points(), self._texts, before.recent
        self._reset()
        if texts and len(before.micro_clusters):  # a text that has been learnt is mostly like itself
            return recent.added(before.assign_texts(texts)[1])
        judge = before if _knows_the_usual(before) else after
        if not (len(positions) and _knows_the_usual(judge)):
            return recent
        labels, scores, rows = judge.judge(positions)
        # A flood would else become the measure of what is odd.
        counts = ~judge.is_young(labels)
        recent = recent.added(scores[counts], rows[counts])
        return recent if judge is before else replace(recent, hindsight=int(counts.sum()))

    def _reset(self) -> None:
        self._sample, self._texts = EvenSample(self._width, 1 << 15), []


def _knows_the_usual(snapshot: Snapshot) -> bool:
    """Copies of a few points make few rows, but then clusters."""
    has_copies = bool(snapshot.clusters) and snapshot.points_seen >= _LEAST_ROWS
    return has_copies or len(snapshot.micro_clusters) >= _LEAST_ROWS
