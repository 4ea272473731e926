"""Excel and OpenDocument workbooks. Calamine reads a sheet, which is then a CSV like any other."""

import csv
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from d3cas.errors import InputError

from .database import Source
from .delimited import read_delimited
from .prose import read_prose
from .table import Spelling, Table


def read_workbook(source: Source, spelling: Spelling, wanted: Collection[str], texts: bool) -> Table:
    copy = Source(source.scratch / "sheet", False, source.scratch)
    true_numbers: set[int] = set()
    with _refusing(), source.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        sheet, others = _sheet(book, spelling.sheet), len(book.sheet_names) > 1
    with _refusing(), copy.path.open("w", encoding="utf-8", newline="") as text:
        writer = csv.writer(text)
        for row in sheet.iter_rows():
            true_numbers.update(at for at, cell in enumerate(row) if type(cell) is float and cell % 1)
            writer.writerow(map(_text, row))
    read = read_prose if texts else read_delimited
    table = read(copy, replace(spelling, separator=","), wanted, counts_lines=False)
    notes = [f"Read the sheet {sheet.name}. Name another with --sheet."] * (others and not spelling.sheet)
    return replace(table, true_numbers=frozenset(true_numbers), notes=notes + table.notes)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # Calamine panics at a date that is far out of range. That is no Exception, and cannot be imported.
        if isinstance(error, CalamineError) or type(error).__name__ == "PanicException":
            raise InputError(f"cannot read the file as a workbook: {error}") from None
        raise


def _sheet(book: CalamineWorkbook, name: str | None) -> CalamineSheet:
    """The named sheet, or else the visible one with most cells: a cover sheet often comes first."""
    if name is None:
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    elif not (names := [own for own in book.sheet_names if own.casefold() == name.casefold()]):
        raise InputError(f"there is no sheet {name!r}; the sheets are: {', '.join(book.sheet_names)}")
    sheets = (book.get_sheet_by_name(own, load_merged_cells=False) for own in names)
    sheet = max(sheets, key=lambda one: one.height * one.width, default=None)
    if sheet is None or not sheet.height:
        raise InputError("the sheet has no rows")
    return sheet


def _text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
