"""`d3cas cluster`: one pass over the file to learn each group's clusters, and one to label the rows."""

import sys
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from d3cas.arrays import Ints

from .grouping import Grouped, Groups
from .models import Found, Kind, Learner
from .outputs import Labelled, Output
from .passes import ahead, counting, with_progress
from .report import Faults, counted, say
from .settings import ClusterSettings
from .writing import open_output

Watcher = Callable[[Found, np.ndarray, Ints], None]  # is shown some of a group's rows, and their labels


def label_file(
    kind: Kind, settings: ClusterSettings, watcher_for: Callable[[list[Found]], Watcher] | None = None
) -> list[Found]:
    """Write the labelled rows, and report the others."""
    reader, groups, faults = kind.reader, Groups(settings.max_groups), Faults()
    output = Output(reader, settings.output)
    with open_output(settings.output) as file:
        found, rows = _learn(kind, groups, faults, fades=settings.parameters().half_life is not None)
        rows_show_progress = settings.output is None and sys.stdout.isatty()
        batches = reader if rows_show_progress else with_progress(reader, "Labelling", rows)
        watcher = watcher_for(found) if watcher_for else None
        output.write(ahead(_labelled(kind, found, groups.split(ahead(batches)), watcher)), file)
    faults.report("could not be used, so the cluster is empty", reader.table)
    if left_out := rows - sum(group.sizes.total() for group in found) - faults.count:
        say(f"--where left out {counted(left_out, 'row')}.")
    return found


def _learn(kind: Kind, groups: Groups, faults: Faults, *, fades: bool) -> tuple[list[Found], int]:
    """The clusters, and the number of rows in the file."""
    reader, learners, rows = kind.reader, list[Learner](), 0
    if fades and reader.time is None:
        say("With no --time, each row counts as one second of the half-life.")
    for batch in groups.split(with_progress(ahead(reader), "Clustering", reader.table.expected_rows)):
        points, rows = batch.points, batch.points.end
        faults.add(points.faults_in_table)
        others = (points.times if fades else None, points.weights)
        columns = [kind.content(points), *(points.of_usable(one) for one in others if one is not None)]
        for number, own in batch.parts:
            if number == len(learners):
                learners.append(Learner(kind, fades=fades))
            learners[number].add([column[own] for column in columns])
    if not learners:
        raise faults.no_rows(reader.table)
    found, first_id = [], 0
    for name, learner in zip(groups.names, counting(learners, "Clustering groups"), strict=True):
        found.append(Found(name, snapshot := learner.finish(), first_id))
        first_id += snapshot.next_id
    return found, rows


def _labelled(
    kind: Kind, found: list[Found], batches: Iterable[Grouped], watcher: Watcher | None
) -> Iterator[Labelled]:
    for batch in filter(lambda one: len(one.points.rows), batches):
        content = kind.content(batch.points)
        labels, scores = np.empty(len(content), np.int64), np.empty(len(content))
        for number, own in batch.parts:
            labels[own], scores[own] = found[number].label(kind, content[own])
            if watcher:
                watcher(found[number], content[own], labels[own])
        yield Labelled.of_usable(batch.points, labels, scores)
