"""UCI's bag of words: how many documents, terms and counts there are, then `document term count` lines."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from scipy import sparse

from d3cas.arrays import Floats
from d3cas.errors import InputError

MOST_DOCUMENTS = 100_000_000
_LINES_AT_ONCE = 200_000
_START = re.compile(r"\s*(\d{1,18})\s*\n\s*(\d{1,18})\s*\n\s*(\d{1,18})\s*\n\s*\d+[ \t]+\d+[ \t]+\d")


class BagOfWords(NamedTuple):
    path: Path
    documents: int
    terms: int
    counts: int

    @classmethod
    def at(cls, path: Path) -> "BagOfWords | None":
        """None for any other kind of file."""
        start = None
        if path.is_file():
            with suppress(OSError, EOFError, zlib.error), _open(path) as file:
                start = _START.match(file.read(1_000))
        if start and max(int(start[1]), int(start[2])) > MOST_DOCUMENTS:
            raise InputError(f"{path} declares more than {MOST_DOCUMENTS:,} documents or terms")
        return cls(path, *map(int, start.groups())) if start else None

    def read(self, documents: range) -> Any:
        """These documents, counted from 0, as a CSR matrix. No others are held."""
        kept, seen = [np.zeros((0, 3))], 0
        for lines in self._lines():
            seen += len(lines)
            kept.append(lines[(lines[:, 0] > documents.start) & (lines[:, 0] <= documents.stop)])
        if seen != self.counts:
            raise InputError(f"{self.path} declares {self.counts:,} counts but has {seen:,}: is it whole?")
        rows, terms, counts = (np.concatenate([part[:, column] for part in kept]) for column in range(3))
        places = (rows - 1 - documents.start).astype(np.int32), (terms - 1).astype(np.int32)
        return sparse.csr_array((counts, places), shape=(len(documents), self.terms))

    def words(self, vocabulary: Path | None) -> list[str] | None:
        """By default from vocab.NAME.txt, if it lies beside docword.NAME.txt."""
        usual = self.path.with_name(self.path.name.replace("docword", "vocab", 1).removesuffix(".gz"))
        if vocabulary is None and not ("docword" in self.path.name and usual.is_file()):
            return None
        with _open(vocabulary or usual) as file:
            words = [line.strip() for line in file.read().rstrip().split("\n")]
        if len(words) != self.terms:
            raise InputError(
                f"{vocabulary or usual} has {len(words):,} words, not the {self.terms:,} declared"
            )
        return words

    def _lines(self) -> Iterator[Floats]:
        try:
            with _open(self.path) as file:
                filled = islice(filter(str.strip, file), 3, None)
                while lines := list(islice(filled, _LINES_AT_ONCE)):
                    yield self._checked(lines)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"cannot read {self.path}: {error}") from None

    def _checked(self, lines: list[str]) -> Floats:
        """Halves the lines until it has the one that is wrong."""
        with suppress(ValueError):
            values = np.loadtxt(lines, ndmin=2, comments=None)
            ids, counts = values[:, :2], values[:, -1]
            known = (ids >= 1) & (ids <= (self.documents, self.terms)) & (ids == ids.round())
            if values.shape[1] == 3 and known.all() and ((counts >= 0) & (counts < np.inf)).all():
                return values
        if len(lines) == 1:
            raise InputError(
                f"{self.path} has the line {lines[0].strip()[:60]!r}, which is not a document from 1 to "
                f"{self.documents}, a term from 1 to {self.terms} and a count"
            )
        return np.concatenate(
            [self._checked(lines[: len(lines) // 2]), self._checked(lines[len(lines) // 2 :])]
        )


def _open(path: Path) -> TextIO:
    with path.open("rb") as file:
        is_packed = file.read(2) == b"\x1f\x8b"
    return (gzip.open if is_packed else open)(path, "rt", encoding="utf-8-sig", errors="replace")
