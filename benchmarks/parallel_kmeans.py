"""How SphericalKMeans scales with threads, MPI ranks and the size of the corpus."""

import json
import sys
import time
import tracemalloc
import zlib
from typing import Any

import numpy as np
from scipy import sparse

from d3cas.spherical.job import Job
from d3cas.team import Team
from tests.kmeans.ranks import on_ranks

PARTS, DOCUMENTS_A_PART, WORDS, TERMS, TOPICS = 40, 10_000, 120, 20_000, 200
K, ITERATIONS, REPEATS = 50, 15, 2
LAYOUTS = [(4, 1, 1), (PARTS, 1, 1), (PARTS, 1, 2), (PARTS, 2, 1)]  # parts, ranks, threads


def run() -> list[dict[str, Any]]:
    results = []
    for parts, ranks, threads in LAYOUTS:
        done = on_ranks(ranks, "-m", __name__, parts, threads, timeout=900)
        done.check_returncode()
        results.append(json.loads(done.stdout))
    alone = results[1]
    return [
        {
            "documents": parts * DOCUMENTS_A_PART,
            "ranks × threads": f"{ranks} × {threads}",  # noqa: RUF001
            "seconds": result["seconds"],
            "ratio": alone["seconds"] / result["seconds"] if ranks * threads > 1 else None,
            "target": 1.7 if ranks * threads > 1 else None,
            "non-zeros": result["non-zeros"],
            "MB a rank": result["MB"],
            "communicating": f"{result['communicating']:.0%}" if ranks > 1 else None,
            "same labels": str(result["labels"] == alone["labels"]).lower() if ranks * threads > 1 else None,
        }
        for (parts, ranks, threads), result in zip(LAYOUTS, results, strict=True)
    ]


def part(seed: int) -> Any:
    """Half of each document's words follow one Zipf law, and half its topic's."""
    random = np.random.default_rng(seed)
    ranks = (TERMS ** random.random((DOCUMENTS_A_PART, WORDS))).astype(np.int32)
    ranks[:, WORDS // 2 :] += 97 * random.integers(TOPICS, size=(DOCUMENTS_A_PART, 1), dtype=np.int32)
    offsets = np.arange(0, ranks.size + 1, WORDS, dtype=np.int32)
    counts = sparse.csr_array(
        (np.ones(ranks.size), ranks.ravel() % TERMS, offsets), (DOCUMENTS_A_PART, TERMS)
    )
    counts.sum_duplicates()
    return counts.sqrt()


def one_rank(parts: int, threads: int) -> None:
    from d3cas.mpi import MpiTeam

    team = MpiTeam()
    rows = sparse.vstack(list(map(part, np.array_split(range(parts), team.size)[team.rank])), format="csr")
    job, weight = Job(K, "random", max_iter=ITERATIONS, tol=0, n_threads=threads), np.ones(rows.shape[0])
    Job(2).run(rows[:100], weight[:100], Team())  # loads the kernels
    tracemalloc.start()
    Job(K, "random", max_iter=2, n_threads=threads).run(rows, weight, team)
    peak, runs = tracemalloc.get_traced_memory()[1], []
    tracemalloc.stop()
    for _ in range(REPEATS):
        team.gather(None)
        started, team.seconds = time.perf_counter(), 0.0
        labels = job.run(rows, weight, team).labels
        runs.append((time.perf_counter() - started, team.seconds))
    seconds, talking = np.mean(team.gather(min(runs)), axis=0)
    result = {
        "seconds": seconds,
        "communicating": talking / seconds,
        "non-zeros": sum(team.gather(rows.nnz)),
        "MB": round((peak + rows.data.nbytes + rows.indices.nbytes) / 1e6),
        "labels": zlib.crc32(np.concatenate(team.gather(labels)).tobytes()),
    }
    if team.rank == 0:
        print(json.dumps(result))


if __name__ == "__main__":
    one_rank(*map(int, sys.argv[1:]))
