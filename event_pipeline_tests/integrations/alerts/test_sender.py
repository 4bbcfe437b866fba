import html
import json
import logging

import pytest
from pydantic import SecretStr

from event_pipeline.integrations.alerts import sender
from event_pipeline.integrations.alerts.message import Message
from event_pipeline_tests.message_servers import SECRET

pytest_plugins = ["event_pipeline_tests.message_servers"]

NAME = '<!channel> <at>Al</at> *b* [a](b) <b>"&\\ {{footer}} é\r\nBcc: x@example.com'
SHOWN = NAME.replace("\r\n", "\\r\\n")
LINK = "http://127.0.0.1:3100/plans/abc"
MESSAGE = Message(title=NAME, lines=(NAME,), steps=("Next",), link=LINK)


def send(server, message=MESSAGE):
    return sender.send(SecretStr(server.url), message)


def test_names_stay_text_in_slack(slack):
    assert send(slack) is None
    escaped = html.escape(SHOWN, quote=False)
    assert slack.texts == [[escaped, f"{escaped}\nNext", f"<{LINK}|Open the review page>"]]
    kinds = [block["text"]["type"] for block in slack.posts[0]["attachments"][0]["blocks"]]
    assert kinds == ["plain_text", "plain_text", "mrkdwn"] and "<!" not in json.dumps(slack.posts)


def test_a_long_message_fits_slack_and_keeps_its_next_step(slack):
    assert send(slack, MESSAGE.replace(title="ab" + "&" * 900, lines=("<" * 300,) * 50)) is None
    [[title, body, _]] = slack.texts
    assert len(title) <= 150 and title.endswith("&amp;…")
    assert len(body) <= 3000 and body.endswith("&lt;\n(Shortened.)\nNext")


def test_names_stay_text_in_teams(teams):
    assert send(teams) is None
    card = teams.posts[0]["attachments"][0]["content"]
    *blocks, footer = card["body"]
    runs = [(run["type"], run["text"]) for block in blocks for run in block["inlines"]]
    assert runs == [("TextRun", SHOWN), ("TextRun", f"{SHOWN}\nNext")]
    assert LINK in footer["text"] and "entities" not in card["msteams"]


def test_names_stay_text_in_mail(mailbox):
    assert send(mailbox) is None and send(mailbox, MESSAGE.replace(title="=?utf-8?q?a=0Ab?=")) is None
    mail, encoded = mailbox.messages
    assert (mail["Subject"], mail["Bcc"], mail.get_content_type()) == (SHOWN, None, "text/plain")
    assert mail.get_content().splitlines() == [SHOWN, "Next", LINK]
    assert mailbox.recipients[0] == ["team@example.com"] and "a=0Ab" in encoded["Subject"]


def test_another_service_gets_a_title_without_markup(slack):
    assert sender.send(SecretStr(f"json://127.0.0.1:{slack.server_port}/"), MESSAGE) is None
    assert not set("<>*[]") & set(slack.posts[0]["title"]) and slack.posts[0]["message"].endswith(LINK)


@pytest.mark.parametrize("status", [200, 404, 429])
def test_the_url_is_in_no_log_and_no_fault(slack, caplog, status):
    caplog.set_level(logging.DEBUG)
    slack.status = status
    assert send(slack) == (None if status == 200 else f"the service refused it (HTTP {status})")
    assert SECRET not in caplog.text


@pytest.mark.parametrize("url", [f"slak://{SECRET}", f"slack://{SECRET}", f"workflows://[{SECRET}"])
def test_a_bad_url_is_told_without_showing_it(caplog, url):
    caplog.set_level(logging.DEBUG)
    assert not sender.is_usable(SecretStr(url)) and SECRET not in caplog.text
