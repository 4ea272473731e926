"""Tells the master which groups are being read while their points wait, so that those go first."""

import math
import threading
from collections.abc import Callable

from cachetools import TTLCache

from ..common.groups import HURRY_SECONDS
from ..common.state.entry import Entry
from .listing import points_waiting


class Readers:
    def __init__(self) -> None:
        self.hurry: Callable[[str], None] | None = None
        self._told: TTLCache[str, None] = TTLCache(math.inf, HURRY_SECONDS / 2)
        self._lock = threading.Lock()

    def note(self, entry: Entry) -> None:
        """Somebody has asked for this group."""
        if not (self.hurry and entry.name and points_waiting(entry)):
            return
        with self._lock:
            if entry.name in self._told:
                return
            self._told[entry.name] = None
        self.hurry(entry.name)
