"""From a command's settings to a reader of points."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path

from d3cas.checks import MAX_DIMENSIONS
from d3cas.errors import InputError

from ...common.tables import PointReader, Spelling, Table, choose_features, open_table
from .report import listing, say
from .settings import FileSettings


@contextmanager
def open_points(
    path: Path, settings: FileSettings, *, needs_features: bool, carried: Collection[str] = ()
) -> Iterator[PointReader]:
    """Open a file. If features are needed and none is named, choose them and say which."""
    spelling = Spelling(**{field.name: getattr(settings, field.name) for field in fields(Spelling)})
    with open_table(path, spelling) as table:
        for note in table.notes:
            say(note)
        time = table.find(settings.time) if settings.time else None
        features = [table.find(name) for name in settings.features or ()]
        if needs_features and not features:
            features = _choose(table, [*map(table.find, carried), *([] if time is None else [time])])
        if features:
            _check(table, features, settings)
        yield PointReader(table, features, time, settings.distance, spelling)


def _choose(table: Table, taken: list[int]) -> list[int]:
    features, left_out = choose_features(table, taken=taken)
    say(f"Features: {listing([table.names[column] for column in features])}. Name others with --fields.")
    if left_out:
        say(f"Left out: {listing([f'{table.names[column]} ({why})' for column, why in left_out.items()])}.")
    return features


def _check(table: Table, features: list[int], settings: FileSettings) -> None:
    if len(set(features)) < len(features):
        raise InputError(f"a feature is named twice in {listing([table.names[at] for at in features])}")
    if len(features) > MAX_DIMENSIONS:
        raise InputError(f"points may have up to {MAX_DIMENSIONS} dimensions, not {len(features)}")
    if settings.distance == "geo" and len(features) != 2:
        raise InputError("the geo metric takes two fields: name them with --lat and --lon")
    if settings.dimensions not in (None, len(features)):
        raise InputError(f"--dimensions is {settings.dimensions}, but the file has {len(features)} features")
