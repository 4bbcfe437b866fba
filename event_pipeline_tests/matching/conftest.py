import pytest

from event_pipeline.matching.intent import load_intents
from event_pipeline.matching.matcher import Matcher
from event_pipeline_tests.matching.tables import ORDERS_EXAMPLE


@pytest.fixture(scope="session")
def embedding_matcher():
    matcher = Matcher()
    if matcher.embedder is None:
        pytest.skip("the embedding model cannot be fetched")
    return matcher


@pytest.fixture(params=["embeddings", "no model"])
def matcher(request):
    return request.getfixturevalue("embedding_matcher") if request.param == "embeddings" else Matcher(None)


@pytest.fixture
def intents():
    return load_intents(ORDERS_EXAMPLE)


@pytest.fixture
def events(intents):
    return intents["events.music_events"]
