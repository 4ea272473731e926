"""ARFF: declarations, then CSV with % comments."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import dropwhile, islice

from d3cas.errors import InputError

from .database import Source, literal
from .delimited import split_rows
from .table import Table

_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))\s*(\S+)""", re.IGNORECASE)
_NUMERIC_TYPES = ("numeric", "real", "integer")


def read_arff(source: Source) -> Table:
    # DuckDB miscounts the lines to skip when comments are among them, so it is given the data alone.
    data = Source(source.scratch / "arff-data", False, source.scratch)
    with source.open() as lines, data.path.open("w", encoding="utf-8") as copy:
        attributes = _attributes(lines)
        copy.writelines(filter(_holds_data, lines))
    names = [attribute[1] or attribute[2] or attribute[3] for attribute in attributes]
    types = [attribute[4].lower() for attribute in attributes]
    categories = frozenset(at for at, kind in enumerate(types) if not kind.startswith(_NUMERIC_TYPES))
    read = partial(split_rows, data, len(names), _options(data))
    return Table(names, read, categories=categories, places=partial(_places, source))


def _places(source: Source) -> Iterator[str]:
    with source.open() as text:
        lines = dropwhile(lambda one: not one[1].lstrip().lower().startswith("@data"), enumerate(text, 1))
        yield from (f"line {number}" for number, line in islice(lines, 1, None) if _holds_data(line))


def _holds_data(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "%")


def _attributes(lines: Iterator[str]) -> list[re.Match[str]]:
    """Read the declarations, up to and with the @data line."""
    attributes = []
    for line in lines:
        if attribute := _ATTRIBUTE.match(line):
            attributes.append(attribute)
        elif line.lstrip().lower().startswith("@data") and attributes:
            return attributes
    raise InputError("the ARFF file lacks its @attribute lines or its @data line")


def _options(data: Source) -> str:
    sample = "".join(data.lines(200))
    if sample.lstrip().startswith("{"):
        raise InputError("sparse ARFF is not supported: save the file with every value written out")
    first_quote = re.search("['\"]", sample)  # the format allows either, and a writer keeps to one
    quote = first_quote[0] if first_quote else "'"
    separator = next((character for character in ",\t " if character in sample), ",")
    return f"delim = {literal(separator)}, quote = {literal(quote)}, escape = '\\', comment = '%'"
