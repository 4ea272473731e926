"""A picture of the counts: a panel for each of the keys with the largest bursts."""

import warnings
from typing import BinaryIO

import numpy as np

from d3cas.bursts.watch import Span

from ..plot import Figure, rc_context
from ..report import counted, printable
from .buckets import Counts

_MOST_PANELS = 6
_LONGEST_NAME = 60


def draw(counts: Counts, bursts: dict[int, list[Span]], file: BinaryIO, suffix: str) -> None:
    largest = sorted(bursts, key=lambda key: -max(span.size for span in bursts[key]))
    busiest = np.argsort(-counts.cells.sum(axis=1), kind="stable")[:_MOST_PANELS].tolist()
    keys = list(dict.fromkeys(largest + busiest))[:_MOST_PANELS]
    times = (counts.times * 1e3).astype("datetime64[ms]") if counts.has_dates else counts.times
    # A key may hold a $, or a letter that the font lacks.
    with rc_context({"text.parse_math": False, "date.converter": "concise"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(12, 1.5 + 2 * len(keys)), layout="constrained")
        panels = figure.subplots(len(keys), sharex=True, squeeze=False)[:, 0]
        for key, axes in zip(keys, panels, strict=True):
            spans, name = bursts.get(key, []), printable(counts.keys[key].as_py())[:_LONGEST_NAME]
            axes.plot(times[:-1], counts.of(key), linewidth=0.7)
            for span in spans:
                axes.axvspan(times[span.start], times[span.end + 1], color="tab:orange", alpha=0.3)
            peaks = times[[span.peak for span in spans]]
            axes.plot(peaks, [span.peak_count for span in spans], "o", color="tab:red", markersize=3)
            axes.set_title(f"{name or 'All rows'}: {counted(len(spans), 'burst')}", loc="left")
            axes.set(ylim=(0, None), ylabel=f"count in {counts.bucket:g} s" if counts.has_dates else "count")
        figure.savefig(file, format=suffix[1:], dpi=150)
