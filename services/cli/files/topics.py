"""`d3cas cluster --text`: one pass over the file to learn the topics, and one to label the rows."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from d3cas.snapshot import Snapshot
from d3cas.text.engine import TextEngine

from ...common.tables import Points
from .outputs import Labelled, Output, open_output
from .passes import with_progress
from .reading import Texts, open_texts
from .report import Faults, counted, say
from .settings import ClusterSettings
from .summary import print_topics


def cluster_texts(path: Path, settings: ClusterSettings) -> None:
    faults = Faults()
    sizes: Counter[int] = Counter()
    with open_texts(path, settings) as texts:
        output = Output(texts.reader, settings.output.suffix.lower() if settings.output else ".csv")
        with open_output(settings.output) as file:
            snapshot, rows = _learn(settings, texts, faults)
            rows_show_progress = settings.output is None and sys.stdout.isatty()
            batches = texts.reader if rows_show_progress else with_progress(texts.reader, "Labelling", rows)
            output.write(_labelled(snapshot, texts, batches, sizes), file)
        faults.report("could not be used, so the cluster is empty", texts.reader.table)
    if left_out := rows - sizes.total() - faults.count:
        say(f"--where left out {counted(left_out, 'row')}.")
    print_topics(snapshot, sizes)


def _learn(settings: ClusterSettings, texts: Texts, faults: Faults) -> tuple[Snapshot, int]:
    """The topics, and the number of rows in the file."""
    engine, reader = TextEngine(settings.parameters()), texts.reader
    fades = engine.parameters.half_life is not None
    if fades and reader.time is None:
        say("With no --time, each row counts as one second of the half-life.")
    rows = used = 0
    for points in with_progress(reader, "Clustering", reader.table.expected_rows):
        faults.add(points.faults_in_table)
        rows, used = points.end, used + len(points.rows) - len(points.faults)
        times = points.indices.astype(np.float64) if points.times is None else points.times
        engine.add(texts.usable(points), points.of_usable(times) if fades else None)
    if not used:
        raise faults.no_rows(reader.table)
    return engine.snapshot(), rows


def _labelled(
    snapshot: Snapshot, texts: Texts, batches: Iterable[Points], sizes: Counter[int]
) -> Iterator[Labelled]:
    for points in filter(lambda one: len(one.rows), batches):
        labels, scores = snapshot.assign_texts(texts.usable(points))
        sizes.update(labels.tolist())
        yield Labelled.of_usable(points, labels, scores)
