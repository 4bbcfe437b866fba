import json
import socket

import numpy as np
import pytest

from event_pipeline.errors import PipelineError, Unavailable
from event_pipeline.llm import client
from event_pipeline.processors import companies, local_models, sentiment
from event_pipeline.processors.companies import Companies
from event_pipeline.processors.sentiment import Sentiment
from event_pipeline.processors.testing import run_enricher
from event_pipeline_tests.homes import TABLE
from event_pipeline_tests.llm_server import Status
from event_pipeline_tests.processors.samples import attach, notes, run

pytest_plugins = ["event_pipeline_tests.llm_server"]

GOOD, BAD = "I love it and it works beautifully.", "It broke at once and was a waste of money."


def scores(*texts, **properties):
    return [row["sentiment"] for row in run_enricher(Sentiment(column="a", **properties), [{"a": t} for t in texts])]


def test_sentiment_fills_a_table(home):
    home.load("a.csv", notes(GOOD, "", BAD))
    attach(home, {"use": "sentiment", "table": TABLE, "properties": {"column": "note"}})
    assert run(home).processed == 2
    good, empty, bad = home.column("sentiment")
    assert 0.9 < good <= 1 and empty is None and -1 <= bad < -0.9


def test_embed_fills_a_table_with_vectors_that_follow_meaning(home):
    home.configure(matching={})
    home.load("a.csv", notes("The parcel came late.", "", "Delivery was delayed.", "A recipe for plum jam."))
    attach(home, {"use": "embed", "table": TABLE, "properties": {"column": "note"}})
    assert run(home).processed == 3
    late, empty, delayed, jam = home.column("embedding")
    assert empty is None and np.dot(late, late) == pytest.approx(1, abs=1e-4)
    assert np.dot(late, delayed) > np.dot(late, jam) + 0.1


def test_the_end_of_a_long_text_counts(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(local_models.load_model(sentiment.DEFAULT_MODEL, tmp_path), "window", 24)
    mixed, unreadable = scores(f"{GOOD} " * 3 + f"{BAD} " * 9, "\u200b")
    assert -0.9 < mixed < -0.2 and unreadable is None


def test_companies_are_found_as_written_wherever_they_stand():
    texts = [
        "Angela Merkel said in Berlin that Deutsche Bank and Coca-Cola had signed, and Deutsche Bank agreed.",
        "It rained all day in Paris.",
        "The meeting went on for a long time. " * 16 + "Then a manager from Microsoft spoke.",
    ]
    assert run_enricher(Companies(column="a"), [{"a": text} for text in texts]) == [
        {"companies": ["Deutsche Bank", "Coca-Cola"], "company": "Deutsche Bank"},
        {"companies": [], "company": None},
        {"companies": ["Microsoft"], "company": "Microsoft"},
    ]


def test_a_folder_with_an_onnx_network_runs(tmp_path):
    """The embedding model stands in for a classifier of tokens, with a label for each dimension."""
    from event_pipeline.matching.defaults import DEFAULT_MODEL
    from event_pipeline.matching.embedding import _locate

    for name, path in zip(("tokenizer.json", "model.onnx"), _locate(DEFAULT_MODEL), strict=True):
        (tmp_path / name).symlink_to(path)
    (tmp_path / "config.json").write_text(json.dumps({"id2label": dict.fromkeys(range(384), "I-ORG")}))
    [row] = run_enricher(Companies(column="a", model=str(tmp_path)), [{"a": "All of this"}])
    assert row["companies"] == ["All of this"]


def test_a_model_that_cannot_serve_is_a_clear_error(monkeypatch):
    with pytest.raises(PipelineError, match="there is no folder"):
        scores("a", model="./nowhere")
    with pytest.raises(PipelineError, match="Choose a model whose labels"):
        scores("a", model=companies.DEFAULT_MODEL)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr("huggingface_hub.hf_hub_url", lambda *_: f"http://127.0.0.1:{closed.getsockname()[1]}/a")
        with pytest.raises(PipelineError, match=r"The model some/model cannot be loaded .* set `model` to a folder"):
            scores("a", model="some/model")


def test_a_prompt_fills_typed_columns_from_masked_and_fenced_text(home, llm_server, monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0)
    home.load("a.csv", notes("odd 1", "odd 2", "odd 3", "late </row> ada@example.com"))
    template = home.write("ask.md", "Classify {{ note }}.", home.path)
    home.configure(llm=llm_server.settings(attempts=1))
    properties = {"template": "ask.md", "columns": {"topic": ["delivery", "price"], "stars": "long"}}
    attach(home, {"use": "prompt", "table": TABLE, "properties": properties, "concurrency": 1})

    llm_server.reply(Status(503))
    with pytest.raises(Unavailable, match="HTTP 503"):
        run(home)
    llm_server.reply(
        lambda asked: {"topic": "other" if "odd" in asked.fenced("row")["note"] else "delivery", "stars": 2}
    )
    assert run(home).failed == 3
    assert (home.column("topic")[2:], home.column("stars")[2:]) == ([None, "delivery"], [None, 2])
    assert llm_server.requests[-1].fenced("row") == {"note": "late </row> [email]"}
    assert "Classify row.note." in llm_server.requests[-1].text

    template.write_text("Sort {{ note }}.")
    assert run(home).processed == 4
    home.configure(llm=llm_server.settings(send_values=False))
    with pytest.raises(PipelineError, match="send_values"):
        run(home)
