"""`d3cas bursts`, on the same counts laid out in many ways."""

import csv
import io
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from typer.testing import CliRunner

from d3cas.errors import InputError
from d3cas_services.cli.main import app

TIMES = [datetime(2024, 3, 15, tzinfo=UTC) + timedelta(minutes=minute) for minute in range(150)]
STEADY = np.random.default_rng(0).poisson(20, len(TIMES)).tolist()
RISING = [*STEADY[:100], 150, 300, 120, *STEADY[103:]]
ROWS = list(zip(TIMES, STEADY, RISING, strict=True))
BURST = ("2024-03-15T01:40:00Z", "2024-03-15T01:41:00Z", "2024-03-15T01:43:00Z", "300")


def keyed(form):
    return [form.format(t=t, key=key, n=n) for t, a, b in ROWS for key, n in (("a", a), ("b", b))]


def log():
    events = ((t, key, at) for t, a, b in ROWS for key, n in (("a", a), ("b", b)) for at in range(n))
    return [f"{t + timedelta(seconds=at * 7 % 60)},{key},{at * 31 % 997}" for t, key, at in events]


@pytest.fixture
def run(tmp_path):
    def run(lines, *flags):
        (file := tmp_path / "counts.csv").write_text("\n".join(lines))
        result = CliRunner().invoke(app, ["bursts", str(file), *flags], catch_exceptions=False)
        rows = csv.DictReader(io.StringIO(result.stdout))
        return [(row["key"], row["start"], row["peak"], row["end"], row["peak_count"]) for row in rows]

    return run


LAYOUTS = {
    "series": ["timestamp,b", *(f"{t},{n}" for t, _, n in ROWS)],
    "newest first": ["when,b", *(f"{t},{n}" for t, _, n in reversed(ROWS))],
    "epochs": ["minute,b", *(f"{t.timestamp():.0f},{n}" for t, _, n in ROWS)],
    "date and time apart": ["date;time;b", *(f"{t:%d.%m.%Y;%H:%M};{n}" for t, _, n in ROWS)],
    "a gap": ["time,b", *(f"{t},{n}" for t, _, n in ROWS[:40] + ROWS[70:])],
    "rows given again": ["time,b", *(f"{t},{n}" for t, _, n in ROWS + ROWS[50:52] * 5)],
    "bad cells": ["time,b", f"{TIMES[0]},-4", "soon,900", *(f"{t},{n}" for t, _, n in ROWS[1:])],
    "wide": ["time,a,b", *(f"{t},{a if a % 7 else ''},{b}" for t, a, b in ROWS)],
    "long": ["time,query,value", *keyed("{t},{key},{n}")],
    "long, by key": ["query,time,count", *sorted(keyed("{key},{t},{n}"))],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_a_series_gives_the_same_burst(run, layout):
    assert run(LAYOUTS[layout]) == [("b", *BURST)]


def test_a_bare_column_gives_row_numbers_and_an_open_burst_has_no_end(run):
    assert run(map(str, RISING)) == [("column1", "101", "102", "104", "300")]
    assert run(map(str, RISING[:102])) == [("column1", "101", "102", "", "300")]


def test_a_log_is_counted_by_its_rows_and_not_by_its_numbers(run, tmp_path):
    lines = ["time,url,bytes", *log()]
    assert run(lines, "--count-by", "url", "--plot", str(tmp_path / "b.png")) == [("b", *BURST)]
    assert (tmp_path / "b.png").read_bytes().startswith(b"\x89PNG")
    [(key, start, *_, peak)] = run(lines, "--bucket", "5m")
    assert (key, start, int(peak)) == ("", BURST[0], sum(STEADY[100:105] + RISING[100:105]))


def test_a_log_with_a_row_every_second_is_no_series(run):
    random = np.random.default_rng(0)
    seconds = [*range(6000), *range(5400, 5460)]
    urls = [*random.integers(50, size=6000), *["hot"] * 60]
    rows = (f"{TIMES[0] + timedelta(seconds=at)},{url},512" for at, url in zip(seconds, urls, strict=True))
    assert [(row[0], row[-1]) for row in run(["time,url,bytes", *rows], "--count-by", "url")] == [
        ("hot", "60")
    ]


def test_a_new_key_is_caught_and_is_no_formula(run):
    lines = ["time,query,value", *keyed("{t},{key},{n}")[::2], f"{TIMES[90]},=1+1,80"]
    assert [row[:2] for row in run(lines, "--count-by", "query")] == [("'=1+1", "2024-03-15T01:30:00Z")]


@pytest.mark.parametrize(
    ("lines", "flags", "cause"),
    [
        (LAYOUTS["series"], ["--bucket", "10s"], "60 s apart"),
        ([*LAYOUTS["series"], "1970-01-01,5"], [], "stray times"),
        ([*LAYOUTS["series"][:-1], f"{TIMES[-1]},1.523"], [], "--decimal"),
        (["url,n", "a,1", "b,2"], ["--count-by", "url"], "--time"),
        (["url,2024-01-01,2024-01-02,2024-01-03", "a,1,2,3"], [], "turn the table"),
        (["time,url,x,y", *keyed("{t},{key},{n},{n}")], ["--count-by", "url"], "--fields"),
    ],
)
def test_what_cannot_be_counted_is_refused_with_its_cause(run, lines, flags, cause):
    with pytest.raises(InputError, match=cause):
        run(lines, *flags)
