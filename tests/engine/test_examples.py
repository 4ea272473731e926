import doctest
from pathlib import Path

import d3cas.estimator


def test_the_readme_example_prints_what_it_shows():
    failed, attempted = doctest.testfile(str(Path(__file__).parents[2] / "README.md"), module_relative=False)
    assert attempted and not failed


def test_the_estimators_example_prints_what_it_shows():
    failed, attempted = doctest.testmod(d3cas.estimator)
    assert attempted and not failed
