from d3cas.model import Model
from d3cas.parameters import Parameters
from d3cas.results import Anomaly, Burst, Event
from d3cas_services.offline_master.per_group.alerts import KEPT_EVENTS, may_be_forgotten, newest, with_alerts

BLANK = Model(Parameters(), 2).snapshot


def anomaly(number):
    return Event(number, 0, "anomaly", [], float(number), 1.0, anomaly=Anomaly(number, 99.9, -5.0, []))


def burst(key, start):
    return Event(0, 0, "burst", [], start, 9.0, burst=Burst(key, start, start, None, 9.0, 10.0, 1.0))


def test_a_replayed_alert_is_not_told_again():
    told = with_alerts(BLANK, [burst("a", 0.0), anomaly(1)], [])
    again = with_alerts(told, [burst("a", 0.0), anomaly(1), burst("b", 0.0), burst("a", 60.0)], told.events)

    assert [event.sequence for event in again.events] == [0, 1, 2, 3]
    assert [(event.burst.key, event.burst.start) for event in again.events[2:]] == [("b", 0), ("a", 60)]


def test_many_alerts_crowd_out_no_other_kind_and_a_late_one_is_still_told():
    birth = Event(0, 0, "birth", [0], 0.0, 1.0)
    told = newest([birth, *map(anomaly, range(1, KEPT_EVENTS + 50))])

    assert told[0] == birth and len(told) == KEPT_EVENTS + 1
    assert may_be_forgotten(anomaly(3), told, KEPT_EVENTS)
    assert not may_be_forgotten(anomaly(KEPT_EVENTS), told, KEPT_EVENTS)
    assert len(with_alerts(BLANK, [anomaly(3)], told).events) == 1
