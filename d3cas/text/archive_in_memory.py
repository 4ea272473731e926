"""An archive and its searcher in one process."""

from dataclasses import dataclass
from typing import Self

from .archive import Archive, Contents
from .documents import Documents
from .search import Searcher
from .search_segment import Segment

_NOW = 0.0  # only the count limits this archive, so it needs no clock


@dataclass
class _Shelf:
    segments: dict[str, Segment]
    made: int = 0

    def __contains__(self, name: str) -> bool:
        return name in self.segments

    def put(self, value: Segment) -> str:
        self.made += 1
        self.segments[str(self.made)] = value
        return str(self.made)

    def get(self, name: str, kind: type[Segment]) -> Segment:
        return self.segments[name]


class MemoryArchive:
    def __init__(self, limit: int, shelf: _Shelf | None = None, contents: Contents | None = None) -> None:
        self._shelf, self._searcher = shelf or _Shelf({}), Searcher()
        self._archive = Archive(self._shelf, contents or Contents(), limit)
        self._settled = False

    def keep(self, limit: int) -> None:
        if limit != self._archive.limit:
            self._settle()
            self._archive, self._settled = Archive(self._shelf, self._archive.contents, limit), False

    def add(self, documents: Documents | None) -> None:
        if documents is not None and len(documents):
            self._archive.add(documents)
            self._settled = False
            if self._archive.is_due(_NOW):
                self._settle()

    def searcher(self) -> Searcher:
        """Of every document so far."""
        self._settle()
        self._searcher.follow(self._archive.contents, self._shelf.segments)
        return self._searcher

    def _settle(self) -> None:
        if not self._settled:
            self._archive.settle(_NOW)
            kept = self._archive.contents.segments
            self._shelf.segments = {name: self._shelf.segments[name] for name in kept}
            self._searcher.forget_all_but(self._archive.contents)
            self._settled = True

    def __reduce__(self) -> tuple[type[Self], tuple[int, _Shelf, Contents]]:
        self._settle()
        return type(self), (self._archive.limit, self._shelf, self._archive.contents)
