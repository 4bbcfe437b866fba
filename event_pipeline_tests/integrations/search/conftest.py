import pytest

from event_pipeline.errors import PipelineError
from event_pipeline.matching.defaults import DEFAULT_MODEL
from event_pipeline.processors.vectors import embedder_for


@pytest.fixture
def reading(home):
    home.configure(processors={"documents": {"feed": "inbox"}})
    return home


@pytest.fixture
def library(reading):
    reading.configure(search={}, matching={"embedding_model": DEFAULT_MODEL})
    try:
        embedder_for(reading.pipeline.settings)
    except PipelineError as error:
        pytest.skip(str(error))
    return reading
