"""The cells of the `--group-by` column as names, which are those that a stream would give them."""

from ..decoding.batch import Objects
from ..decoding.groups import as_coded_groups, as_groups
from ..decoding.keys import parsed
from .table import Cells, Table


def read_groups(table: Table, column: int, cells: Cells) -> Objects:
    if not len(cells):
        return as_groups([])
    encoded = cells.dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    if column in table.json_columns:
        values = list(map(parsed, texts))
    elif column in table.true_numbers:
        values = list(map(_whole_or_text, texts))
    else:
        values = texts if table.is_typed else list(map(trimmed, texts))
    return as_coded_groups(values, encoded.indices)


def _whole_or_text(cell: str) -> object:
    """A column of numbers may hold texts too. Only the likes of 7.0 need another spelling."""
    return number if isinstance(number := parsed(cell), float) and number.is_integer() else cell


def trimmed(cell: str) -> str:
    """Spaces round a CSV cell are padding."""
    return cell.strip(" \t")
