"""From a command's settings to a reader of points or of texts."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path

from d3cas.errors import InputError

from ...common.tables import PointReader, Points, Spelling, Table, choose_features, open_table
from ...common.tables.nested import inner_names, with_paths
from ...common.tables.text_column import as_text, choose_text
from .report import listing, say
from .settings import FileSettings


@contextmanager
def open_points(
    path: Path, settings: FileSettings, *, needs_features: bool, carried: Collection[str] = ()
) -> Iterator[PointReader]:
    """Open a file. If features are needed and none is named, choose them and say which."""
    spelling = spelling_of(settings)
    named, where = settings.features or (), settings.where or ()
    others = [name for name in (settings.time, settings.weight, settings.group_by, *carried) if name]
    with open_table(path, spelling, named) as table:
        for note in table.notes:
            say(note)
        chooses = needs_features and not named
        paths = [*named, *others, *(condition.field for condition in where)]
        table = with_paths(table, [*paths, *(inner_names(table) if chooses else ())])
        features = _choose(table, list(map(table.find, others))) if chooses else list(map(table.find, named))
        time, weight, group = _columns(table, settings.time, settings.weight, settings.group_by)
        if group in features:
            raise InputError(f"--group-by needs a field of its own, but {settings.group_by} is a feature")
        reader = PointReader(table, features, time, settings.distance, spelling, weight, where, group)
        if features:
            _check(reader.dimensions, settings)
        yield reader


@dataclass(frozen=True)
class Texts:
    """The rows of a table as points with no features, and the column that holds their texts."""

    reader: PointReader
    column: int

    def usable(self, points: Points) -> list[str]:
        cells = points.rows.columns[self.column]
        return list((cells.filter(points.usable) if points.faults else cells).to_pylist())


@contextmanager
def open_texts(path: Path, settings: FileSettings, carried: Collection[str] = ()) -> Iterator[Texts]:
    """Open a table, a file of lines or a collection of mail. If no column is named, choose it and say so."""
    spelling, where = spelling_of(settings), settings.where or ()
    named = [settings.text] if settings.text else []
    with open_table(path, spelling, named, texts=True) as table:
        for note in table.notes:
            say(note)
        paths = [
            *named,
            settings.time,
            settings.group_by,
            *carried,
            *(condition.field for condition in where),
        ]
        table = with_paths(table, filter(None, paths))
        column = table.find(settings.text) if settings.text else choose_text(table)
        if not settings.text and table.names[column] != "text":
            say(f"The texts are in {table.names[column]}. Name another field with --text.")
        time, group = _columns(table, settings.time, settings.group_by)
        reader = PointReader(as_text(table, column), [], time, "euclidean", spelling, None, where, group)
        yield Texts(reader, column)


def _columns(table: Table, *names: str | None) -> list[int | None]:
    return [table.find(name) if name else None for name in names]


def spelling_of(settings: FileSettings) -> Spelling:
    return Spelling(**{field.name: getattr(settings, field.name) for field in fields(Spelling)})


def _choose(table: Table, taken: list[int]) -> list[int]:
    features, left_out = choose_features(table, taken=taken)
    say(f"Features: {listing([table.names[column] for column in features])}. Name others with --fields.")
    if left_out:
        say(f"Left out: {listing([f'{table.names[column]} ({why})' for column, why in left_out.items()])}.")
    return features


def _check(dimensions: int, settings: FileSettings) -> None:
    if settings.distance == "geo" and dimensions != 2:
        raise InputError("the geo metric takes two fields: name them with --lat and --lon")
    if settings.dimensions not in (None, dimensions):
        raise InputError(f"--dimensions is {settings.dimensions}, but the file has {dimensions} features")
