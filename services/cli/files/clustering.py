"""`d3cas cluster` for points."""

from pathlib import Path

from d3cas.arrays import Floats, Ints
from d3cas.engine import Engine
from d3cas.parameters import Parameters
from d3cas.snapshot import Snapshot

from ...common.tables import PointReader, Points
from ...common.tables.table import batch_rows
from .labelling import label_file
from .reading import open_points
from .settings import ClusterSettings
from .summary import print_clusters
from .writing import open_output


class _Points:
    def __init__(self, reader: PointReader, parameters: Parameters) -> None:
        self.reader, self.block, self._parameters = reader, batch_rows(reader.dimensions), parameters

    def content(self, points: Points) -> Floats:
        return points.of_usable(points.values)

    def engine(self) -> Engine:
        return Engine(self._parameters, self.reader.dimensions)

    def add(self, engine: Engine, content: Floats, times: Floats | None, weights: Floats | None) -> None:
        engine.add(content, times, weights)

    def assign(self, snapshot: Snapshot, content: Floats) -> tuple[Ints, Floats]:
        return snapshot.assign(content)


def cluster_file(path: Path, settings: ClusterSettings) -> None:
    parameters = settings.parameters()
    if settings.plot:
        from .plot import Plot
    with open_points(path, settings, needs_features=True) as reader:
        kind = _Points(reader, parameters)
        if settings.plot:
            plot = Plot(reader.feature_names, parameters.metric)
            with open_output(settings.plot) as picture:
                found = label_file(kind, settings, plot.watch)
                plot.save(picture, settings.plot.suffix.lower())
        else:
            found = label_file(kind, settings)
    print_clusters(found, reader.feature_names)
