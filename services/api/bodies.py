"""The body of a POST as a batch: a JSON list, JSON Lines or CSV, whatever its content type claims."""

import json
from codecs import BOM_UTF8
from typing import Any

import msgspec

from d3cas.errors import InputError

from ..common.decoding import Batch, Decoder, Layout
from .csv_bodies import check_size, read_csv
from .csv_texts import read_csv_texts
from .limits import MAX_ROWS, MAX_VALUES

_LINES_TYPES = ("application/x-ndjson", "application/jsonl", "application/x-jsonlines")
_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


def read_body(body: bytes, content_type: str, decoder: Decoder) -> Batch:
    """Each row's `source` is its place in the body. Raises InputError if it is unreadable as a whole."""
    if content_type.startswith("application/vnd.apache.arrow."):
        return decoder.decode_arrow(body, _admit)
    text = body.removeprefix(BOM_UTF8).strip()
    if not text:
        raise InputError("the body is empty: send a JSON list of points, JSON Lines or CSV")
    # Counted before parsing, which makes an object of each.
    if len(body) > MAX_VALUES:
        check_size(len(body) - len(body.translate(None, b",[{\r\n")), MAX_VALUES, "values")
    if content_type.startswith(_LINES_TYPES):
        return decoder.decode_json(_limited(_lines(text)))
    if text.startswith((b"[", b"{")) and not content_type.startswith("text/csv"):
        return decoder.decode_json(_limited(_json_records(text, decoder.layout)))
    if not decoder.layout.has_points:
        return read_csv_texts(body, decoder, decoder.layout.text or decoder.layout.count_by or "")
    return read_csv(body, content_type, decoder.layout)


def _admit(rows: int) -> None:
    check_size(rows, MAX_ROWS, "points")


def _limited(rows: list[Any]) -> list[Any]:
    _admit(len(rows))
    return rows


def _lines(text: bytes) -> list[bytes]:
    return list(filter(bytes.strip, text.splitlines()))


def _json_records(text: bytes, layout: Layout) -> list[Any]:
    try:
        items = _items(text)
    except InputError:
        # Lines of a broken list could pass for points, so a list is never taken apart by line.
        if text.startswith(b"{") or (b"\n" in text and _is_json(text[: text.index(b"\n")])):
            return _lines(text)
        raise
    is_one_point = items and not any(bytes(item).startswith((b"[", b"{")) for item in items)
    return [text] if is_one_point and layout.has_points else items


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
