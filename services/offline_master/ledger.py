"""What the master saves of the stream as a whole. With the groups' states and the inbox, it is the model."""

import math
from collections.abc import Container

import msgspec

from d3cas.parameters import Parameters

from ..common import wire
from ..common.state.entry import Entry
from ..common.state.status import Skipped
from ..common.state.store import key_of, part_and_group

# Of a group's parts, those that cannot be made again.
KEPT_PARTS = ("state", "snapshot", "brief", "events")


class Ledger(msgspec.Struct):
    meaning: wire.Meaning
    parameters: Parameters | None = None
    points_seen: int = 0  # those of groups that have faded away too
    rejected: int = 0
    skipped: Skipped = Skipped()
    now: float = -math.inf
    bookmarks: dict[str, bytes] = {}  # where the model stands in its input
    entries: list[Entry] = []
    bundles: list[int] = []  # the numbers of those in the inbox
    last_bundle: int = 0
    inbox_size: int = 0  # in bytes
    owing: set[str] = set()  # the groups whose next turn must make all their parts anew
    turned_away: dict[int, set[str]] = {}  # for each flush that is under way, the groups that found no place

    def forget_flushes_except(self, under_way: Container[int]) -> None:
        self.turned_away = {flush: names for flush, names in self.turned_away.items() if flush in under_way}

    def keys(self, after: int = -1, parts: tuple[str, ...] = KEPT_PARTS) -> list[str]:
        """Of the model's parts that have changed since the commit with this serial. Some may not exist."""
        changed = (entry.name for entry in self.entries if entry.changed > after)
        bundles = [bundle_key(number) for number in self.bundles if number > after]
        return ["ledger", *bundles, *(key_of(part, name) for name in changed for part in parts)]


def bundle_key(number: int) -> str:
    return f"inbox:{number}"


def is_kept(key: str) -> bool:
    """Whether checkpoints hold the part with this key."""
    return key == "ledger" or key.startswith("inbox:") or part_and_group(key)[0] in KEPT_PARTS
