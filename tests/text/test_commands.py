import base64
import csv
import gzip
import io
import json
import tarfile
import zipfile
from email.message import EmailMessage

import numpy as np
import pytest
from pyarrow import parquet
from typer.testing import CliRunner

from d3cas.errors import InputError
from d3cas_services.cli.files.messages import MessageMaker
from d3cas_services.cli.files.reading import open_texts
from d3cas_services.cli.files.report import Faults
from d3cas_services.cli.files.settings import FileSettings, ProduceSettings
from d3cas_services.cli.main import app
from d3cas_services.common.tables.mail import mail_text
from d3cas_services.common.tables.mailboxes import read_items

OFFER = "dear {}, your parcel is waiting at the depot and a small fee is due before we can bring it to you"
LUNCH = "shall we have lunch at the usual place on the corner"
BODIES = [OFFER.format("Ann"), LUNCH, OFFER.format("Bob")]
ENVELOPE = b"From ann@example.com Mon Jan  1 10:00:00 2024\n"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, **options):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
    return list(csv.reader(io.StringIO(result.stdout))), result.stderr


def mail(body, subject="Hello", **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "ann@example.com", subject
    message.set_content(body, **options)
    return message


def texts_of(path, **given):
    with open_texts(path, FileSettings.load(**given)) as texts:
        return [text for points in texts.reader for text in texts.usable(points)]


@pytest.mark.parametrize(
    ("body", "charset"), [("发票优惠", "gb2312"), ("привет", "koi8-r"), ("café", "latin-1")]
)
def test_a_mail_is_read_in_its_own_charset(body, charset):
    raw = mail(body, f"Re: {body}", charset=charset, cte="base64").as_bytes()
    assert mail_text(raw) == f"Re: {body}\n{body}"


def test_html_is_read_as_it_is_seen():
    page = "<style>p {color: red}</style><p>Fr<!-- x -->ee <b>mo</b>ney&nbsp;&amp;</p><p>more, 1 < 2<![x]>"
    assert mail_text(mail(page, subtype="html").as_bytes()) == "Hello\nFree money & more, 1 < 2"


def test_alternatives_count_once_and_attachments_not_at_all():
    message = mail("plain")
    message.add_alternative("<p>rich</p>", subtype="html")
    message.add_attachment("attached", filename="notes.txt")
    assert mail_text(message.as_bytes()) == "Hello\nplain"


@pytest.mark.parametrize(
    "headers",
    [
        b"Content-Type: text/plain; charset=nonsense",
        b"Content-Type: text/plain; charset=base64",
        b"Content-Type: multipart/mixed; boundary=absent",
        b"Subject: =?utf-8?b?a?= \xff",
        b"\n".join(b"Content-Type: multipart/mixed; boundary=%d\n\n--%d" % (n, n) for n in range(1200)),
    ],
    ids=["unknown charset", "no charset", "no boundary", "broken subject", "deep"],
)
def test_a_broken_mail_still_gives_its_words(headers):
    assert mail_text(headers + b"\n\nthe words").endswith("the words")


def collection(kind, path):
    mails = {f"cur/{n}": mail(body).as_bytes() for n, body in enumerate(BODIES)}
    mbox = b"".join(ENVELOPE + raw + b"\n" for raw in mails.values())
    if kind == "maildir":
        for name, raw in {**mails, "new/.keep": b"", "tmp/half": b"half", "uidlist": b"3 V1"}.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(raw)
    elif kind == "tar":
        with tarfile.open(path, "w:bz2") as archive:
            for name, raw in mails.items():
                member = tarfile.TarInfo(f"../{name}")
                member.size = len(raw)
                archive.addfile(member, io.BytesIO(raw))
    elif kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("all.mbox", mbox)
    else:
        path.write_bytes(gzip.compress(mbox) if kind == "gzipped mbox" else mbox)
    return path


@pytest.mark.parametrize("kind", ["maildir", "mbox", "gzipped mbox", "tar", "zip"])
def test_copies_are_found_in_every_collection_of_mail(kind, tmp_path):
    rows, said = run("duplicates", collection(kind, tmp_path / "mail"))
    assert rows[0] == ["source", "first_line", "campaign"]
    assert [row[1:] for row in rows[1:]] == [["Hello", "0"], ["Hello", "-1"], ["Hello", "0"]]
    assert len({row[0] for row in rows}) == 4
    assert "2 texts of 3 are copies, in 1 campaign" in said
    assert "Hello dear Ann" in said
    assert [path.name for path in tmp_path.iterdir()] == ["mail"]


def test_a_sentence_that_starts_with_from_does_not_split_an_mbox(tmp_path):
    (tmp_path / "box").write_bytes(ENVELOPE + b"Subject: a\n\nFrom here on\n>From there\n")
    assert texts_of(tmp_path / "box") == ["a\nFrom here on\nFrom there"]


@pytest.mark.parametrize(("start", "ending"), [(b"", b"\r"), (b"\xef\xbb\xbf", b"\r\n"), (b"\n", b"\n")])
def test_an_mbox_is_split_whatever_its_line_endings(start, ending, tmp_path):
    (tmp_path / "box").write_bytes(start + (ENVELOPE + b"Subject: a\n\nb\n").replace(b"\n", ending) * 2)
    assert texts_of(tmp_path / "box") == ["a\nb", "a\nb"]


def test_a_file_that_is_no_text_loses_no_other(tmp_path):
    for name, raw in {
        "a.txt": BODIES[0].encode(),
        "b.png": b"\x89PNG\0",
        "c.txt": BODIES[2].encode(),
    }.items():
        (tmp_path / name).write_bytes(raw)
    rows, said = run("duplicates", tmp_path)
    assert [(row[0], row[2]) for row in rows[1:]] == [("a.txt", "0"), ("b.png", ""), ("c.txt", "0")]
    assert "b.png: it is neither mail nor text" in said


def test_an_archive_that_was_cut_short_gives_its_start_and_says_so(tmp_path):
    with tarfile.open(tmp_path / "cut", "w:gz") as archive:
        for n in range(20):
            (tmp_path / "one").write_bytes(base64.b64encode(np.random.default_rng(n).bytes(9000)))
            archive.add(tmp_path / "one", str(n))
    (tmp_path / "cut").write_bytes((tmp_path / "cut").read_bytes()[:100_000])
    items = list(read_items(tmp_path / "cut"))
    assert [len(item.text) for item in items[:5]] == [12_000] * 5
    assert "the rest cannot be read" in items[-1].fault


def test_an_archive_that_unpacks_beyond_reason_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a", b"ab" * 3_000_000)
    with pytest.raises(InputError, match="over 1,000 times its size"):
        list(read_items(tmp_path / "bomb"))


@pytest.mark.parametrize(
    ("content", "given", "expected"),
    [
        ('id,body\n1,"a, ""b""\nc"\n2,NA\n3,null\n', {}, ['a, "b"\nc', "NA", "null"]),
        (
            "Report;;\n\nNr;Wer;Anliegen\n1;Ann;Drucker, kaputt\n2;Bob;kein Netz mehr\n",
            {},
            ["Drucker, kaputt", "kein Netz mehr"],
        ),
        ("code,n\n007,1\n1.50,2\n", {"text": "CODE"}, ["007", "1.50"]),
        ('"开头\t8\n第二, 行\t5\n"三"行\t8\n', {"text": "1"}, ['"开头', "第二, 行", '"三"行']),
        (
            "ham\tOk then\nspam\tWin a prize today\nham\tSee you at the gate\n",
            {},
            ["Ok then", "Win a prize today", "See you at the gate"],
        ),
        ('"a; b";1\nwords\0here;2\n', {}, ["a; b", "words\0here"]),
        ('text\tn\n"two\nlines"\t1\n', {}, ["two\nlines"]),
        ('Hi, Ann\n\n"open; quote\n 42 \n', {}, ["Hi, Ann", '"open; quote', " 42 "]),
        ("10:00:01,5 disk full\n10:00:02,7 disk ok\n", {}, ["10:00:01,5 disk full", "10:00:02,7 disk ok"]),
        ('text\n"a, b"\nc\n', {}, ["a, b", "c"]),
        ("text\na, b\nc\nd\n", {}, ["a, b", "c", "d"]),
        ("{a}\tb\nc\td\n", {"separator": "none"}, ["{a}\tb", "c\td"]),
        ('{"m": {"t": "null"}}\n{"m": {"t": 12}}\n', {"text": "m.t"}, ["null", "12"]),
    ],
)
def test_texts_are_taken_as_they_are_written(content, given, expected, tmp_path):
    (tmp_path / "in").write_text(content)
    assert texts_of(tmp_path / "in", **given) == expected


def test_two_likely_columns_are_not_guessed_between(tmp_path):
    (tmp_path / "in").write_text("id,question,answer\n1,why is it so,because it is\n")
    with pytest.raises(InputError, match=r"--text; the fields are: id, question, answer"):
        texts_of(tmp_path / "in")


def test_text_steers_no_spreadsheet_and_no_terminal():
    line = f"=cmd \x1b[2J [bold]{LUNCH}"
    rows, said = run("duplicates", "-", input=f"{line}\n{line}\n")
    assert rows == [["text", "campaign"], *[[f"'{line}", "0"]] * 2]
    assert "\x1b" not in said
    assert "[bold]" in said


def test_a_column_of_digits_stays_text_in_typed_outputs(tmp_path):
    (tmp_path / "in").write_text("code,campaign\n12,1\n1.50,2\n")
    for name in ("out.parquet", "out.jsonl"):
        run("duplicates", "in", "--text", "code", "--output", name)
    expected = [
        {"code": "12", "input_campaign": 1, "campaign": -1},
        {"code": "1.50", "input_campaign": 2, "campaign": -1},
    ]
    assert parquet.read_table("out.parquet").to_pylist() == expected
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == expected


def test_cluster_gives_each_row_its_topic_and_shows_the_terms(tmp_path):
    random = np.random.default_rng(0)
    themes = [
        line.split() for line in ("rover mars crater orbit lander dust", "bank rate loan debt bond yield")
    ]
    lines = [f"{n},{' '.join(random.permutation(themes[n % 2])[:5])}" for n in range(40)]
    (tmp_path / "in").write_text("\n".join(["id,title", *lines, "40,", "41,too,long"]))
    (header, *rows), said = run("cluster", "in", "--text", "title")
    assert header == ["id", "title", "cluster", "score"]
    assert [row[0] for row in rows] == list(map(str, range(42)))
    assert rows[0][2] != rows[1][2]
    assert [row[2] for row in rows] == [rows[0][2], rows[1][2]] * 20 + ["-1", ""]
    assert all(words in said for words in ("2 topics in 41 rows", "crater", "line 43: it has more than 2"))


def test_produce_sends_the_text_as_a_string_under_the_name_given(tmp_path):
    (tmp_path / "in").write_text("n,Body\n1,42\n2,\n3,null\n")
    settings, faults = ProduceSettings.load(text="body"), Faults()
    with open_texts(tmp_path / "in", settings) as texts:
        (batch,) = MessageMaker(texts.reader, settings).messages(texts.reader, faults)
    assert batch["json"].to_pylist() == ['{"n":1,"body":"42"}', '{"n":3,"body":"null"}']
    assert faults.examples == [(1, "body is empty")]
