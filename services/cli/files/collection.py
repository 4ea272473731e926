"""A file as a matrix for k-means, of which each rank holds one run of rows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from d3cas.arrays import Floats, Hashes, Ints
from d3cas.errors import InputError
from d3cas.spherical.weightings import weighted
from d3cas.team import Team
from d3cas.text.tokens import tokenise
from d3cas.text.vectors import Vectors

from ...common.tables import PointReader, Points, open_table
from ...common.tables.bag_of_words import BagOfWords
from ...common.tables.nested import vector_length
from ...common.tables.numbers import numeric_columns
from .passes import with_progress
from .reading import Texts, open_points, open_texts, spelling_of
from .report import Faults, say
from .settings import KMeansSettings

_TEXTS_AT_ONCE = 2_000
_SENTENCE_LETTERS = 12


@dataclass(frozen=True)
class Collection:
    matrix: Any
    weight: Floats
    names_of: Callable[[Ints], list[str]]  # of some columns; every rank must ask together
    reader: PointReader | None  # of the table whose usable rows these are


@contextmanager
def open_collection(path: Path, settings: KMeansSettings, team: Team, faults: Faults) -> Iterator[Collection]:
    if bag := BagOfWords.at(path):
        yield _of_bag(bag, settings, team)
        return
    if settings.vocabulary:
        raise InputError(f"--vocabulary is for a bag-of-words file, and {path} does not start as one")
    if _holds_texts(path, settings):
        with open_texts(path, settings) as texts:
            yield _of_texts(texts, _own_rows(texts.reader, team, faults), settings, team)
    else:
        with open_points(path, settings, needs_features=True) as reader:
            yield _of_points(reader, _own_rows(reader, team, faults), settings)


def _holds_texts(path: Path, settings: KMeansSettings) -> bool:
    """Unless the flags say, a table is one of texts if it has a column of sentences, or none of numbers."""
    if settings.text or settings.fields:
        return bool(settings.text)
    if str(path) == "-" or (path.exists() and not (path.is_file() or path.is_dir())):
        raise InputError("a pipe can be read only once, so name its columns with --text or --fields")
    with open_table(path, spelling_of(settings), texts=True) as table:
        numbers = {
            *numeric_columns(table),
            *(at for at, one in enumerate(table.sample) if vector_length(one)),
        }
        others = (cells for at, cells in enumerate(table.sample) if at not in numbers)
        letters = (pc.mean(pc.count_substring_regex(cells[:1000], r"\pL")).as_py() or 0 for cells in others)
        return not numbers or any(mean >= _SENTENCE_LETTERS for mean in letters)


def _share(count: int, team: Team) -> range:
    return range(count * team.rank // team.size, count * (team.rank + 1) // team.size)


def _own_rows(reader: PointReader, team: Team, faults: Faults) -> Iterator[tuple[Points, slice]]:
    """Each batch that has any of this rank's rows, and which of its usable rows those are."""
    own = range(0, 2**62)
    if team.size > 1:
        own = _share(sum(len(points.rows) - len(points.faults) for points in reader), team)
    end = 0
    for points in with_progress(reader, "Reading", reader.table.expected_rows):
        faults.add(points.faults_in_table)
        start, end = end, end + len(points.rows) - len(points.faults)
        if max(start, own.start) < min(end, own.stop):
            yield points, slice(max(own.start - start, 0), own.stop - start)
    if not end:
        raise faults.no_rows(reader.table)


def _of_bag(bag: BagOfWords, settings: KMeansSettings, team: Team) -> Collection:
    if settings.text or settings.fields or settings.weight or settings.where:
        raise InputError("a bag-of-words file has no fields for --text, --fields, --weight or --where")
    if settings.output and settings.output.suffix.lower() != ".csv":
        raise InputError("the labels of a bag-of-words file are written as .csv")
    if (words := bag.words(settings.vocabulary)) is None:
        say("Terms are shown by number. Give their words with --vocabulary.")
    counts = bag.read(_share(bag.documents, team))
    return Collection(
        weighted(counts, settings.weighting or "tf-idf", team),
        np.ones(counts.shape[0]),
        lambda terms: [words[term] if words else str(term + 1) for term in terms],
        None,
    )


def _of_points(
    reader: PointReader, batches: Iterable[tuple[Points, slice]], settings: KMeansSettings
) -> Collection:
    if settings.weighting:
        raise InputError("--weighting is for texts and bags of words; numbers are taken as they are")
    values, weights = [np.zeros((0, reader.dimensions))], [np.zeros(0)]
    for points, own in batches:
        values.append(points.of_usable(points.values)[own].copy())
        weights.append(
            np.ones(len(values[-1])) if points.weights is None else points.of_usable(points.weights)[own]
        )
    names = reader.feature_names
    return Collection(
        np.concatenate(values), np.concatenate(weights), lambda axes: [names[n] for n in axes], reader
    )


def _of_texts(
    texts: Texts, batches: Iterable[tuple[Points, slice]], settings: KMeansSettings, team: Team
) -> Collection:
    if settings.weight:
        raise InputError("--weight is for rows of numbers; each text counts once")
    parts, words = [Vectors.empty()], dict[int, str]()
    for points, own in batches:
        usable = texts.usable(points)[own]
        for start in range(0, len(usable), _TEXTS_AT_ONCE):
            tokens = tokenise(usable[start : start + _TEXTS_AT_ONCE])
            parts.append(Vectors.counting(tokens))
            terms, places = (column.tolist() for column in np.unique(tokens.ids, return_index=True))
            words |= {
                term: tokens.word(at) for term, at in zip(terms, places, strict=True) if term not in words
            }
    counts = Vectors.join(parts)
    vocabulary: Hashes = np.unique(np.concatenate(team.gather(np.unique(counts.ids))))
    columns = np.searchsorted(vocabulary, counts.ids).astype(np.int32)
    shape = (len(counts), max(len(vocabulary), 1))
    matrix = sparse.csr_array((counts.values.astype(np.float64), columns, counts.offsets), shape=shape)

    def names_of(columns: Ints) -> list[str]:
        known = team.gather([words.get(term) for term in vocabulary[columns].tolist()])
        return [next(filter(None, offers)) for offers in zip(*known, strict=True)]

    matrix = weighted(matrix, settings.weighting or "tf-idf", team)
    return Collection(matrix, np.ones(len(counts)), names_of, texts.reader)
