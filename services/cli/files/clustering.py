"""`d3cas cluster`: one pass over the file to learn the clusters, and one to label the rows."""

import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyarrow as pa
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from d3cas import D3CAS
from d3cas.errors import InputError
from d3cas.results import Cluster
from d3cas.snapshot import Snapshot

from ...common.tables import PointReader, Points
from .csv_output import csv_lines
from .reading import open_points
from .report import Faults, counted, printable, say
from .settings import ClusterSettings

_ADDED_NAMES = ("cluster", "score")
_NOISE = -1
_CLUSTERS_SHOWN = 30
_FEATURES_SHOWN = 4
_TRAITS_SHOWN = 2


def cluster_file(path: Path, settings: ClusterSettings) -> None:
    parameters = settings.parameters()
    model = D3CAS(**asdict(parameters))
    with open_points(path, settings, needs_features=True) as reader:
        fades = parameters.half_life is not None
        if fades and reader.time is None:
            say("With no --time, each row counts as one second of the half-life.")
        faults = _learn(model, reader, fades)
        sizes = _print_rows(model.snapshot_, reader)
    faults.report("could not be used, so the cluster is empty")
    _print_clusters(model.snapshot_, sizes, [reader.table.names[column] for column in reader.features])


def _learn(model: D3CAS, reader: PointReader, fades: bool) -> Faults:
    faults, rows = Faults(), 0
    for points in reader:
        faults.add(points.faults, points.start)
        rows += len(points.rows)
        if points.usable.any():
            times = np.arange(points.start, rows, dtype=np.float64) if points.times is None else points.times
            model.partial_fit(
                points.values[points.usable], timestamps=times[points.usable] if fades else None
            )
    if faults.count == rows:
        faults.report("could not be used")
        raise InputError("the file has no usable row")
    return faults


def _print_rows(snapshot: Snapshot, reader: PointReader) -> Counter[int]:
    """Print the table with the two columns added, and return the number of rows in each cluster."""
    sizes: Counter[int] = Counter()
    output = sys.stdout.buffer
    output.write(csv_lines([pa.array([name]) for name in _output_names(reader.table.names)]))
    for points in reader:
        output.write(csv_lines(points.rows.columns + _label(snapshot, points, sizes)))
    output.flush()
    return sizes


def _output_names(names: list[str]) -> list[str]:
    renamed = list(names)
    for column, name in enumerate(names):
        if name in _ADDED_NAMES:
            while renamed[column] in names:
                renamed[column] = f"input_{renamed[column]}"
            say(f"The file's own {name} column is printed as {renamed[column]}.")
    return [*renamed, *_ADDED_NAMES]


def _label(snapshot: Snapshot, points: Points, sizes: Counter[int]) -> list[pa.StringArray]:
    usable = points.usable
    labels, scores = np.zeros(len(usable), np.int64), np.zeros(len(usable), np.float32)
    if usable.any():
        labels[usable], scores[usable] = snapshot.assign(points.values[usable])
        ids, counts = np.unique(labels[usable], return_counts=True)
        sizes.update(dict(zip(ids.tolist(), counts.tolist(), strict=True)))
    return [pa.array(values, mask=~usable).cast(pa.string()).fill_null("") for values in (labels, scores)]


def _print_clusters(snapshot: Snapshot, sizes: Counter[int], features: list[str]) -> None:
    rows = sizes.total()
    shown = [printable(name) for name in features[:_FEATURES_SHOWN]]
    columns = (
        Column(Text(name), justify="right", overflow="fold")
        for name in ("cluster", "rows", "share", *shown, "radius")
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    if any(cluster.traits for cluster in snapshot.clusters):
        table.add_column("set apart by", overflow="fold")
    clusters = sorted(snapshot.clusters, key=lambda cluster: -sizes[cluster.id])
    for cluster in clusters[:_CLUSTERS_SHOWN]:
        centre = (f"{value:.6g}" for value in cluster.center[: len(shown)])
        size, traits = sizes[cluster.id], [_traits(cluster, features)] if cluster.traits else []
        table.add_row(
            str(cluster.id), f"{size:,}", f"{size / rows:.1%}", *centre, f"{cluster.radius:.3g}", *traits
        )
    if rest := clusters[_CLUSTERS_SHOWN:]:
        size = sum(sizes[cluster.id] for cluster in rest)
        table.add_row(f"{len(rest):,} more", f"{size:,}", f"{size / rows:.1%}")
    table.add_row("noise", f"{sizes[_NOISE]:,}", f"{sizes[_NOISE] / rows:.1%}")
    for note in snapshot.notes:
        say(note)
    say(f"{counted(len(clusters), 'cluster')} in {counted(rows, 'row')}:")
    Console(stderr=True).print(table)


def _traits(cluster: Cluster, features: list[str]) -> Text:
    """The model was given bare arrays, so its fields are column numbers."""
    words = (
        f"{'high' if trait.deviations > 0 else 'low'} {printable(features[int(trait.field)])}"
        for trait in cluster.traits[:_TRAITS_SHOWN]
    )
    return Text(", ".join(words))
