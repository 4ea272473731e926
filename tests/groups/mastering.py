"""A master on a folder, fed with no worker, and what must hold of any store that has groups."""

import math

import numpy as np

from d3cas.micro_clusters import MicroClusters
from d3cas.summariser import Summariser
from d3cas.text.summariser import TextSummariser
from d3cas_services.common.file_store import FileStore
from d3cas_services.common.settings import EngineSettings
from d3cas_services.common.state.store import SEGMENT, part_and_group
from d3cas_services.common.wire.bundle import Bundle
from d3cas_services.offline_master import Master, term
from d3cas_services.offline_master.ledger import Ledger, bundle_key
from d3cas_services.offline_master.per_group import plan
from d3cas_services.offline_master.per_group.group import GroupState
from d3cas_services.offline_master.turns import groups, inbox, residents

START = 1_800_000_000.0
ODD_NAMES = ["a@b", "a", "b", "0/x", "\0", "@", "head", "writes", "inbox:1", "<b>é語"]
FIXED = {"fields": "x,y", "eps": 0.5, "min_weight": 10, "half_life": "never"}


def blob(count, x=0.0, seed=0, spread=0.2):
    return np.random.default_rng(seed).normal((x, 0), spread, (count, 2))


def cramp(monkeypatch):
    """Limits so small that groups are evicted, share their micro-clusters, and overflow the inbox."""
    monkeypatch.setattr(residents, "MAX_BYTES", 200_000)
    monkeypatch.setattr(inbox, "MAX_BYTES", 40_000)
    monkeypatch.setattr(plan, "SHARED_ROWS", 1)


def hurry(monkeypatch):
    """Behind Kafka, a round has time for one turn, and the other groups' rows stay in the inbox."""
    monkeypatch.setattr(term, "_TURN_SECONDS", 0)
    monkeypatch.setattr(groups, "_AT_ONCE", 2)


class Rig:
    def __init__(self, folder, **given):
        self.folder, self.store, self.given = folder, FileStore(folder), {"group_by": "g"} | given
        self.now = START
        self.start()

    def start(self, **changed):
        """As after a crash: all that was not committed is lost."""
        assert self.store.has_writer() or self.store.acquire()
        self.settings = EngineSettings.load(**self.given | changed)
        self.master = Master(self.settings, self.store)

    def bundle(self, groups, times=None):
        """Of points or texts, by group."""
        bundles, parameters = [], self.settings.parameters()
        for name, rows in groups.items():
            summariser = TextSummariser(parameters) if self.settings.text else Summariser(parameters, 2)
            summariser.add(rows, np.full(len(rows), self.now if times is None else times))
            bundles.append(Bundle.of(summariser.flush(), group=name))
        return Bundle.join(bundles)

    def send(self, groups, times=None):
        self.master.merge(self.bundle(groups, times))

    def round(self, later=0, seconds=math.inf):
        """Gives the new snapshots, by group."""
        self.now += later
        self.master.advance(self.now)
        turns = self.master.cluster(seconds)
        self.master.commit()
        return dict(turns)

    @property
    def counts(self):
        return {entry.name: entry.points_seen for entry in self.store.groups()}


def saved_bag(store, group):
    return store.of(group).decode("state", GroupState).model.memory.bag


def saved_rows(store, group):
    """The bag and what it has evicted."""
    bag = saved_bag(store, group)
    return MicroClusters.join([bag.micro_clusters, bag.evicted])


def strays(store):
    """The keys that belong to no group, no shelf and no bundle of the inbox."""
    ledger, names = store.decode("ledger", Ledger), {entry.name for entry in store.groups()}
    shelved = {(SEGMENT + segment, name) for name in names for segment in store.of(name).segment_names()}
    own = {"status", "groups", "events", "ledger", *map(bundle_key, ledger.bundles)}

    def belongs(part, group):
        return (part, group) in shelved if part.startswith((SEGMENT, "inbox:")) else group in names

    return sorted(key for key in store.read_all().keys() - own if not belongs(*part_and_group(key)))
