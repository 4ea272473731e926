from math import inf

from d3cas_services.common.wire import Partition, Progress
from d3cas_services.offline_master.clock import PartitionClock

A, B, C = (Partition("points", number) for number in range(3))


def test_the_slowest_partition_with_unread_messages_sets_the_time():
    clock = PartitionClock([Progress(A, 5, 100.0), Progress(B, 5, 200.0), Progress(C, 9, 50.0)])
    assert clock.tick({A: 9, B: 9, C: 9}, wall_time=999.0) == 100
    assert clock.lag({A: 9, B: 9, C: 9}) == 8


def test_a_partition_that_no_worker_has_reported_holds_the_clock_unless_it_is_empty():
    clock = PartitionClock([Progress(A, 5, 100.0)])
    assert clock.tick({A: 5, B: 1}, None) == -inf
    assert clock.tick({A: 5, B: 0}, None) == 100


def test_when_all_are_idle_the_time_is_the_newest_or_else_the_wall_clock():
    clock = PartitionClock([Progress(A, 5, 100.0), Progress(B, 5, 200.0)])
    assert clock.tick({A: 5, B: 5}, None) == 200
    assert clock.tick({A: 5, B: 5}, 999.0) == 999


def test_a_flow_of_bad_messages_holds_the_clock_only_when_its_worker_stops_reporting():
    clock = PartitionClock([Progress(A, 5, 100.0)])
    clock.record([Progress(B, 5, -inf, quiet=True)])
    assert clock.tick({A: 6, B: 6}, None) == 100
    assert clock.tick({A: 6, B: 6}, None) == -inf


def test_a_partition_keeps_its_time_when_it_moves_to_another_worker():
    clock = PartitionClock([Progress(A, 5, 100.0)])
    clock.record([Progress(A, 5, -inf)])
    assert clock.tick({A: 6}, None) == 100


def test_a_partitions_witnesses_outlive_its_worker_and_its_master():
    before = PartitionClock()
    before.record([Progress(A, 5, 400.0, stamps=(0.0, 100.0, 200.0, 300.0, 400.0))])
    clock = PartitionClock(before.progress.values())
    clock.record([Progress(A, 6, -inf, stamps=(500.0,))])
    assert clock.tick({A: 7}, None) == 500
    clock.record([Progress(A, 7, -inf, stamps=(1e9,))])
    assert clock.tick({A: 7}, None) == 500


def test_partitions_with_few_points_each_give_a_time_together():
    clock = PartitionClock()
    clock.record(Progress(one, 2, -inf, stamps=(10.0 * one.number, 30.0 + one.number)) for one in (A, B, C))
    assert clock.tick({A: 2, B: 2, C: 2}, None) == 32
    clock.record([Progress(A, 3, -inf, stamps=(1e9,))])
    assert clock.tick({A: 3, B: 2, C: 2}, None) == 32


def test_bad_messages_do_not_hold_the_clock_between_rare_flushes():
    clock = PartitionClock([Progress(A, 5, 100.0)])
    clock.patience = 2
    clock.record([Progress(B, 5, -inf, quiet=True)])
    assert [clock.tick({A: 6, B: 6}, None, rounds) for rounds in (0, 1, 1, 1)] == [100, 100, 100, -inf]
