import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from d3cas import D3CAS
from d3cas_services.common.decoding import Batch
from d3cas_services.common.judging.anomalies import MAX_ALIKE, Lookout
from d3cas_services.common.settings import EngineSettings

CENTRES = np.array([[0, 0], [20, 0], [0, 20]])


def blobs(random, count=1000):
    return random.normal(size=(count, 2)) + CENTRES[random.integers(3, size=count)]


def learnt(random, batches=8):
    model = D3CAS(max_micro_clusters=400)
    for second in range(batches):
        model.partial_fit(blobs(random), second).predict(CENTRES)
    return model


def alerts(model, points, second, rate=1e-5):
    times = np.full(len(points), float(second))
    batch = Batch(points, times, np.arange(len(points)), [])
    lookout = Lookout(EngineSettings(fields="x,y", alert_rate=rate))
    return lookout.find(model.snapshot_, batch, times, lambda row: b"row %d" % row)


def test_percentiles_of_ordinary_points_are_spread_evenly():
    random = np.random.default_rng(0)
    model = learnt(random)
    percentiles = model.score_percentiles(blobs(random, 5000))
    assert np.quantile(percentiles, [0.1, 0.5, 0.9]) == pytest.approx([10, 50, 90], abs=8)
    assert model.score_percentiles([[50, 50]]) == [100]


@pytest.mark.parametrize("first", [1, 2, 4, 6, 10, 16, 30])
def test_a_first_snapshot_of_a_few_points_hides_no_later_anomaly(first):
    points = np.random.default_rng(first).normal(size=(2000, 2))
    model = D3CAS().fit(points[:first])
    assert model.score_samples(points).min() > -100
    model.partial_fit(points[first:])
    assert model.score_samples([[0, 30]])[0] < model.snapshot_.recent.threshold(0.001)


def test_a_flood_stays_odd_after_it_is_a_cluster_and_settles_in_the_end():
    random = np.random.default_rng(1)
    model, flood = learnt(random), random.normal(12, 0.01, (500, 2))
    for _ in range(4):
        assert model.partial_fit(flood).score_percentiles(flood).min() > 99
    assert (model.predict(flood) >= 0).mean() > 0.9
    for _ in range(8):
        model.partial_fit(np.vstack([blobs(random), flood])).predict(flood)
    assert np.median(model.score_percentiles(flood)) < 90


def test_outliers_stand_out_while_the_clusters_drift():
    random = np.random.default_rng(2)
    model = D3CAS(half_life=5, max_micro_clusters=400)
    for second in range(15):
        model.partial_fit(blobs(random) + 0.3 * second, second).predict(CENTRES)
    points = np.vstack([blobs(random), random.uniform(8, 14, (50, 2))]) + 0.3 * 15
    assert roc_auc_score(np.arange(1050) < 1000, model.score_samples(points)) > 0.99


def test_an_event_names_the_record_and_the_field_that_made_it_odd():
    model = learnt(np.random.default_rng(3))
    (event,) = alerts(model, np.array([[0.0, 0.0], [20.0, -40.0]]), 8)
    (trait,) = event.anomaly.fields
    assert (event.anomaly.id, event.anomaly.percentile, trait.field, trait.mean) == ("row 1", 100, "y", -40)
    assert abs(trait.elsewhere) < 3 and trait.deviations < -10
    assert not alerts(model, np.array([[20.0, -40.0]]), 8, rate=None)


def test_about_the_asked_share_of_a_steady_stream_becomes_events():
    random = np.random.default_rng(4)
    model = learnt(random)
    assert 20 <= sum(len(alerts(model, blobs(random), 8, rate=0.005)) for _ in range(10)) <= 100


def test_a_flood_gives_a_few_events_as_it_starts_and_again_when_it_returns():
    random = np.random.default_rng(5)
    model, told = learnt(random), {}
    for second in range(8, 24):
        points = blobs(random)
        if second in (8, 9, 10, 22, 23):
            points[:500] = 12
        rows = [int(event.anomaly.id.split()[1]) for event in alerts(model, points, second)]
        told[second] = sum((points[row] == 12).all() for row in rows)
        model.partial_fit(points, second)
    assert {second for second, count in told.items() if count} == {8, 22}
    assert max(told.values()) <= MAX_ALIKE
