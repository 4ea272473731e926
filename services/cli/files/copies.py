"""`d3cas duplicates`: one pass over the texts to compare them, and one to print the rows."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from d3cas.arrays import Ints
from d3cas.text.duplicates import find_duplicates

from ...common.tables import Points
from .outputs import Labelled, Output
from .passes import with_progress
from .reading import Texts, open_texts
from .report import Faults, counted, say
from .settings import DuplicatesSettings
from .summary import print_campaigns
from .writing import open_output

_CAMPAIGNS_SHOWN = 10


def label_copies(path: Path, settings: DuplicatesSettings) -> None:
    faults = Faults()
    with open_texts(path, settings) as texts:
        reader = texts.reader
        output = Output(reader, settings.output, ("campaign",))
        with open_output(settings.output) as file:
            campaigns = find_duplicates(_every_text(texts, faults))
            if not len(campaigns):
                raise faults.no_rows(reader.table)
            sizes = np.bincount(campaigns[campaigns >= 0])
            examples = dict.fromkeys(np.argsort(-sizes, kind="stable")[:_CAMPAIGNS_SHOWN].tolist(), "")
            rows_show_progress = settings.output is None and sys.stdout.isatty()
            batches = reader if rows_show_progress else with_progress(reader, "Writing", len(campaigns))
            output.write(_labelled(texts, batches, campaigns, examples), file)
        faults.report("could not be used, so the campaign is empty", reader.table)
    if not len(sizes):
        say(f"No copies among {counted(len(campaigns), 'text')}.")
        return
    copies, among = counted(int(sizes.sum()), "text"), counted(int(np.count_nonzero(sizes)), "campaign")
    say(f"{copies} of {len(campaigns):,} are copies, in {among}:")
    print_campaigns(sizes, examples)


def _every_text(texts: Texts, faults: Faults) -> Iterator[str]:
    for points in with_progress(texts.reader, "Comparing", texts.reader.table.expected_rows):
        faults.add(points.faults_in_table)
        yield from texts.usable(points)


def _labelled(
    texts: Texts, batches: Iterable[Points], campaigns: Ints, examples: dict[int, str]
) -> Iterator[Labelled]:
    """Label the rows, and put the first text of each campaign that `examples` names in it."""
    end = 0
    for points in filter(lambda one: len(one.rows), batches):
        own = campaigns[end : (end := end + len(points.rows) - len(points.faults))]
        for campaign in [campaign for campaign, text in examples.items() if not text and campaign in own]:
            row = np.flatnonzero(points.usable)[np.argmax(own == campaign)]
            examples[campaign] = points.rows.columns[texts.column][row].as_py()
        yield Labelled.of_usable(points, own)
