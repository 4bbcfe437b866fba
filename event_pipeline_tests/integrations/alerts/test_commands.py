from event_pipeline.integrations.alerts import queue
from event_pipeline_tests.homes import sales
from event_pipeline_tests.message_servers import SECRET

pytest_plugins = ["event_pipeline_tests.message_servers"]


def ingest(cli, home):
    return cli("ingest", home.write("a.csv", sales(1, 5)), "--yes")


def test_the_first_ingest_tells_of_its_load(cli, home, slack):
    home.configure(alerts={"channels": {"ops": {"url": slack.url}}})
    ingest(cli, home)
    [entry] = cli.json("alerts")
    assert entry["status"] == "sent" and slack.titles == [entry["message"]["title"]] and "5 rows" in slack.titles[0]


def test_a_refused_alert_fails_no_load_and_can_be_retried(cli, home, slack):
    home.configure(alerts={"channels": {"ops": {"url": slack.url}}})
    slack.status = 500
    assert "HTTP 500" in ingest(cli, home).stderr and "HTTP 500" in " ".join(cli("alerts").stdout.split())
    slack.status = 200
    assert cli.json("alerts", "--send")["sent"] == []
    assert cli.json("alerts", "--retry") == {"sent": ["ops"], "failed": {}}


def test_ingest_does_not_wait_for_a_silent_service(cli, home, slack):
    home.configure(alerts={"channels": {"ops": {"url": slack.url}}, "wait_seconds": 0.5})
    slack.answers.clear()
    assert "slow to answer" in ingest(cli, home).stderr
    assert cli.json("alerts")[0]["status"] == "waiting"


def test_a_fault_in_the_alerts_fails_no_load(cli, home, slack, monkeypatch):
    home.configure(alerts={"channels": {"ops": {"url": slack.url}}})
    monkeypatch.setattr(queue, "look", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in ingest(cli, home).stderr


def test_the_test_message_names_a_bad_channel_and_not_its_url(cli, home, mailbox):
    assert "No channel" in cli.json("alerts", "--test", code=1)["error"]
    home.configure(alerts={"channels": {"mail": {"url": mailbox.url}, "typo": {"url": f"slak://{SECRET}"}}})
    for said in (cli("alerts", "--test", code=1).output, cli("alerts").output):
        assert '"typo"' in said and "URL" in said and SECRET not in said
    assert [mail["Subject"] for mail in mailbox.messages] == ["A test from event-pipeline"]
