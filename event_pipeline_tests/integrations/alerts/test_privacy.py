import pytest

from event_pipeline.integrations.alerts import queue
from event_pipeline.integrations.alerts.delivery import send_due
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.privacy.files import ALL, KEYED, found_in

pytest_plugins = ["event_pipeline_tests.message_servers"]


def listen(home, slack, **more):
    home.configure(alerts={"channels": {"ops": {"url": slack.url, **more}}})
    queue.start(home.pipeline.ledger, home.pipeline.settings)


def told(home, slack):
    send_due(home.pipeline, 20)
    return str(slack.texts[0])


@pytest.mark.parametrize("name", ALL)
def test_no_marker_reaches_a_channel(home, slack, name):
    home.load("first.csv", sales(1, 60))
    listen(home, slack)
    assert home.send(name, ALL[name]).status in ("held", "failed")
    assert not found_in(told(home, slack))


def test_a_repair_does_not_name_a_column_that_was_made_from_data(home, slack):
    home.load("a.json", KEYED["keys.json"])
    listen(home, slack)
    home.rename(TABLE, "zelda_at_example_com", "votes")
    assert "renames hidden_1 to votes" in told(home, slack) and not found_in(told(home, slack))


def test_a_channel_can_ask_for_the_names(home, slack):
    listen(home, slack, send_values=True)
    home.send("a.json", KEYED["keys.json"])
    assert "+ zelda_at_example_com" in told(home, slack)
