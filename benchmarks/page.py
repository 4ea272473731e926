"""The tables of the benchmark page: the first under each "### `name`" heading is that benchmark's."""

import re
from pathlib import Path
from typing import Any

Rows = list[dict[str, Any]]

_SECTION = re.compile(r"^### `(?P<name>[\w-]+)`\n(?:(?![#|]).*\n)*(?P<table>(?:\|.*\n?)*)", re.MULTILINE)


def read(path: Path) -> dict[str, Rows]:
    """Each benchmark's rows, with the cells as text."""
    return {found["name"]: _rows(found["table"]) for found in _SECTION.finditer(path.read_text("utf-8"))}


def write(path: Path, name: str, rows: Rows) -> None:
    """Replace one benchmark's table. A section without a table, such as one that shows a plot, stays so."""
    text = path.read_text("utf-8")
    for found in _SECTION.finditer(text):
        if found["name"] == name and found["table"]:
            path.write_text(f"{text[: found.start('table')]}{table(rows)}\n{text[found.end() :]}", "utf-8")


def table(rows: Rows) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = ([_cell(column, row.get(column)) for column in columns] for row in rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in [columns, ["---"] * len(columns), *cells])


def _cell(column: str, value: object) -> str:
    if isinstance(value, float):
        if column == "target":
            return f"{value:g}"
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


def _rows(markdown: str) -> Rows:
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines()]
    return [dict(zip(lines[0], line, strict=True)) for line in lines[2:]]
