"""What all services must agree on about groups. A stream without --group-by is one group with no name."""

import zlib
from collections.abc import Iterable

import numpy as np

from d3cas.arrays import Hashes

UNGROUPED = ""
HURRY_SECONDS = 30.0  # for which a group that has been read goes first


def too_many(limit: int) -> str:
    """Why a record of a new group is rejected."""
    return f"its group is new, and there are already {limit:,} groups: raise --max-groups"


def fingerprints(names: Iterable[str]) -> Hashes:
    """Short stand-ins for names, so that all the groups fit in one message to the workers."""
    return np.fromiter(map(zlib.crc32, map(str.encode, names)), np.uint32)
