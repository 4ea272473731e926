"""ARFF: declarations, then CSV with % comments."""

import re
from functools import partial

from d3cas.errors import InputError

from .database import Source, literal
from .delimited import split_rows
from .table import Table

_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))\s*(\S+)""", re.IGNORECASE)
_NUMERIC_TYPES = ("numeric", "real", "integer")
_MOST_HEADER_LINES = 100_000


def read_arff(source: Source) -> Table:
    attributes = []
    lines = source.lines(_MOST_HEADER_LINES)
    for number, line in enumerate(lines, 1):
        if attribute := _ATTRIBUTE.match(line):
            attributes.append(attribute)
        elif line.lstrip().lower().startswith("@data") and attributes:
            data = [text.strip() for _, text in zip(range(200), lines, strict=False)]
            return _table(source, attributes, number, [text for text in data if text[:1] not in ("", "%")])
    raise InputError("the ARFF file lacks its @attribute lines or its @data line")


def _table(source: Source, attributes: list[re.Match[str]], header_lines: int, data: list[str]) -> Table:
    if any(line.startswith("{") for line in data):
        raise InputError("sparse ARFF is not supported: save the file with every value written out")
    names = [attribute[1] or attribute[2] or attribute[3] for attribute in attributes]
    types = [attribute[4].lower() for attribute in attributes]
    categories = frozenset(at for at, kind in enumerate(types) if not kind.startswith(_NUMERIC_TYPES))
    first_quote = re.search("['\"]", "".join(data))  # the format allows either, and a writer keeps to one
    options = (
        f"delim = {literal(',' if any(',' in line for line in data) else chr(9))}, skip = {header_lines}, "
        f"quote = {literal(first_quote[0] if first_quote else chr(39))}, escape = '\\', comment = '%'"
    )
    return Table(names, partial(split_rows, source, len(names), options), categories=categories)
