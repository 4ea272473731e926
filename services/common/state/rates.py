"""What the master tells the API of its counts."""

import msgspec

from d3cas.counts.series import Series


class Watched(msgspec.Struct, frozen=True):
    keys: Series
    clusters: Series  # named by their ids
    late: float = 0.0  # the weight that came after its bucket had closed
