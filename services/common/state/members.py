"""The records that the master lists for each cluster, as the API reads them."""

import msgspec

from d3cas.arrays import Floats

from ..wire.records import Records


class Listing(msgspec.Struct, frozen=True):
    """One cluster's members, as rows of the records."""

    recent: list[int]
    typical: list[int]


class Members(msgspec.Struct, frozen=True):
    """The records that one snapshot lists for its clusters. Wide points are left out, as no columns."""

    version: int
    records: Records
    scores: Floats
    clusters: dict[int, Listing]
