import csv
import gzip
import io

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from typer.testing import CliRunner

from d3cas import InputError
from d3cas.spherical.weightings import weighted
from d3cas.team import Team
from d3cas_services.cli.main import app
from tests.kmeans.ranks import on_ranks
from tests.text.test_topics import titles

BAG = "4\n3\n5\n1 1 4\n1 2 1\n2 3 2\n4 1 7\n4 2 1\n"  # the third document is empty


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    result = CliRunner().invoke(app, ["kmeans", *map(str, arguments)], catch_exceptions=False)
    return list(csv.DictReader(io.StringIO(result.stdout))), result.stderr


def clusters(rows):
    return [row["cluster"] for row in rows]


def write_titles(folder, count=300):
    texts, labels = titles(4, count)
    (folder / "news.csv").write_text("id,title\n" + "".join(f"{n},{text}\n" for n, text in enumerate(texts)))
    return labels


def write_bag(folder):
    counts = sparse.random_array((301, 80), density=0.15, rng=0, format="coo")
    cells = zip(counts.row, counts.col, np.ceil(9 * counts.data), strict=True)
    lines = "".join(f"{row + 1} {column + 1} {count:.0f}\n" for row, column, count in cells)
    (folder / "docword.txt").write_text(f"301\n80\n{counts.nnz}\n{lines}")


@pytest.mark.parametrize(
    ("weighting", "expected"),
    [("tf", [[3, 1], [2, 0]]), ("idf", [[0, np.log(2)], [0, 0]]), ("tf-idf", [[0, np.log(2)], [0, 0]])],
)
def test_the_weightings_are_the_papers(weighting, expected):
    counts = sparse.csr_array([[3.0, 1], [2, 0]])
    np.testing.assert_allclose(weighted(counts, weighting, Team()).toarray(), expected)
    doubled = weighted(sparse.csr_array([[3.0, 2], [2, 0]]), weighting, Team())
    assert doubled[0, 1] == pytest.approx(expected[0][1] * (1 if weighting == "idf" else 2))


@pytest.mark.parametrize(
    "saved",
    [
        BAG.encode(),
        gzip.compress(BAG.encode()),
        BAG.replace("\n", " \r\n").encode("utf-8-sig"),
        BAG.replace(" ", "\t").replace("\n", "\n\n").encode(),
        b"4\n3\n5\n4 2 1\n2 3 2\n1 1 4\n4 1 7\n1 2 1",
    ],
)
def test_a_bag_of_words_gets_labels_in_order_and_its_words(tmp_path, saved):
    (tmp_path / "docword.x.txt").write_bytes(saved)
    (tmp_path / "vocab.x.txt").write_text("apple\npear\nzebra\n")
    rows, said = run("docword.x.txt", "-k", 2)

    assert [row["document"] for row in rows] == ["1", "2", "3", "4"]
    assert clusters(rows) in (["0", "1", "-1", "0"], ["1", "0", "-1", "1"])
    assert "apple, pear" in said and "zebra" in said


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (BAG[:-6], "declares 5 counts but has 4"),
        (BAG.replace("2 3 2", "2 9 2"), "'2 9 2'"),
        (BAG.replace("2 3 2", "2 3"), "'2 3'"),
        (BAG.replace("2 3 2", "2 3 -2"), "'2 3 -2'"),
        ("999999999999" + BAG[1:], "more than"),
    ],
)
def test_a_broken_bag_of_words_is_named(tmp_path, text, says):
    (tmp_path / "bag.txt").write_text(text)
    with pytest.raises(InputError, match=says):
        run("bag.txt", "-k", 2)


def test_a_table_of_texts_keeps_its_rows_and_shows_terms(tmp_path):
    labels = write_titles(tmp_path)
    rows, said = run("news.csv", "-k", 4, "--n-init", 5)

    assert [row["id"] for row in rows] == list(map(str, range(300)))
    assert adjusted_rand_score(labels, clusters(rows)) > 0.97
    assert all(f"t{letter}x" in said for letter in "abcd")


def test_an_array_is_clustered_by_direction_and_a_bad_row_loses_nothing_else():
    np.save("rows.npy", [[1, 0.1], [90, 0.5], [np.nan, 1], [0.2, 3.5], [0.1, 70]])
    rows, said = run("rows.npy", "-k", 2)

    assert clusters(rows) in (["0", "0", "", "1", "1"], ["1", "1", "", "0", "0"])
    assert "1 row could not be used" in said


@pytest.mark.parametrize(("ranks", "file"), [(2, "news.csv"), (4, "docword.txt")])
def test_ranks_give_the_labels_of_one_process(tmp_path, ranks, file):
    write_titles(tmp_path)
    write_bag(tmp_path)
    alone, said = run(file, "-k", 7)
    result = on_ranks(ranks, "-m", "d3cas_services.cli", "kmeans", file, "-k", 7)

    assert result.returncode == 0, result.stderr
    assert clusters(csv.DictReader(io.StringIO(result.stdout))) == clusters(alone)
    assert result.stderr.endswith(said[said.index("7 clusters") :])


def test_a_rank_that_fails_ends_the_job_with_its_error(tmp_path):
    (tmp_path / "job.py").write_text(
        "from d3cas.mpi import MpiTeam\n"
        "from d3cas.spherical.job import Job\n"
        "import numpy as np\n"
        "team = MpiTeam()\n"
        "with team.failing_together():\n"
        "    Job(2).run(np.eye(3) * (np.nan if team.rank else 1), np.ones(3), team)\n"
    )
    result = on_ranks(2, "job.py", timeout=100)

    assert result.returncode != 0
    assert "error in rank 1: row 0 has a value that is missing" in result.stderr
