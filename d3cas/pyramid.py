"""Time in cells that widen with age: the pyramidal time frame of Aggarwal, Han, Wang and Yu's CluStream."""

import numpy as np

from .arrays import Floats

FINEST_SPAN = 15.0  # seconds; the summaries of a live stream never straddle a multiple of it
_LEVELS = 40


def cells_of(times: Floats, now: float, finest: float, depth: int) -> tuple[Floats, Floats]:
    """The start and the width of each time's cell.

    Widths double from `finest`, and a time has the widest cell that lies `depth` widths or more from `now`.
    So there are about `depth` cells for each doubling of age, and a cell is only ever joined with others.
    """
    widths, open_ = np.full(len(times), finest), np.arange(len(times))
    for level in range(1, _LEVELS):
        width = finest * 2**level
        starts = np.floor(times[open_] / width) * width
        open_ = open_[np.maximum(now - starts - width, starts - now) >= depth * width]
        if len(open_) == 0:
            break
        widths[open_] = width
    return np.floor(times / widths) * widths, widths
