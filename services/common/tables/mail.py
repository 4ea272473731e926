"""What a person would read of a raw mail: its subject and its body."""

import codecs
import html
import re
from collections.abc import Iterator
from email import message_from_bytes
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message

_LONGEST_SUBJECT = 2_000
_FIRST_LINE = re.compile(rb"From |[A-Za-z][\w-]*:")
_MAIL_HEADER = re.compile(
    rb"^(from|to|subject|date|received|return-path|message-id|mime-version|content-type):", re.I | re.M
)
# Mail programs write these labels on text that needs the larger set.
_SUPERSETS = {"ascii": "utf-8", "gb2312": "gb18030", "gbk": "gb18030", "iso8859-1": "cp1252"}
_SUPERSETS |= {"euc_kr": "cp949", "shift_jis": "cp932"}
# Python's HTML parser raises on some markup that spam holds, and takes quadratic time on unclosed tags.
_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1[^<>]*>?|\Z)", re.I | re.S)
_WITHIN_A_WORD = re.compile(r"</?(?:b|i|u|em|strong|font|span|small|big)\b[^<>]*>", re.I)
_TAG = re.compile(r"<[a-z/!?][^<>]*>", re.I)
_HUGE_REFERENCE = re.compile(r"&#[0-9]{10,}")


def is_mail(raw: bytes) -> bool:
    """Whether it starts with a block of headers, at least two of them a mail's."""
    start = raw[:65_536].removeprefix(codecs.BOM_UTF8).lstrip()
    headers = re.split(rb"\r?\n\r?\n", start, maxsplit=1)[0]
    return bool(_FIRST_LINE.match(start)) and len(_MAIL_HEADER.findall(headers)) >= 2


def mail_text(raw: bytes) -> str:
    """The subject, a line break and the body, without attachments. A broken mail gives what can be read."""
    try:
        message = message_from_bytes(raw.removeprefix(codecs.BOM_UTF8).lstrip())
        text = "\n".join([_subject(message), *_bodies(message)])
    except (RecursionError, ValueError, TypeError):  # parts nested without end, or malformed parameters
        text = raw.decode(errors="replace")
    return text.replace("\r\n", "\n").encode(errors="replace").decode().strip()


def html_text(markup: str) -> str:
    visible = _TAG.sub(" ", _WITHIN_A_WORD.sub("", _UNSEEN.sub("", markup)))
    return " ".join(html.unescape(_HUGE_REFERENCE.sub(" ", visible)).split())


def _subject(message: Message) -> str:
    written = next((value for name, value in message.raw_items() if name.lower() == "subject"), "")
    raw = written[:_LONGEST_SUBJECT].encode("ascii", "surrogateescape")
    subject = _decoded(raw, message.get_content_charset())
    if subject.isascii():
        try:
            parts = decode_header(subject)
        except HeaderParseError:
            parts = [(subject, None)]
        subject = "".join(one if isinstance(one, str) else _decoded(one, charset) for one, charset in parts)
    return " ".join(subject.split())


def _bodies(part: Message) -> Iterator[str]:
    kind = part.get_content_type()
    if part.get_content_disposition() == "attachment":
        return
    if part.is_multipart():
        inner = [one for one in part.get_payload() if isinstance(one, Message)]
        texts = ("\n".join(_bodies(one)) for one in inner)
        if kind == "multipart/alternative":  # one text in several forms, the plainest first
            yield next(filter(str.strip, texts), "")
        else:
            yield from filter(None, texts)
    elif kind.startswith(("text/", "multipart/")):  # the latter has lost its boundary
        payload = part.get_payload(decode=True)
        text = _decoded(payload, part.get_content_charset()) if isinstance(payload, bytes) else ""
        yield html_text(text) if kind == "text/html" else text


def _decoded(raw: bytes, charset: str | None) -> str:
    try:
        name = codecs.lookup(charset or "utf-8").name
        return raw.decode(_SUPERSETS.get(name, name), "replace")
    except (LookupError, ValueError):  # a charset that does not exist
        return raw.decode(errors="replace")
