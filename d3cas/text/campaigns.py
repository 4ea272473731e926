"""The live groups of near copies in a stream, in bounded memory."""

import math

import numpy as np

from ..arrays import Floats, Ints
from ..fading import FORGOTTEN_AFTER, fade_factor
from ..results import Campaign
from .documents import Documents
from .linking import Links
from .state import CampaignState, Tallies
from .tree import BLOCK, EXAMPLES

HORIZON = 20_000  # the newest documents that a copy can always be matched with
COPIES_KEPT = 32  # of one campaign, so that a flood does not push the others past the horizon
LISTED = 100
_CAPACITY = HORIZON * 3 // 2
_GROWTH = 4


class Campaigns:
    """Each document has a row of tallies, but only that of a group's first row is up to date."""

    def __init__(self, state: CampaignState | None = None) -> None:
        self._load(state or CampaignState.empty())

    def __len__(self) -> int:
        """The documents that a copy can still be matched with."""
        return len(self._groups)

    def _load(self, state: CampaignState, coming: int = 0) -> None:
        # The index grows with the stream, since at full size it takes some 20 MB.
        needed = len(state.groups) + coming
        self._links = Links(max(needed, min(_GROWTH * needed, _CAPACITY)))
        self._links.add(state.signatures, state.groups)
        self._groups, self._tallies, self._examples = state.groups, state.tallies.copy(), dict(state.examples)

    def state(self) -> CampaignState:
        tables = (self._links.signatures.copy(), self._groups, self._tallies.copy())
        return CampaignState(*tables, dict(self._examples))

    def add(self, documents: Documents, weight: Floats, half_life: float) -> Floats:
        """Take up to a block of documents, and give the weight that each should have in its topic."""
        if len(self._links) + len(documents) > self._links.capacity:
            self._load(self.state(), len(documents))
        start, tallies = len(self._links), self._tallies + Tallies.of(documents, weight)
        self._links.add(documents.signatures)
        before = np.concatenate([self._groups, np.arange(start, len(self._links))])
        self._groups, self._tallies = self._links.groups(), tallies
        joined = np.flatnonzero((before == np.arange(len(before))) & (self._groups != before))
        self._pool(joined)
        groups = self._groups[start:]
        copies = np.flatnonzero(groups != before[start:])
        self._note_examples(documents, copies, tallies.id[groups[copies]])
        counted = weight.copy()
        counted[copies] *= self._top_up(groups[copies], documents.times[copies], half_life)
        if len(self._links) + BLOCK > _CAPACITY:
            self._keep(self._within_horizon())
        return counted

    def fade(self, factor: float, now: float, half_life: float) -> None:
        self._tallies.weight *= factor
        silence = (now - self._tallies.last_seen[self._groups]) / half_life
        if silence.max(initial=0) > FORGOTTEN_AFTER + 1:  # not at once, since the index has to be built again
            self._keep(np.flatnonzero(silence <= FORGOTTEN_AFTER))

    def heaviest(self, now: float, half_life: float) -> list[Campaign]:
        tallies = self._tallies
        rows = np.flatnonzero((self._groups == np.arange(len(tallies))) & (tallies.size > 1))
        if half_life < math.inf:
            rows = rows[now - tallies.last_seen[rows] <= FORGOTTEN_AFTER * half_life]
        top = tallies[rows[np.argsort(-tallies.weight[rows], kind="stable")[:LISTED]]]
        columns = (top.id, top.size, top.weight, top.first_seen, top.last_seen)
        return [
            Campaign(id_, size, weight, first, last, self._examples.get(id_, []))
            for id_, size, weight, first, last in zip(*(one.tolist() for one in columns), strict=True)
        ]

    def _pool(self, joined: Ints) -> None:
        """Add the tallies of the groups that have just joined others to theirs."""
        tallies, into = self._tallies, self._groups[joined]
        parts = np.concatenate([np.unique(into), joined])
        parts = parts[np.argsort(-tallies.size[parts], kind="stable")]
        groups, largest = np.unique(self._groups[parts], return_index=True)
        tallies.id[groups] = tallies.id[parts[largest]]
        for combine, column in (
            (np.add, tallies.size),
            (np.add, tallies.weight),
            (np.minimum, tallies.first_seen),
            (np.maximum, tallies.last_seen),
        ):
            combine.at(column, into, column[joined])

    def _top_up(self, groups: Ints, times: Floats, half_life: float) -> Floats:
        """Once a half-life, a copy makes up what has faded of its group's one count. The rest get 0."""
        shares, ages = np.zeros(len(groups)), times - self._tallies.counted[groups]
        due = np.flatnonzero(ages >= half_life)
        due = due[np.unique(groups[due], return_index=True)[1]]
        shares[due], self._tallies.counted[groups[due]] = 1 - fade_factor(ages[due], half_life), times[due]
        return shares

    def _note_examples(self, documents: Documents, copies: Ints, ids: Ints) -> None:
        """The first copies. Until it has one, a document's text is not worth the memory."""
        for row, id_ in zip(copies.tolist(), ids.tolist(), strict=True):
            if len(known := self._examples.get(id_, [])) < EXAMPLES:
                self._examples[id_] = [*known, documents.example(row)]

    def _within_horizon(self) -> Ints:
        order = np.argsort(self._groups, kind="stable")
        groups = self._groups[order]
        newer_copies = np.searchsorted(groups, groups, side="right") - 1 - np.arange(len(order))
        return np.sort(order[newer_copies < COPIES_KEPT])[-HORIZON:]

    def _keep(self, rows: Ints) -> None:
        _, first, group = np.unique(self._groups[rows], return_index=True, return_inverse=True)
        tallies = self._tallies[self._groups[rows]]
        live = set(tallies.id[tallies.size > 1].tolist())
        examples = {id_: kept for id_, kept in self._examples.items() if id_ in live}
        self._load(CampaignState(self._links.signatures[rows], first[group], tallies, examples))
