"""`d3cas cluster`: one pass over the file to learn the clusters, and one to label the rows."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from d3cas.engine import Engine
from d3cas.parameters import Parameters
from d3cas.snapshot import Snapshot

from ...common.tables import PointReader, Points
from .outputs import Labelled, Output, open_output
from .passes import ahead, with_progress
from .reading import open_points
from .report import Faults, counted, say
from .settings import ClusterSettings
from .summary import print_clusters

if TYPE_CHECKING:
    from .plot import Plot


def cluster_file(path: Path, settings: ClusterSettings) -> None:
    parameters, faults = settings.parameters(), Faults()
    sizes: Counter[int] = Counter()
    if settings.plot:
        from .plot import Plot
    with ExitStack() as stack:
        reader = stack.enter_context(open_points(path, settings, needs_features=True))
        output = Output(reader, settings.output.suffix.lower() if settings.output else ".csv")
        picture = stack.enter_context(open_output(settings.plot)) if settings.plot else None
        with open_output(settings.output) as file:
            snapshot, rows = _learn(parameters, reader, faults)
            plot = Plot(reader.feature_names, parameters.metric, snapshot.points_seen) if picture else None
            rows_show_progress = settings.output is None and sys.stdout.isatty()
            batches = reader if rows_show_progress else with_progress(reader, "Labelling", rows)
            output.write(ahead(_labelled(snapshot, ahead(batches), sizes, plot)), file)
        if plot and picture and settings.plot:
            title = f"{counted(len(snapshot.clusters), 'cluster')} in {counted(sizes.total(), 'row')}"
            plot.save(picture, settings.plot.suffix.lower(), f"{title}; noise is grey")
        faults.report("could not be used, so the cluster is empty", reader.table)
    if left_out := rows - sizes.total() - faults.count:
        say(f"--where left out {counted(left_out, 'row')}.")
    print_clusters(snapshot, sizes, reader.feature_names)


def _learn(parameters: Parameters, reader: PointReader, faults: Faults) -> tuple[Snapshot, int]:
    """The clusters, and the number of rows in the file."""
    engine, fades = Engine(parameters, reader.dimensions), parameters.half_life is not None
    if fades and reader.time is None:
        say("With no --time, each row counts as one second of the half-life.")
    rows = used = 0
    for points in with_progress(ahead(reader), "Clustering", reader.table.expected_rows):
        faults.add(points.faults_in_table)
        rows, used = points.end, used + len(points.rows) - len(points.faults)
        times = points.indices.astype(np.float64) if points.times is None else points.times
        weights = None if points.weights is None else points.of_usable(points.weights)
        engine.add(points.of_usable(points.values), points.of_usable(times) if fades else None, weights)
    if not used:
        raise faults.no_rows(reader.table)
    return engine.snapshot(), rows


def _labelled(
    snapshot: Snapshot, batches: Iterable[Points], sizes: Counter[int], plot: "Plot | None"
) -> Iterator[Labelled]:
    """Label the rows, counting those of each cluster in `sizes`."""
    for points in filter(lambda one: len(one.rows), batches):
        values = points.of_usable(points.values)
        found, scores = snapshot.assign(values)
        counts = np.bincount(found + 1)
        sizes.update({int(at) - 1: int(counts[at]) for at in np.flatnonzero(counts)})
        if plot:
            plot.add(values, found)
        yield Labelled.of_usable(points, found, scores)
