import pytest

from event_pipeline_tests.processors import samples


@pytest.fixture(autouse=True)
def probe():
    samples.probe.reset()
    return samples.probe
