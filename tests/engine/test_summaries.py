import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks.generated import shape_kinds
from benchmarks.streaming import split_among
from d3cas.errors import InputError, StateError
from d3cas.model import Model, ModelState
from d3cas.packing import pack, unpack
from d3cas.parameters import Parameters
from d3cas.summariser import Summariser
from d3cas.synthetic import drifting_stream


def summarised(points, times=0.0, **parameters):
    summariser = Summariser(Parameters(**parameters), points.shape[1])
    summariser.add(points, times)
    return summariser.flush()


@pytest.mark.parametrize("parameters", [Parameters(), Parameters(eps=1, min_weight=50)], ids=["auto", "eps"])
def test_worker_count_does_not_change_clusters_or_grow_the_bag(parameters):
    points = drifting_stream().sample(150_000, seconds=30)
    snapshots = [split_among(workers, points, parameters) for workers in (1, 2, 8, 32)]

    labels = [snapshot.assign(points[:5_000])[0] for snapshot in snapshots]
    assert all(len(snapshot.clusters) == 5 and snapshot.points_seen == 150_000 for snapshot in snapshots)
    assert min(adjusted_rand_score(labels[0], other) for other in labels[1:]) >= 0.97
    assert max(len(snapshot.micro_clusters) for snapshot in snapshots) <= parameters.budget(2)


def test_no_row_mixes_spans_of_time_however_the_points_are_ordered():
    random = np.random.default_rng(0)
    times = random.permutation(np.concatenate([random.uniform(0, 30, 40_000), random.uniform(0, 5_000, 500)]))
    rows = summarised(random.normal(size=(len(times), 2)), times, half_life=160, max_micro_clusters=200)

    rows = rows.micro_clusters
    assert rows.weight.sum() == len(times)
    assert (rows.last_seen - rows.first_seen).max() <= 10
    assert len(rows) < 2_500


def test_a_summary_of_another_width_is_refused_before_any_change():
    model = Model(Parameters(), 3)
    with pytest.raises(InputError, match="2 euclidean coordinates"):
        model.merge(summarised(np.ones((5, 2))))
    assert model.points_seen == 0


def test_state_opens_whole_but_not_under_another_metric_or_when_cut_short():
    model = Model(Parameters(), 2)
    model.merge(summarised(shape_kinds(0)["moons"][0]))
    clusters, data = model.cluster().clusters, pack(model.state())

    assert Model.restore(Parameters(), unpack(data, ModelState)).cluster().clusters == clusters
    with pytest.raises(StateError, match="made with metric euclidean, not cosine"):
        Model.restore(Parameters(metric="cosine"), unpack(data, ModelState))
    with pytest.raises(StateError, match="not a readable"):
        unpack(data[:-100], ModelState)


@pytest.mark.parametrize("value", [0.0, -1.0, 1e300, np.inf, np.nan])
def test_impossible_weights_never_reach_the_kernels(value):
    model, summary = Model(Parameters(), 2), summarised(shape_kinds(0)["moons"][0])
    model.merge(summary)
    state = model.state()
    summary.micro_clusters.weight[3] = state.memory.bag.micro_clusters.weight[3] = value

    with pytest.raises(InputError, match="impossible"):
        model.merge(summary)
    with pytest.raises(StateError):
        Model.restore(Parameters(), unpack(pack(state), ModelState))
    assert model.points_seen == 1_000
