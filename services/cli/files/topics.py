"""`d3cas cluster --text`."""

from pathlib import Path

from d3cas.arrays import Floats, Ints
from d3cas.parameters import Parameters
from d3cas.snapshot import Snapshot
from d3cas.text.engine import TextEngine
from d3cas.text.tree import BLOCK

from ...common.decoding.batch import Objects, objects
from ...common.tables import Points
from .labelling import label_file
from .reading import Texts, open_texts
from .settings import ClusterSettings
from .summary import print_topics


class _Texts:
    block = BLOCK

    def __init__(self, texts: Texts, parameters: Parameters) -> None:
        self.reader, self._texts, self._parameters = texts.reader, texts, parameters

    def content(self, points: Points) -> Objects:
        return objects(self._texts.usable(points))

    def engine(self) -> TextEngine:
        return TextEngine(self._parameters)

    def add(self, engine: TextEngine, content: Objects, times: Floats | None, weights: Floats | None) -> None:
        engine.add(content.tolist(), times)

    def assign(self, snapshot: Snapshot, content: Objects) -> tuple[Ints, Floats]:
        return snapshot.assign_texts(content.tolist())


def cluster_texts(path: Path, settings: ClusterSettings) -> None:
    with open_texts(path, settings) as texts:
        found = label_file(_Texts(texts, settings.parameters()), settings)
    print_topics(found)
