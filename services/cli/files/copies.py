"""`d3cas duplicates`: one pass over the texts to group them, and one to print the rows."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from d3cas.arrays import Ints
from d3cas.text.duplicates import find_duplicates

from ...common.tables import Points
from .outputs import Labelled, Output, open_output
from .passes import with_progress
from .reading import Texts, open_texts
from .report import Faults, counted, say
from .settings import DuplicatesSettings
from .summary import print_groups

_GROUPS_SHOWN = 10


def group_copies(path: Path, settings: DuplicatesSettings) -> None:
    faults = Faults()
    with open_texts(path, settings) as texts:
        reader = texts.reader
        output = Output(reader, settings.output.suffix.lower() if settings.output else ".csv", ("group",))
        with open_output(settings.output) as file:
            groups = find_duplicates(_every_text(texts, faults))
            if not len(groups):
                raise faults.no_rows(reader.table)
            sizes = np.bincount(groups[groups >= 0])
            examples = dict.fromkeys(np.argsort(-sizes, kind="stable")[:_GROUPS_SHOWN].tolist(), "")
            rows_show_progress = settings.output is None and sys.stdout.isatty()
            batches = reader if rows_show_progress else with_progress(reader, "Writing", len(groups))
            output.write(_labelled(texts, batches, groups, examples), file)
        faults.report("could not be used, so the group is empty", reader.table)
    if not len(sizes):
        say(f"No copies among {counted(len(groups), 'text')}.")
        return
    copies, among = counted(int(sizes.sum()), "text"), counted(int(np.count_nonzero(sizes)), "group")
    say(f"{copies} of {len(groups):,} are copies, in {among}:")
    print_groups(sizes, examples)


def _every_text(texts: Texts, faults: Faults) -> Iterator[str]:
    for points in with_progress(texts.reader, "Comparing", texts.reader.table.expected_rows):
        faults.add(points.faults_in_table)
        yield from texts.usable(points)


def _labelled(
    texts: Texts, batches: Iterable[Points], groups: Ints, examples: dict[int, str]
) -> Iterator[Labelled]:
    """Label the rows, and put the first text of each group that `examples` names in it."""
    end = 0
    for points in filter(lambda one: len(one.rows), batches):
        own = groups[end : (end := end + len(points.rows) - len(points.faults))]
        for group in [group for group, text in examples.items() if not text and group in own]:
            row = np.flatnonzero(points.usable)[np.argmax(own == group)]
            examples[group] = points.rows.columns[texts.column][row].as_py()
        yield Labelled.of_usable(points, own)
