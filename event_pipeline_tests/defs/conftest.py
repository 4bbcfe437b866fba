import pytest

from event_pipeline_tests.defs.deployments import Deployment


@pytest.fixture
def dagster(home):
    made = Deployment(home)
    yield made
    made.instance.dispose()
