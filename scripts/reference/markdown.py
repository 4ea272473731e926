"""The little Markdown that the pages need."""

import re
from collections.abc import Iterable, Sequence

_NOTICE = "<!-- Generated from the code by `python -m scripts.reference`. Do not edit. -->"
_CODE_OR_FLAG = re.compile(r"(`[^`]*`)|(?<![\w-])(--?[a-z][a-z-]*)")


def page(title: str, blocks: Iterable[str]) -> str:
    return "\n\n".join([f"# {title}", _NOTICE, *filter(None, blocks)]) + "\n"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Empty if there are no rows."""
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) if lines[1:] else ""


def prose(text: str) -> str:
    """Help text on one line, with its flags as code."""
    return _CODE_OR_FLAG.sub(lambda found: found[1] or f"`{found[2]}`", " ".join(text.split()))
