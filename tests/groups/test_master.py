"""Many groups on one master, with no Kafka."""

import copy

import numpy as np
import pytest

from d3cas.counts.tally import KeyCounts
from d3cas.micro_clusters import MicroClusters
from d3cas.summary import Guide, Summary
from d3cas_services.common import kafka, wire
from d3cas_services.common.groups import fingerprints
from d3cas_services.common.state.rates import Watched
from d3cas_services.common.state.store import part_and_group
from d3cas_services.common.wire.bundle import Bundle
from d3cas_services.offline_master import core
from d3cas_services.offline_master.per_group import plan
from d3cas_services.offline_master.turns import schedule
from tests.groups.mastering import FIXED, ODD_NAMES, START, Rig, blob, cramp, saved_rows, strays
from tests.text.test_pipeline import stories

HOUR = 3600
NOTHING = MicroClusters.zeros("euclidean", 2)


@pytest.fixture
def make(tmp_path):
    made = []
    yield lambda **given: made.append(Rig(tmp_path / str(len(made)), **given)) or made[-1]
    for rig in made:
        rig.store.release()


def blobs(places, count, seed, spread=0.2):
    return np.vstack([blob(count, x, seed * 100 + number, spread) for number, x in enumerate(places)])


def test_each_group_is_as_if_it_ran_alone_with_its_own_radius_scale_and_half_life(make):
    kinds = {
        "fine": lambda seed: blobs([0, 0.1], 1500, seed, 0.003),
        "coarse": lambda seed: blobs([0, 500, 1000], 1000, seed, 20),
        "slow": lambda seed: blobs([0, 9], 15, seed),
    }
    together = make(fields="x,y")
    alone = {name: make(fields="x,y", group_by=None) for name in kinds}
    for step in range(8):
        times = START + 60 * step
        together.send({name: kind(step) for name, kind in kinds.items()}, times)
        snapshots = together.round(60)
        for name, rig in alone.items():
            rig.send({"": kinds[name](step)}, times)
            own, shared = rig.round(60)[""], snapshots[name]
            assert shared.parameters == own.parameters
            assert [(one.center, one.weight) for one in shared.clusters] == [
                (one.center, one.weight) for one in own.clusters
            ]

    fine, coarse, slow = map(snapshots.get, kinds)
    assert [len(one.clusters) for one in (fine, coarse, slow)] == [2, 3, 2]
    assert coarse.frame.scale[1] > 100 * fine.frame.scale[1]
    assert slow.parameters.half_life > 2 * fine.parameters.half_life


def test_only_the_groups_that_changed_are_clustered_and_written(make):
    rig = make(**FIXED)
    rig.send({name: blob(50) for name in "abc"})
    assert rig.round().keys() == set("abc")
    rig.send({"b": blob(50, seed=1)})
    assert [turn.group for turn in rig.master.cluster()] == ["b"]
    rig.master.write(changes := rig.master.changes())
    assert {part_and_group(key)[1] for key in changes} == {"", "b"}
    assert (rig.master.cluster(), rig.master.commit()) == ([], False)


def test_odd_names_keep_their_parts_apart_and_no_number_comes_twice(make):
    rig, snapshots = make(**FIXED), []
    for step in range(2):
        rig.send({name: blob(40 + place, 100 * place + 10 * step) for place, name in enumerate(ODD_NAMES)})
        snapshots += rig.round().values()
        rig.start()

    events = rig.store.events()
    assert sorted(one.version for one in snapshots) == list(range(1, 21))
    assert [one.sequence for one in events] == sorted(one.ids[0] for one in events) == list(range(20))
    for place, name in enumerate(ODD_NAMES):
        own = rig.store.of(name)
        assert sorted(round(one.center[0]) for one in own.brief().clusters) == [100 * place, 100 * place + 10]
        assert own.events() == [one for one in events if one.group == name] != []
        assert rig.counts[name] == own.snapshot().points_seen == 2 * (40 + place)
    assert strays(rig.store) == []


@pytest.mark.parametrize("restarts", [False, True])
def test_a_faded_group_is_dropped_with_all_its_parts_and_can_come_back(make, restarts):
    rig = make(**FIXED | {"half_life": "1m"})
    rig.send({"brief": blob(100)})
    for step in range(30):
        rig.send({"lasting": blob(100, seed=step)})
        rig.round(60)
        if restarts:
            rig.start()

    assert rig.counts == {"lasting": 3000}
    assert rig.store.status().points_seen == 3100
    assert strays(rig.store) == []
    birth, death = (one for one in rig.store.events() if one.group == "brief")
    assert (birth.kind, death.kind, birth.ids) == ("birth", "death", death.ids)

    rig.send({"brief": blob(70)})
    snapshot = rig.round()["brief"]
    assert (snapshot.points_seen, rig.counts["brief"], [one.id for one in snapshot.clusters]) == (70, 70, [2])


def test_a_group_whose_evicted_noise_outlasts_its_bag_is_dropped_too(make):
    rig = make(**FIXED | {"half_life": "1m", "max_micro_clusters": 100})
    rig.send({"noise": np.random.default_rng(0).uniform(0, 1e4, (5000, 2))})
    assert saved_rows(rig.store, *rig.round()).weight.max() > 1000
    for _ in range(30):
        rig.round(60)
    assert (rig.counts, strays(rig.store)) == ({}, [])


def test_a_group_with_a_point_an_hour_is_not_dropped(make):
    rig = make(fields="x,y")
    for hour in range(30):
        rig.send({"slow": blob(1, seed=hour)})
        for _ in range(6):
            rig.round(HOUR / 6)
        assert rig.counts == {"slow": hour + 1}
    assert rig.store.groups()[0].weight > 20


def test_the_directions_for_the_most_groups_fit_in_a_message(make):
    guides = {str(number): Guide(1.0, [0.1] * 4096) for number in range(4)}
    members = fingerprints(map(str, range(100_000)))
    directions = wire.Directions(make(**FIXED).master.meaning, guides["0"], 0, 0, (), 0, guides, members)
    assert len(wire.encode(directions)) < kafka.MAX_MESSAGE_BYTES


def test_past_the_limit_new_groups_are_refused_until_one_has_faded(make):
    rig = make(**FIXED | {"half_life": "1m", "max_groups": 2})
    rig.send({"a": blob(10)})
    assert rig.master.directions().closed_to_all_but is None
    rig.send({"b": blob(20), "c": blob(30), "a": blob(40)})
    rig.round()
    assert (rig.counts, rig.master.groups.refused) == ({"a": 50, "b": 20}, {"c": 30})
    assert (rig.store.status().points_seen, rig.store.status().points_rejected) == (70, 30)
    assert sorted(rig.master.directions().closed_to_all_but) == sorted(fingerprints("ab"))

    rig.start(max_groups=1)  # a lower limit drops nothing
    rig.send({"b": blob(1), "a": blob(1), "c": blob(1)})
    rig.round()
    assert rig.counts == {"a": 51, "b": 21}
    rig.round(HOUR)
    rig.send({"c": blob(5)})
    rig.round()
    assert (rig.counts, strays(rig.store)) == ({"c": 5}, [])


@pytest.mark.parametrize("restarts", [False, True])
def test_group_whose_rows_were_refused_gets_no_place_for_the_rest_of_that_flush(make, restarts):
    rig = make(**FIXED | {"half_life": "1m", "max_groups": 1})
    rig.send({"old": blob(10)})
    rig.round()
    rows, *rest = rig.bundle({"new": blob(30)}, START + HOUR).split(10**6)
    rig.master.merge(rows, flush=7)
    rig.round(HOUR)  # the old group fades, and frees its place
    if restarts:
        rig.start()
    for part in rest:
        rig.master.merge(part, flush=7)
    rig.round()
    assert (rig.counts, rig.store.status().points_rejected) == ({}, 30)

    for part in rig.bundle({"new": blob(20)}).split(10**6):
        rig.master.merge(part, flush=8)
    assert rig.round()["new"].clusters[0].weight == rig.counts["new"] == 20


@pytest.fixture
def slow(make, monkeypatch):
    """Each round takes a second, and has time for one turn."""
    rig = make(**FIXED)
    monkeypatch.setattr(schedule, "time", type("Clock", (), {"monotonic": lambda: rig.now}))
    return rig


def test_a_busy_group_starves_no_other(slow):
    quiet, served = {f"quiet {number}": blob(3) for number in range(10)}, []
    slow.send(quiet)
    for step in range(50):
        slow.send({"busy": blob(5000, seed=step)})
        served += slow.round(1, seconds=0)
    assert sorted(name for name in served if name != "busy") == sorted(quiet)
    assert served.count("busy") == 40


def test_groups_that_are_being_read_go_first_and_starve_no_other(slow):
    slow.send({str(number): blob(1 + number) for number in range(20)})
    for name in ("0", "1", "no such group"):
        slow.master.groups.hurry(name)
    assert [turn.group for turn in slow.master.cluster()][:5] == ["19", "1", "18", "0", "17"]
    slow.now += 60
    slow.send({str(number): blob(1 + number) for number in range(20)})
    assert [turn.group for turn in slow.master.cluster()][-2:] == ["1", "0"]


def test_a_new_cluster_in_one_of_many_waiting_groups_goes_to_the_front(slow):
    names = list(map(str, range(40)))
    for step in range(2):
        slow.send({name: blobs([0, 4], 200, 50 * step + int(name)) for name in names})
        slow.round(1)
    slow.send({name: blobs([0, 4], 30, 100 + int(name)) for name in names})
    slow.now += 1
    slow.send({"27": blob(30, 2, spread=0.05)})
    turns = slow.round(seconds=0)
    assert {name: len(snapshot.clusters) for name, snapshot in turns.items()} == {"27": 3}
    assert set(slow.counts.values()) == {860, 890}, "the counts do not wait for a turn"


def test_each_group_of_texts_has_its_own_topics(make, monkeypatch):
    cramp(monkeypatch)
    rig, (texts, truth) = make(text="body", half_life="never"), stories(900)
    wanted = {"all": {0, 1, 2}, "two": {0, 2}, "others": {1, 2}}
    for start in range(0, 900, 300):
        some = list(zip(texts, truth, strict=True))[start : start + 300]
        rig.send({name: [text for text, story in some if story in own] for name, own in wanted.items()})
        rig.round(seconds=0)
        rig.start()
    rig.round()

    for name, own in wanted.items():
        snapshot = rig.store.of(name).snapshot()
        assert sorted("abc".index(one.terms[0][0]) for one in snapshot.clusters) == sorted(own)
        assert snapshot.points_seen == sum(story in own for story in truth)
    assert strays(rig.store) == []


def test_a_name_outlasts_its_groups_eviction(make, monkeypatch):
    cramp(monkeypatch)
    rig = make(**FIXED)
    rig.send({name: blob(50) for name in "abcdefgh"})
    names = {group: (snapshot.clusters[0].id, group.upper()) for group, snapshot in rig.round().items()}
    for group, (cluster, name) in names.items():
        rig.master.rename(cluster, name, group)
    assert {group: (one.clusters[0].id, one.clusters[0].name) for group, one in rig.round().items()} == names


def test_new_parameters_reach_silent_groups_and_keep_their_ids(make):
    rig = make(**FIXED)
    rig.send({name: blobs([0, 10], 50, 0) for name in "abc"})
    before = rig.round()
    rig.start(eps=0.8)
    after = rig.round(seconds=0)
    rig.start(eps=0.8)  # those that had no turn are still owed one
    after |= rig.round()
    for name, snapshot in before.items():
        assert after[name].parameters.eps == 0.8
        assert {one.id for one in after[name].clusters} == {one.id for one in snapshot.clusters}


def test_keys_that_wait_in_the_inbox_are_not_counted_in_buckets_of_another_length(make):
    def send(seconds, count):
        keys = KeyCounts("q", seconds, np.array([int(START // seconds)]), ["key"], np.array([float(count)]))
        bundle = Bundle.of(Summary(count, NOTHING, NOTHING), keys=keys, group="a")
        rig.master.merge(bundle)

    rig = make(**FIXED | {"half_life": "1h"}, count_by="q", bucket="10s")
    send(10.0, 5)
    rig.master.commit()
    rig.start(bucket="1m")
    send(60.0, 9)
    rig.round(120)
    assert rig.store.of("a").decode("rates", Watched).keys.outlook("key", 1)[0][0] == (START, 9)
    rig.round(30 * 24 * HOUR)
    assert rig.counts == {}


def test_groups_share_a_budget_of_micro_clusters(make, monkeypatch):
    monkeypatch.setattr(plan, "SHARED_ROWS", 1)
    rig, random = make(fields="x,y", half_life="never"), np.random.default_rng(0)
    for _ in range(2):
        rig.send({str(number): random.normal(size=(1500, 2)) for number in range(20)})
        snapshots = rig.round().values()
    assert sum(len(one.micro_clusters) for one in snapshots) <= rig.settings.parameters().budget(2)
    assert [saved_rows(rig.store, name).weight.sum() for name in rig.counts] == pytest.approx([3000] * 20)


def test_with_eps_a_small_share_evicts_nothing(make, monkeypatch):
    monkeypatch.setattr(plan, "SHARED_ROWS", 1)
    rig, line = make(**FIXED), np.column_stack([np.arange(0, 400, 0.05), np.zeros(8000)])
    rig.send({"line": line} | {str(number): blob(8000) for number in range(60)})
    snapshot = rig.round()["line"]
    assert ([cluster.weight for cluster in snapshot.clusters], snapshot.noise.weight) == ([8000], 0)


def test_list_of_groups_does_not_go_back_when_a_master_resumes_from_an_older_state(make, monkeypatch):
    monkeypatch.setattr(core, "_STATE_BYTES_A_SECOND", 1)
    rig = make(**FIXED)
    rig.send({"a": blob(30)})
    rig.round()
    rig.send({"a": np.vstack([blob(300, 10), blob(1, 50)]), "b": blob(30)})
    rig.master.cluster()
    rig.master.write(rig.master.changes(replayable=True))
    rig.start()
    assert rig.master.behind
    rig.master.commit()

    for entry in rig.store.groups():
        expected = copy.copy(entry)
        expected.show(rig.store.of(entry.name).snapshot())
        assert entry == expected


@pytest.mark.parametrize("cramped", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_every_point_counts_once_through_restarts_at_random_moments(make, monkeypatch, seed, cramped):
    """As behind Kafka: the state may be older than the snapshots, and the input is read from its bookmark."""
    if cramped:
        cramp(monkeypatch)
    monkeypatch.setattr(core, "_STATE_BYTES_A_SECOND", 1)
    rig, random = make(**FIXED), np.random.default_rng(seed)
    sent = {name: [blob(30, 10 * place)] for place, name in enumerate(ODD_NAMES)}
    log, read, versions = rig.bundle({name: own[0] for name, own in sent.items()}).split(10**6), 0, []

    def catch_up():
        nonlocal read
        for bundle in log[read:]:
            rig.master.merge(bundle)
        read = len(log)
        rig.master.ledger.bookmarks = {"read": str(read).encode()}

    for step in range(60):
        places = np.flatnonzero(random.random(len(ODD_NAMES)) < 0.4).tolist()
        flush = {ODD_NAMES[place]: blob(random.integers(1, 300), 10 * place, step) for place in places}
        for name, points in flush.items():
            sent[name].append(points)
        log += rig.bundle(flush).split(5000)
        catch_up()
        rig.master.advance(START + step)
        turns = rig.master.cluster(random.choice([0, 0, 0, 99])) if random.random() < 0.8 else []
        if random.random() < 0.8:
            rig.master.write(rig.master.changes(replayable=True, save=random.random() < 0.3))
            versions += [turn.snapshot.version for turn in turns]
            if random.random() < 0.7:
                continue
        rig.start()
        read = int(rig.master.ledger.bookmarks.get("read", 0))
    catch_up()
    rig.round(60)

    for name, own in sent.items():
        points, rows = np.vstack(own), saved_rows(rig.store, name)
        assert rig.counts[name] == rig.store.of(name).snapshot().points_seen == len(points)
        assert rows.weight.sum() == pytest.approx(len(points), abs=1e-6)
        assert rows.weight @ rows.mean == pytest.approx(points.sum(axis=0), abs=1e-6)
        assert [event.kind for event in rig.store.of(name).events()] == ["birth"]
    assert versions == sorted(set(versions))
    assert strays(rig.store) == []
    assert not any(key.startswith("inbox:") for key in rig.store.read_all())
