"""The snapshots that were served, kept more thinly as they age."""

from collections.abc import Sequence

import numpy as np

from d3cas.pyramid import cells_of
from d3cas.snapshot import Snapshot

from ...common.state.catalogue import Frame, FrameEntry

DEPTH, FINEST = 16, 0.25  # frames lie at most an eighth of their age apart
_PLOTTED_ROWS, _PLOTTED_VALUES = 1_000, 16_384


def frame_of(snapshot: Snapshot, as_of: float) -> Frame:
    rows = snapshot.micro_clusters
    count = min(len(rows), _PLOTTED_ROWS, _PLOTTED_VALUES // rows.width)
    # Even steps through the rows in order of cluster leave none without its share.
    chosen = np.argsort(snapshot.labels, kind="stable")[np.linspace(0, len(rows) - 1, count).astype(int)]
    return Frame.of(
        snapshot,
        as_of=as_of,
        centers=np.clip(rows[chosen].center, -3e38, 3e38).astype(np.float32),
        weights=rows.weight[chosen],
        labels=snapshot.labels[chosen],
    )


def thinned(
    frames: Sequence[FrameEntry], now: float, retention: float, share: float = 1.0
) -> tuple[FrameEntry, ...]:
    """The last frame of each cell of time."""
    times = np.array([frame.as_of for frame in frames])
    starts, _ = cells_of(times, now, FINEST, max(2, round(share * DEPTH)))
    kept = (np.diff(starts, append=np.inf) != 0) & (times >= now - retention)
    return tuple(frame for frame, is_kept in zip(frames, kept, strict=True) if is_kept)
