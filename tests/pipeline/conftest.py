import pytest

from tests.pipeline.harness import Pipeline


@pytest.fixture
def make_pipeline(stack, deployment):
    """Makes pipelines whose topics exist. The first shares its name with `deployment`."""
    made = []

    def make(**settings):
        made.append(Pipeline(stack, deployment.name + "-more" * len(made), **settings))
        made[-1].create_topics()
        return made[-1]

    yield make
    for pipeline in made:
        pipeline.close()


@pytest.fixture
def pipeline(make_pipeline):
    return make_pipeline(fields="x,y", half_life="never", eps=0.5, min_weight=10, partitions=4, bucket="1d")
