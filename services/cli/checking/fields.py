"""The fields that the sampled messages have, and the flags that would read them."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
from confluent_kafka import Message

from d3cas.errors import InputError

from ...common.tables import Rows, Table, choose_features
from ...common.tables.numbers import numeric_columns
from .findings import Findings
from .opening import open_records
from .settings import CheckSettings

_MAX_FIELDS = 200
_MAX_DEPTH = 8
_TIME_NAME = re.compile(r"(?i:time|date|epoch|(^|[._])(t|ts|at|created|updated)$)|[a-z]At$")
_TIME_VALUE = re.compile(
    r"\d{4}-\d\d-\d\d|[12]\d{9}(\d{3}){0,3}(\.\d+)?$"
)  # ISO 8601, or an epoch since 2001
_TERM = re.compile(r"[\u3040-\u9fff]|\S+")  # Chinese and Japanese put no spaces between words
_LEAST_TERMS = 3
_LATITUDES, _LONGITUDES = ("lat", "latitude"), ("lon", "lng", "long", "longitude")


def show_fields(settings: CheckSettings, messages: list[Message], findings: Findings) -> None:
    records = open_records(settings, messages)
    named = [dict(_leaves(record)) for record in records if isinstance(record, dict)]
    widths = Counter(len(record) for record in records if _is_vector(record))
    if widths.total() > len(named):
        width = widths.most_common(1)[0][0]
        findings.note(f"the messages hold {width} numbers without names")
        findings.note(f"try: --dimensions {width}")
        return
    counts = Counter(name for record in named for name in record)
    if not counts:
        findings.problem("no sampled message has fields: bare floats need --raw, Avro --schema-registry")
        return
    names = [name for name, _ in counts.most_common(_MAX_FIELDS)]
    cells = [pa.array([_cell(record.get(name)) for record in named], pa.string()) for name in names]
    table = Table(names, lambda: iter([Rows(cells, {})]))
    numeric = {names[column] for column in numeric_columns(table)}
    examples = {name: value for record in named for name, value in record.items() if value is not None}
    vectors = {name: len(examples[name]) for name in names if _is_vector(examples.get(name))}
    findings.note(f"the fields of {len(named):,} sampled records:")
    for name in names:
        kind = f"{vectors[name]} numbers" if name in vectors else "number" if name in numeric else "other"
        example = repr(examples.get(name))[:50]
        findings.detail(
            f"{name[:100]:<24} {kind:<12} in {counts[name] / len(named):>4.0%}  such as {example}"
        )
    times = [
        name for name in names if _TIME_NAME.search(name) and _TIME_VALUE.match(_cell(examples.get(name)))
    ]
    choices = list(filter(None, (_feature_flags(table, numeric, vectors, times), _text_flags(named, names))))
    if not choices:
        findings.problem("no field holds measurements or texts to cluster")
    for flags in choices:
        findings.note(f"try: {shlex.join([*flags, '--time', times[0]] if times else flags)}")


def _text_flags(records: list[dict[str, Any]], names: list[str]) -> list[str]:
    """The field with the most terms, if it holds prose rather than labels or dates."""
    terms = {name: sum(_terms(record.get(name)) for record in records) for name in names}
    wordiest = max(names, key=terms.__getitem__)
    return ["--text", wordiest] if terms[wordiest] >= _LEAST_TERMS * len(records) else []


def _terms(value: Any) -> int:
    return len(_TERM.findall(value[:1000])) if isinstance(value, str) else 0


def _feature_flags(table: Table, numeric: set[str], vectors: dict[str, int], times: list[str]) -> list[str]:
    by_last_word = {
        name.rpartition(".")[2].lower(): name for name in reversed(table.names) if name in numeric
    }
    lat, lon = (
        [by_last_word[one] for one in words if one in by_last_word] for words in (_LATITUDES, _LONGITUDES)
    )
    if lat and lon:
        return ["--lat", lat[0], "--lon", lon[0]]
    features: list[str] = []
    with suppress(InputError):
        features = [table.names[column] for column in choose_features(table, list(map(table.find, times)))[0]]
    longest = max(vectors, key=vectors.__getitem__, default=None)
    if longest and vectors[longest] >= len(features):
        return ["--fields", longest, "--dimensions", str(vectors[longest])]
    return ["--fields", ",".join(features)] if features else []


def _leaves(record: dict[Any, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            yield from _leaves(value, f"{prefix}{key}.", depth + 1)
        else:
            yield f"{prefix}{key}", value


def _is_vector(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(type(item) in (int, float) for item in value)


def _cell(value: Any) -> str:
    return "" if value is None else "[]" if isinstance(value, list | dict) else str(value)
