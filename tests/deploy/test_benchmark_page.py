import pytest

from benchmarks import page, plot

TEXT = """# Page

### `first`

Method.

| old |
| --- |
| 1 |

A remark.

### `pictured`

![a plot](plot.png)

## Data

| path |
|---|
| here |
"""
ROWS = [
    {"dimensions": 2, "peer": "a", "points/s": 1_000, "ratio": 1_234.6, "target": 2.5},
    {"dimensions": 16, "peer": "b", "points/s": 10, "ratio": 0.5, "target": None},
]


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "page.md"
    path.write_text(TEXT)
    return path


def test_writing_replaces_the_table_and_nothing_else(path):
    page.write(path, "first", [{"new": 2}, {"new": 3}])
    assert path.read_text() == TEXT.replace("| old |", "| new |").replace("| 1 |", "| 2 |\n| 3 |")


def test_a_section_without_a_table_does_not_take_the_next_one(path):
    page.write(path, "pictured", ROWS)
    assert path.read_text() == TEXT


def test_the_plot_shows_the_rows_on_the_page_that_have_a_target(path):
    page.write(path, "first", ROWS)
    assert plot.results(page.read(path)) == [("first: 2 dimensions, a", 1_235, 2.5)]
