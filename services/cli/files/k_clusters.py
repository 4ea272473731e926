"""`d3cas kmeans`: every rank clusters its share, and the first writes the labels."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from rich.console import Console
from rich.progress import Progress as Bar
from rich.progress import TextColumn

from d3cas.arrays import Floats, Ints
from d3cas.errors import InputError
from d3cas.spherical.job import Job
from d3cas.spherical.lloyd import Fit, Progress
from d3cas.team import Team

from ...common.tables import Points
from .collection import Collection, open_collection
from .csv_output import csv_lines
from .outputs import Labelled, Output
from .report import Faults, counted, say
from .settings import KMeansSettings
from .summary import print_k_clusters
from .writing import open_output

_TERMS = 8
_LAUNCHER_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")  # MPICH's and Intel's, and Open MPI's


def cluster_into_k(path: Path, settings: KMeansSettings) -> None:
    job = Job(
        settings.n_clusters,
        settings.init,
        settings.n_init,
        settings.max_iter,
        settings.tol,
        settings.seed,
        settings.threads,
    )
    faults = Faults()
    with _team(path, settings.mpi) as team, ExitStack() as stack:
        # Opened first, so that a mistake in its name does not wait for the clustering.
        file = stack.enter_context(open_output(settings.output)) if team.rank == 0 else None
        collection = stack.enter_context(open_collection(path, settings, team, faults))
        output = collection.reader and Output(collection.reader, settings.output)
        with _progress(settings.max_iter) as progress:
            fit = job.run(collection.matrix, collection.weight, team, progress)
        terms = _top_terms(fit, collection)
        labels, cosines = np.concatenate(team.gather(fit.labels)), np.concatenate(team.gather(fit.cosines))
        if file is None:
            return
        if output and collection.reader:
            output.write(_labelled(collection.reader, labels, cosines), file)
            faults.report("could not be used, so the cluster is empty", collection.reader.table)
        else:
            _write_documents(labels, cosines, file)
        found = f"{counted(settings.n_clusters, 'cluster')} of {counted(len(labels), 'row')}"
        mean = cosines[labels >= 0].mean()
        say(f"{found} in {counted(fit.iterations, 'iteration')}; mean cosine {mean:.4f}:")
        print_k_clusters(labels, terms)


@contextmanager
def _team(path: Path, wanted: bool) -> Iterator[Team]:
    if not wanted and all(os.environ.get(name, "1") == "1" for name in _LAUNCHER_SIZES):
        yield Team()
        return
    from d3cas.mpi import MpiTeam

    team = MpiTeam()
    with team.failing_together(), redirect_stderr(io.StringIO() if team.rank else sys.stderr):
        if team.size == 1 and not wanted:
            raise InputError(
                "mpi4py has loaded another MPI than this launcher's, so each rank would run alone"
            )
        if not (path.is_file() or path.is_dir()):
            raise InputError(f"every rank must be able to read {path}, so it must be a file or a folder")
        yield team


@contextmanager
def _progress(most: int) -> Iterator[Progress]:
    columns = (*Bar.get_default_columns()[:2], TextColumn("{task.fields[state]}"))
    with Bar(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("Clustering", total=most, state="choosing starts")
        yield lambda done, changed: bar.update(
            task, completed=done, state=f"iteration {done}: {changed:.1%} moved"
        )


def _top_terms(fit: Fit, collection: Collection) -> list[list[str]]:
    strongest = []
    for centre in fit.centres:
        top = np.argpartition(centre, -min(_TERMS, len(centre)))[-_TERMS:]
        strongest.append(top[np.lexsort((top, -centre[top]))][: np.count_nonzero(centre > 0)])
    names = iter(collection.names_of(np.concatenate(strongest)))
    return [[next(names) for _ in top] for top in strongest]


def _labelled(batches: Iterable[Points], labels: Ints, cosines: Floats) -> Iterator[Labelled]:
    end = 0
    for points in filter(lambda one: len(one.rows), batches):
        own = slice(end, end := end + len(points.rows) - len(points.faults))
        yield Labelled.of_usable(points, labels[own], cosines[own])


def _write_documents(labels: Ints, cosines: Floats, file: BinaryIO) -> None:
    file.write(b"document,cluster,score\n")
    columns = (np.arange(1, len(labels) + 1), labels, cosines.astype(np.float32))
    for batch in pa.table(columns, names=["document", "cluster", "score"]).to_batches(1_000_000):
        file.write(csv_lines([column.cast(pa.string()) for column in batch.columns], numeric=range(3)))
