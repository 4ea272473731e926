import pytest

from tests.faults import faults
from tests.faults.run import fault_run


@pytest.mark.timeout(600)  # restarts many processes, on cores that other tests share
def test_no_point_event_or_assignment_is_lost_or_repeated_through_faults(tmp_path):
    outcome = fault_run(tmp_path, list(faults.MIX), seed=0, grouped=True)
    assert outcome.problems == {}
    assert outcome.events > 10
    assert min(outcome.refused, outcome.bundles) > 0, "the limit was reached, and points waited"
