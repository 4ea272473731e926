import numpy as np
import pytest

from benchmarks.generated import shape_kinds
from d3cas import D3CAS


class Story:
    """Feeds a model one batch a second, and keeps its events."""

    def __init__(self, **parameters):
        self.model, self.random = D3CAS(**parameters), np.random.default_rng(0)
        self.second, self.events = 0, []

    def feed(self, points):
        self.second += 1
        self.snapshot = self.model.partial_fit(self.random.permutation(points), self.second).snapshot_
        self.events += self.snapshot.events

    def blobs(self, *centres, count=300):
        self.feed(np.vstack([self.random.normal(size=(count, 2)) + centre for centre in centres]))

    def told(self):
        return [(event.kind, sorted(event.ids)) for event in self.events]


MODES = pytest.mark.parametrize("mode", [{}, {"eps": 0.6, "min_weight": 15}], ids=["auto", "eps"])


@MODES
def test_an_id_follows_its_cluster_and_is_not_reused_after_it_dies(mode):
    story = Story(half_life=2, **mode)
    for step in range(40):
        story.blobs((0.4 * step, 0), (0, 40)) if step < 10 else story.blobs((0.4 * step, 0))
    mover = story.model.predict([[15, 0]])[0]
    for _ in range(3):
        story.blobs((16, 0), (0, 40))

    assert story.told() == [("birth", [0]), ("birth", [1]), ("death", [1 - mover]), ("birth", [2])]
    assert story.model.predict([[16, 0], [0, 40]]).tolist() == [mover, 2]
    assert [event.sequence for event in story.events] == [0, 1, 2, 3]
    assert next(cluster.first_seen for cluster in story.snapshot.clusters if cluster.id == mover) == 1


@MODES
def test_clusters_that_meet_merge_once_and_split_once(mode):
    story = Story(half_life=2, **mode)
    for gap in [*np.linspace(14, 0, 40), *np.linspace(0, 14, 40)]:
        story.blobs((0, 0), (gap, 0))

    merge, split = story.events[2:]
    assert (merge.kind, sorted(merge.ids)) == ("merge", [0, 1])
    assert (split.kind, split.ids) == ("split", [merge.ids[0], 2])
    assert merge.weight == pytest.approx(2_050, rel=0.1) and merge.time < split.time


@pytest.mark.parametrize("gap", [3.0, 3.4, 3.8, 4.2])
def test_blobs_near_the_threshold_of_parting_do_not_flicker(gap):
    story = Story(half_life=5)
    for _ in range(80):
        story.blobs((0, 0), (gap, 0), count=200)

    assert len(story.events) <= 3


@pytest.mark.parametrize("mode", [{"min_weight": 100}, {"eps": 5, "min_weight": 100}], ids=["auto", "eps"])
def test_a_cluster_near_the_minimum_weight_does_not_flicker(mode):
    story = Story(half_life=10, **mode)
    for _ in range(120):
        small = story.random.normal(size=(story.random.poisson(6.7), 2)) + 40
        story.feed(np.vstack([story.random.normal(size=(100, 2)), small]))

    assert story.told() == [("birth", [0]), ("birth", [1])]


def test_ids_hold_on_a_steady_stream_of_shapes():
    story, probes = Story(half_life=10), shape_kinds(0)["discs"][0]
    labels = []
    for seed in range(1, 30):
        story.feed(shape_kinds(seed)["discs"][0][::2])
        labels.append(story.model.predict(probes))

    assert len(story.snapshot.clusters) == 4
    assert (np.diff(labels[3:], axis=0) != 0).mean() < 0.01


@pytest.mark.parametrize("dimensions", [2, 16])
def test_a_newcomer_with_one_per_cent_of_the_traffic_appears_within_a_half_life(dimensions):
    story, newcomer = Story(half_life=10), np.full(dimensions, 35.0)

    def traffic(count):
        points = story.random.normal(size=(count, dimensions)) + 10 * story.random.integers(
            3, size=(count, 1)
        )
        points[: count // 20] = story.random.uniform(-50, 50, (count // 20, dimensions))
        return points

    for second in range(1, 200):
        story.model.partial_fit(traffic(2_000), timestamps=second - 200)
    story.feed(traffic(2_000))
    for _ in range(10):
        story.feed(np.vstack([traffic(1_980), story.random.normal(size=(20, dimensions)) + newcomer]))

    assert story.model.predict([newcomer])[0] == 3
    assert len(story.snapshot.clusters) == 4


def test_events_wait_for_the_next_read_of_the_snapshot():
    random, model = np.random.default_rng(0), D3CAS()
    for centre in (0, 30):
        model.partial_fit(random.normal(centre, 1, (500, 2))).predict([[0, 0]])

    assert [event.ids for event in model.snapshot_.events] == [[0], [1]]
    assert model.partial_fit(random.normal(0, 1, (50, 2))).snapshot_.events == []
