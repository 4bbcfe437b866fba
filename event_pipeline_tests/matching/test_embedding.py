import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants, try_to_load_from_cache

from event_pipeline.matching.defaults import DEFAULT_MODEL
from event_pipeline.matching.embedding import TOKENIZER, Embedder
from event_pipeline.matching.matcher import Matcher
from event_pipeline_tests.matching.tables import LINEUP, REWORDED, sources, targets


@pytest.fixture
def failing_hub(monkeypatch):
    """The paths asked of a hub that answers 503."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(503)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        template = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        yield asked
        server.shutdown()


def test_a_hub_that_fails_is_asked_once_and_noted(failing_hub):
    matcher = Matcher("nobody/no-model")
    assert failing_hub == []
    for _ in range(2):
        match = matcher.match(sources(REWORDED), targets(LINEUP))
        assert '"nobody/no-model" could not be loaded' in match.notes[-1]
        assert match.columns[-1].target == "ticket_price"
    assert len(failing_hub) == 1


def test_a_cached_model_needs_no_hub(embedding_matcher, failing_hub):
    car, automobile, banana = Embedder(DEFAULT_MODEL).embed(["car", "automobile", "banana"])
    assert car @ automobile > 0.6 > car @ banana
    assert failing_hub == []


def test_a_folder_gives_the_same_vectors_whatever_is_embedded_beside(embedding_matcher):
    folder = try_to_load_from_cache(DEFAULT_MODEL, TOKENIZER).removesuffix(TOKENIZER)
    alone = embedding_matcher.embedder.embed(["river"])[0]
    assert Embedder(folder).embed(["a much longer text, with 12 more tokens", "river"])[1] == pytest.approx(alone)


def test_a_folder_without_a_model_is_noted(tmp_path):
    notes = Matcher(str(tmp_path)).match(sources(REWORDED), targets(LINEUP)).notes
    assert "tokenizer.json and model.onnx" in notes[-1]
