"""The online phase for text. Texts do not merge as points do, so each is handed on."""

from collections.abc import Sequence

from ..arrays import Floats
from ..fading import starting_half_life
from ..micro_clusters import MicroClusters
from ..parameters import Parameters
from ..summary import Guide, Summary
from .documents import DocumentId, Documents

MAP_DIMENSIONS = 2  # a text model's micro-clusters are its leaves, as places on a map
_CHARACTERS_AT_ONCE = 2_000_000  # bounds the memory that reading takes


class TextSummariser:
    def __init__(self, parameters: Parameters) -> None:
        self.guide = Guide(starting_half_life(parameters))
        self._read: list[Documents] = []

    def follow(self, guide: Guide) -> None:
        self.guide = guide

    @property
    def rows(self) -> int:
        return sum(map(len, self._read))

    def add(self, texts: Sequence[str], times: Floats, ids: Sequence[DocumentId] | None = None) -> None:
        """`times` has a value for each text."""
        start = characters = 0
        for end, text in enumerate(texts, start=1):
            characters += len(text)
            if characters >= _CHARACTERS_AT_ONCE or end == len(texts):
                self._read.append(Documents.of(texts[start:end], times[start:end], ids and ids[start:end]))
                start, characters = end, 0

    def flush(self) -> Summary:
        documents, self._read = Documents.join(self._read), []
        nothing = MicroClusters.zeros("euclidean", MAP_DIMENSIONS)
        return Summary(len(documents), nothing, nothing, documents)
