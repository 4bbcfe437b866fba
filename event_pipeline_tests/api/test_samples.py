import inspect

import event_pipeline
from event_pipeline.integrations.alerts import outbox
from event_pipeline.settings import HOME_VARIABLE
from event_pipeline_tests.manual import DOCS, run_samples

pytest_plugins = ["event_pipeline_tests.llm_server", "event_pipeline_tests.message_servers"]


def test_the_page_on_the_api_runs_and_prints_nothing(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(HOME_VARIABLE, raising=False)
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/event_pipeline.yaml").write_text("matching: {embedding_model: null}")  # so none is downloaded
    assert run_samples("reference/python.md")["receipt"].status == "loaded"
    assert capfd.readouterr() == ("", "")


def test_the_page_names_every_method():
    page = (DOCS / "reference/python.md").read_text()
    assert not [
        name for name, _ in inspect.getmembers(event_pipeline.Home) if name[0] != "_" and f"`{name}" not in page
    ]


def test_your_own_alert_is_sent_once(home, slack):
    home.configure(alerts={"channels": {"ops": {"url": slack.url}}})
    for _ in range(2):
        run_samples("reference/integrations/alerts.md")
    assert slack.titles == ["March does not balance"]

    home.load("a.csv", "sale_id\n1\n")
    home.approve(home.forget("acme"))
    with home.pipeline.ledger.read() as db:
        assert not [entry for entry in outbox.newest(db, 10) if entry.event == "check_failed"]


def test_your_own_question_reaches_the_model(home, llm_server):
    assert home.llm is None
    home.configure(llm=llm_server.settings())
    llm_server.reply({"is_complaint": True})
    answers = [run_samples("reference/loading/llm.md")["answer"] for _ in range(2)]
    assert [(answer.output.is_complaint, answer.cached) for answer in answers] == [(True, False), (True, True)]
