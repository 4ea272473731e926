"""The mails and texts of a folder, an mbox, or a tar or zip archive. Nothing is extracted."""

import codecs
import gzip
import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path, PurePosixPath
from typing import IO, TypeAlias, cast

from d3cas.errors import InputError

from .mail import html_text, is_mail, mail_text

MOST_BYTES = 4 << 20  # read of one mail or file; attachments come after the text
MOST_CHARACTERS = 100_000  # kept of one text
MOST_MEMBERS = 1_000_000
MOST_EXPANSION = 1_000  # unpacked bytes for each byte of an archive

_START = 4096
_DAMAGE = (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
_ENVELOPE = re.compile(rb"(\xef\xbb\xbf)?\s*From \S* .{0,60}\d:\d\d")  # the time tells it from a sentence
_ESCAPED_FROM = re.compile(rb"^>(>*From )", re.M)
_MAILDIR = {"cur", "new"}

_Member: TypeAlias = tuple[str, Callable[[], IO[bytes]]]


@dataclass(frozen=True)
class Item:
    """A mail or a file of text. If it could not be read, `fault` says why."""

    name: str
    text: str
    fault: str | None = None


def is_collection(path: Path) -> bool:
    """Whether `read_items` is its reader, and not that of tables."""
    if path.is_dir():
        return True
    try:
        with _open(path) as file:
            start = file.read(_START)
        if start.startswith(b"PK\3\4"):  # workbooks and NumPy's archives are zip files too
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
            is_table = {"[Content_Types].xml", "mimetype"} & set(names) or names[0].endswith(".npy")
            return not is_table
        return bool(_ENVELOPE.match(start)) or is_mail(start) or _is_tar(path)
    except _DAMAGE:
        return False


def read_items(path: Path, encoding: str | None = None, called: str | None = None) -> Iterator[Item]:
    """Each mail, and each other file as one text in `encoding`. Damage loses only what it has touched.

    `called` is the name to show for `path`, if that is a copy.
    """
    called = called or path.name
    try:
        for name, open_member in _members(path, called):
            name = name.encode(errors="replace").decode()
            try:
                with open_member() as file:
                    yield from _items(name, file, encoding or "utf-8-sig")
            except (*_DAMAGE, RuntimeError) as error:  # the last is an encrypted member
                yield Item(name, "", f"cannot read it: {getattr(error, 'strerror', None) or error}")
    except _DAMAGE as error:
        yield Item(called, "", f"the rest cannot be read: {error}")


def _members(path: Path, called: str) -> Iterator[_Member]:
    if path.is_dir():
        return _files(path)
    if _is_tar(path):
        return _tar_members(path)
    return _zip_members(path) if zipfile.is_zipfile(path) else iter([(called, partial(_open, path))])


def _open(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if gzipped else path.open("rb")


def _is_tar(path: Path) -> bool:
    try:
        with tarfile.open(path) as archive:
            return archive.next() is not None
    except _DAMAGE:
        return False


def _files(root: Path) -> Iterator[_Member]:
    unlisted: list[OSError] = []
    for folder, folders, names in os.walk(root, onerror=unlisted.append):
        is_maildir = set(folders) >= _MAILDIR  # its own files are indexes, and its hidden folders hold mail
        kept = (one for one in folders if (one != "tmp" if is_maildir else not _is_hidden(one)))
        folders[:] = sorted(kept)
        for name in () if is_maildir else sorted(names):
            path = Path(folder, name)
            if not _is_hidden(name) and path.is_file():
                yield str(path.relative_to(root)), partial(_open, path)
    for error in unlisted:  # opening it fails too, and so it is reported
        yield os.path.relpath(error.filename, root), partial(_open, Path(error.filename))


def _tar_members(path: Path) -> Iterator[_Member]:
    unpacked = 0
    with tarfile.open(path) as archive:
        for count, member in enumerate(archive, 1):
            unpacked += member.size
            _check_size(path, count, unpacked)
            if member.isfile() and not _is_hidden(member.name):
                yield member.name, partial(cast(Callable[..., IO[bytes]], archive.extractfile), member)


def _zip_members(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        _check_size(path, len(members), sum(member.file_size for member in members))
        for member in members:
            if not member.is_dir() and not _is_hidden(member.filename):
                yield member.filename, partial(archive.open, member)


def _check_size(path: Path, members: int, unpacked: int) -> None:
    if members > MOST_MEMBERS:
        raise InputError(f"the archive holds over {MOST_MEMBERS:,} files: unpack it, and name the folder")
    if unpacked > MOST_BYTES + MOST_EXPANSION * path.stat().st_size:
        raise InputError(f"the archive unpacks to over {MOST_EXPANSION:,} times its size")


def _is_hidden(name: str) -> bool:
    return PurePosixPath(name).name.startswith(".")


def _items(name: str, file: IO[bytes], encoding: str) -> Iterator[Item]:
    if not _ENVELOPE.match(cast(io.BufferedReader, file).peek(_START)):
        yield _item(name, file.read(MOST_BYTES), encoding)
        return
    for number, (raw, is_last) in enumerate(_mbox(file), 1):
        own_name = name if number == 1 and is_last else f"{name}#{number}"
        yield Item(own_name, mail_text(_ESCAPED_FROM.sub(rb"\1", raw))[:MOST_CHARACTERS])


def _mbox(file: IO[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Each mail, and whether it is the last. Python's `mailbox` cannot read a stream."""
    raw = bytearray()
    for line in islice(dropwhile(lambda one: not _ENVELOPE.match(one), _lines(file)), 1, None):
        if line.startswith(b"From ") and _ENVELOPE.match(line):
            yield bytes(raw), False
            raw.clear()
        elif len(raw) < MOST_BYTES:
            raw += line
    yield bytes(raw), True


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    with io.TextIOWrapper(file, "latin-1") as text:  # keeps every byte, and knows every line ending
        yield from (line.encode("latin-1") for line in iter(partial(text.readline, MOST_BYTES), ""))


def _item(name: str, raw: bytes, encoding: str) -> Item:
    if is_mail(raw):
        return Item(name, mail_text(raw)[:MOST_CHARACTERS])
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(raw, final=len(raw) < MOST_BYTES)
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        return Item(name, "", "it is neither mail nor text in the encoding taken; --encoding names another")
    text = html_text(text) if name.lower().endswith((".html", ".htm")) else text.replace("\r\n", "\n")
    return Item(name, text.strip()[:MOST_CHARACTERS])
