"""Which texts the engine can take."""

from collections.abc import Iterable, Iterator

from ..errors import InputError


def checked_texts(texts: Iterable[str]) -> list[str]:
    return list(each_text(texts))


def each_text(texts: Iterable[str]) -> Iterator[str]:
    if isinstance(texts, str | bytes):
        raise InputError("give a list of texts, not one text")
    if getattr(texts, "ndim", 1) != 1:  # a data frame would give the names of its columns
        raise InputError("give one column of texts, not a table")
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"row {row} is {text!r:.40}, not a text; give '' for one that is missing")
        yield text
