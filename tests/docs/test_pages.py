"""The Markdown agrees with the tree and the code."""

import doctest
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from scripts.reference import FOLDER, PAGES
from scripts.reference.commands import COMMANDS, settings_of

ROOT = Path(__file__).parents[2]
MARKDOWN = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FLAG = re.compile(r"(?<![\w-])--[a-z](?:[a-z-]*[a-z])?(?![\w…-])")
FLAGS = {
    name: {"--help", *(flag for one in command.params for flag in (*one.opts, *one.secondary_opts))}
    for name, command in COMMANDS.items()
}
VARIABLES = {f"D3CAS_{name.upper()}" for one in COMMANDS.values() for name in settings_of(one).model_fields}


def tokens(text):
    for token in MarkdownIt().enable("table").parse(text):
        yield token
        yield from token.children or ()


def links(text):
    return [link for token in tokens(text) if (link := token.attrs.get("href") or token.attrs.get("src"))]


def anchors(text):
    """As GitHub makes them."""
    blocks = MarkdownIt().parse(text)
    titles = (blocks[place + 1].content for place, one in enumerate(blocks) if one.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    for link in links(page.read_text("utf-8")):
        if (url := urlsplit(link)).scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (url.fragment and url.fragment not in anchors(target.read_text("utf-8"))):
            yield link


def unknown_settings(text):
    """A flag in a `d3cas` command must be that command's. One that stands alone may be any command's."""
    code = [token.content for token in tokens(text) if token.type in ("fence", "code_inline")]
    lines = re.split(r"\n| \| | && ", "\n".join(code).replace("\\\n", " "))
    alone, of_other_programs = set(), set()
    for line in lines:
        if call := re.search(r"(?:^|[\s/])d3cas (?!d3cas)([a-z]+)\b(.*)", line.partition(" #")[0]):
            if call[1] in FLAGS:
                yield from (
                    f"{call[1]} {flag}" for flag in FLAG.findall(call[2]) if flag not in FLAGS[call[1]]
                )
        else:
            (alone if line.startswith("--") else of_other_programs).update(FLAG.findall(line))
    yield from alone.difference(of_other_programs, *FLAGS.values())
    yield from set(re.findall(r"\bD3CAS_[A-Z_]+", text)) - VARIABLES


def faults(find):
    return {str(page.relative_to(ROOT)): found for page in MARKDOWN if (found := list(find(page)))}


def test_every_relative_link_and_anchor_resolves():
    assert faults(broken_links) == {}


def test_every_flag_and_variable_exists():
    assert faults(lambda page: unknown_settings(page.read_text("utf-8"))) == {}


def test_those_checks_find_mistakes(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b` c\n\n[1](#a-b-c) [2](page.md#d)\n\n| x |\n|---|\n| ![3](gone.png) |\n")
    assert list(broken_links(page)) == ["page.md#d", "gone.png"]
    text = "`--eps`, `--epz`, `D3CAS_EPZ`\n```sh\nd3cas api --port 1 \\\n  --eps 2 | jq --raw-output\n```"
    assert list(unknown_settings(text)) == ["api --eps", "--epz", "D3CAS_EPZ"]


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "README.md"
    listed = {index.parent / urlsplit(link).path for link in links(index.read_text("utf-8"))}
    assert set(ROOT.glob("docs/**/*.md")) - listed == {index}


@pytest.mark.parametrize("name", PAGES)
def test_the_generated_reference_is_up_to_date(name):
    assert (FOLDER / name).read_text("utf-8") == PAGES[name](), "run: python -m scripts.reference"


def test_the_librarys_example_prints_what_it_shows():
    failed, attempted = doctest.testfile(str(ROOT / "docs" / "using" / "library.md"), module_relative=False)
    assert attempted and not failed
