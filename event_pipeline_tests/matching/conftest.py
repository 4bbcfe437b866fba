import pytest

from event_pipeline.matching.intent import load_intents
from event_pipeline.matching.matcher import Matcher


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
def intents(tmp_path):
    return load_intents(tmp_path)


@pytest.fixture
def events(intents):
    return intents["events.music_events"]
