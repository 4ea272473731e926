"""What all groups have in common: their settings, and the micro-clusters that they share out."""

from dataclasses import replace

from d3cas.model import Model, ModelState
from d3cas.snapshot import Snapshot

from ...common import wire
from ...common.settings import EngineSettings

SHARED_ROWS, SHARED_VALUES = 1_000_000, 32_000_000
LEAST_BUDGET = 128  # in a plane; twice as many elsewhere
_LEAF_VALUES = 256  # about what a leaf of a text model takes


class Plan:
    def __init__(self, settings: EngineSettings) -> None:
        self.settings, self.meaning = settings, (meaning := wire.Meaning.of(settings))
        self.parameters = settings.parameters()
        self.empty = meaning.model_class(self.parameters, meaning.dimensions, meaning.axes)
        self.blank = self.empty.snapshot
        self.budget = self.blank.parameters.max_micro_clusters  # of a group that need not share
        self.max_groups = settings.max_groups if meaning.group_by else 1
        row_values = _LEAF_VALUES if meaning.text else 3 + 2 * self.blank.micro_clusters.width
        self._shared = max(self.budget, min(SHARED_ROWS, SHARED_VALUES // row_values))
        self._least = LEAST_BUDGET * (1 if meaning.text or meaning.dimensions <= 2 else 2)

    def budget_for(self, share: float, present: int) -> int:
        """Of a group with this share of the whole. It stays at the `present` one until that is far off."""
        if self.parameters.max_micro_clusters or (fair := share * self._shared) >= self.budget:
            return self.budget
        fair = max(round(fair), self._least)
        return present if 0.7 * present < fair < 2 * present and present <= self.budget else fair

    def smaller_bag(self, budget: int) -> int | None:
        """None if the bag keeps the usual size. With a fixed length, a smaller one would evict clusters."""
        is_fixed = not self.meaning.text and (self.parameters.eps or self.parameters.radius)
        return None if is_fixed or budget == self.budget else budget

    def model(self, budget: int, state: ModelState | None, shown: Snapshot | None) -> Model:
        """Its ids go on from the snapshot that readers saw last, which may be newer than the state."""
        parameters = self.parameters
        if rows := self.smaller_bag(budget):
            parameters = replace(parameters, max_micro_clusters=rows)
        state = replace(state or self.empty.state(), snapshot=shown or self.blank)
        return self.meaning.model_class.restore(parameters, state, self.meaning.axes)
