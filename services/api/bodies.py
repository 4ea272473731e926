"""The body of a POST as a batch: a JSON list, JSON Lines or CSV, whatever its content type claims."""

import csv
import io
import json
from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import msgspec
from fastapi import HTTPException

from d3cas.errors import InputError

from ..common.decoding import Batch, Decoder, Layout
from .limits import MAX_ROWS, MAX_VALUES

_LINES_TYPES = ("application/x-ndjson", "application/jsonl", "application/x-jsonlines")
_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


def read_body(body: bytes, content_type: str, decoder: Decoder) -> Batch:
    """Each row's `source` is its place in the body. Raises InputError if it is unreadable as a whole."""
    text = body.removeprefix(BOM_UTF8).strip()
    if not text:
        raise InputError("the body is empty: send a JSON list of points, JSON Lines or CSV")
    # Counted before parsing, which makes an object of each.
    if len(body) > MAX_VALUES and len(body) - len(body.translate(None, b",[{\r\n")) > MAX_VALUES:
        raise HTTPException(413, f"a body may have up to {MAX_VALUES:,} values: send it in parts")
    if content_type.startswith(_LINES_TYPES):
        return decoder.decode_json(_limited(_lines(text)))
    if text.startswith((b"[", b"{")) and not content_type.startswith("text/csv"):
        return decoder.decode_json(_limited(_json_records(text)))
    return _read_csv(body, decoder)


def _limited(rows: list[Any]) -> list[Any]:
    if len(rows) > MAX_ROWS:
        raise HTTPException(413, f"a body may have up to {MAX_ROWS:,} points: send it in parts")
    return rows


def _lines(text: bytes) -> list[bytes]:
    return list(filter(bytes.strip, text.splitlines()))


def _json_records(text: bytes) -> list[Any]:
    try:
        items = _items(text)
    except InputError:
        # Lines of a broken list could pass for points, so a list is never taken apart by line.
        if text.startswith(b"{") or (b"\n" in text and _is_json(text[: text.index(b"\n")])):
            return _lines(text)
        raise
    is_one_point = items and not any(bytes(item).startswith((b"[", b"{")) for item in items)
    return [text] if is_one_point else items


def _items(text: bytes) -> list[Any]:
    try:
        return _split_list(text) if text.startswith(b"[") else [_check_json(text)]
    except (msgspec.DecodeError, RecursionError):
        pass
    try:  # Python writes NaN into JSON; that spoils its own row, and not the list
        value = json.loads(text.decode())
        return [json.dumps(item).encode() for item in (value if isinstance(value, list) else [value])]
    except RecursionError:
        raise InputError("the body is not valid JSON: it is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"the body is not valid JSON: {error}") from None


def _is_json(line: bytes) -> bool:
    try:
        _items(line)
    except InputError:
        return False
    return True


def _read_csv(body: bytes, decoder: Decoder) -> Batch:
    try:
        lines = io.TextIOWrapper(io.BytesIO(body), "utf-8-sig", newline="")
        filled = (row for row in csv.reader(lines, strict=True, skipinitialspace=True) if any(row) or row[1:])
        rows = _limited(list(islice(filled, MAX_ROWS + 1)))
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"the body is not JSON, JSON Lines or CSV in UTF-8: {error}") from None
    if rows and (arrange := _by_header(rows[0], decoder)):
        return decoder.decode_cells(rows[1:], arrange, [cell.strip() for cell in rows[0]])
    batch = decoder.decode_cells(rows)
    if batch.rejected and not len(batch.points):
        raise InputError(f"the body holds no point as JSON, JSON Lines or CSV: {batch.rejected[0].reason}")
    return batch


def _by_header(first: Sequence[str], decoder: Decoder) -> Callable[[Sequence[str]], list[str]] | None:
    """If the first row is a header, return what puts a row's cells in the layout's order."""
    header = [cell.strip() for cell in first]
    columns = _columns(header, decoder.layout, decoder.ignore_time)
    if columns is None:
        return None

    def arrange(cells: Sequence[str]) -> list[str]:
        if len(cells) != len(header):
            raise InputError(f"the row has {len(cells)} cells and the header {len(header)}")
        return [cells[column] for column in columns]

    return arrange


def _columns(header: list[str], layout: Layout, ignore_time: bool) -> list[int] | None:
    names = layout.fields if ignore_time else layout.names
    if names and all(header.count(name) == 1 for name in names):
        return [header.index(name) for name in names]
    if any(map(_is_number, header)) or not any(header):
        return None
    if names:
        raise InputError(
            f"the CSV header must name {', '.join(names)[:200]} once each; it has {', '.join(header)[:200]}"
        )
    columns = [at for at, name in enumerate(header) if name == layout.time or name not in layout.carried]
    if len(columns) not in (layout.dimensions, layout.width):
        raise InputError(f"the CSV header has {len(header)} columns; expected {layout.describe()}")
    return sorted(columns, key=lambda column: header[column] == layout.time)


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True
