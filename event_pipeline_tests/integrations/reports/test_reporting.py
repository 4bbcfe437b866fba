import email
import email.policy
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from event_pipeline.cli.main import main
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.reports import sent_records
from event_pipeline.integrations.reports.sender import send_report
from event_pipeline_tests.llm_server import Status
from event_pipeline_tests.message_servers import Mailbox

pytest_plugins = ["event_pipeline_tests.message_servers", "event_pipeline_tests.llm_server"]

TABLE = "post.parcels"
HEADER = "depot,carrier,weight\n"
REPORT = {
    "title": "Parcels",
    "tables": [TABLE],
    "region_column": "depot",
    "figures": "SELECT depot, sum(weight) AS total_weight FROM parcels GROUP BY depot",
    "chart": "SELECT depot, carrier, sum(weight) FROM parcels GROUP BY ALL ORDER BY 3 DESC",
    "recipients": {"Leeds": ["Ada <ada@example.com>", "bo@example.com"], "York": "cy@example.com"},
}


def configure(home, mailbox=None, **changes):
    smtp = mailbox and {"host": "127.0.0.1", "port": mailbox.port, "security": "none"}
    section = {"regions": ["Leeds", "York"], "sender": "reports@example.com", "smtp": smtp}
    home.configure(reports=section | {"send": {"parcels": REPORT | changes}})


@pytest.fixture
def loaded(home, mailbox):
    configure(home, mailbox)
    home.load("a.csv", HEADER + "Leeds,Swift,1200\nLeeds,Heron,34\nYork,Otter,777\n", table=TABLE)
    return home


def send(home, region="Leeds"):
    return [each.status for each in send_report(home.pipeline, "parcels", region).deliveries]


def bodies(message):
    return [message.get_body([kind]).get_content() for kind in ("plain", "html")]


def test_each_recipient_gets_their_own_region_only(loaded, mailbox):
    assert send(loaded) + send(loaded, "York") == ["sent"] * 3
    assert mailbox.recipients == [["ada@example.com"], ["bo@example.com"], ["cy@example.com"]]
    ada, _, cy = mailbox.messages
    assert (ada["Subject"], cy["Subject"]) == ("Parcels: Leeds", "Parcels: York")
    for body in bodies(ada):
        assert all(text in body for text in ("Hello Ada,", "Total weight", "1,234", "Swift", "1,200"))
        assert not any(text in body for text in ("Otter", "777", "York", "Commentary"))
    assert all("777" in body and "Swift" not in body for body in bodies(cy))


@pytest.mark.both_ledgers
def test_only_changed_figures_are_sent_even_by_racing_runs(loaded, mailbox):
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(send, [loaded, loaded])) == [["sent"] * 2, ["unchanged"] * 2]
    send(loaded, "York")
    loaded.load("b.csv", HEADER + "York,Otter,3\n", table=TABLE)
    assert (send(loaded), send(loaded, "York")) == (["unchanged"] * 2, ["sent"])
    assert "Total weight: 780" in bodies(mailbox.messages[-1])[0]
    # The last word a recipient has must be the true one, also when it was true before.
    loaded.load("c.csv", HEADER + "York,Otter,-3\n", table=TABLE, partner="acme")
    assert send(loaded, "York") == ["sent"]
    assert len({message["Message-ID"] for message in mailbox.messages}) == len(mailbox.messages) == 5


def test_a_crash_before_the_record_repeats_the_message_id(loaded, mailbox, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(sent_records, "record", lambda *_: 1 / 0)
        send(loaded, "York")
    assert send(loaded, "York") == ["sent"]
    first, second = mailbox.messages
    assert first["Message-ID"] == second["Message-ID"]


def test_a_refused_recipient_stops_no_other_and_is_tried_again(loaded, mailbox, monkeypatch):
    take = Mailbox.handle_DATA

    async def picky(self, server, session, envelope):
        return "552 Full" if "ada@example.com" in envelope.rcpt_tos else await take(self, server, session, envelope)

    with monkeypatch.context() as patch:
        patch.setattr(Mailbox, "handle_DATA", picky)
        result = CliRunner().invoke(main, ["report", "--region", "Leeds"])
    assert result.exit_code == 1
    assert "552 Full" in " ".join(result.output.split())
    assert send(loaded) == ["sent", "unchanged"]


def test_with_no_server_messages_are_written_and_can_be_mailed_later(loaded, mailbox):
    configure(loaded)
    result = CliRunner().invoke(main, ["report", "parcels", "--region", "York", "--json"])
    assert result.exit_code == 0
    raw, page = sorted((loaded.path / "outbox/parcels").iterdir())
    assert json.loads(result.stdout)[0]["deliveries"][0]["detail"] == str(page)
    message = email.message_from_bytes(raw.read_bytes(), policy=email.policy.default)
    assert bodies(message)[1].split() == page.read_text().split()
    assert send(loaded, "York") == ["unchanged"]
    configure(loaded, mailbox)
    assert send(loaded, "York") == ["sent"]


def test_commentary_comes_from_the_regions_prompt_and_stays_text(loaded, mailbox, llm_server):
    loaded.configure(llm=llm_server.settings())
    loaded.load("b.csv", HEADER + "Leeds,<b>Kite</b> kite@example.com,9000000\n", table=TABLE)
    loaded.write("prompts/reports/parcels/Leeds.md", "Mind the vans.", loaded.path)
    llm_server.reply({"commentary": "<i>Heavy</i> {{ 6 * 7 }}"})
    send(loaded)
    send(loaded)
    send(loaded, "York")
    leeds, york = llm_server.requests
    assert "Mind the vans." in leeds.text and "Otter" not in leeds.text and "kite@" not in leeds.text
    assert leeds.fenced("figures")["figures"] == {"total_weight": 9_001_234}
    assert "Mind the vans." not in york.text and "three or four sentences" in york.text
    text, html = bodies(mailbox.messages[0])
    assert "<i>Heavy</i> {{ 6 * 7 }}" in text
    assert "&lt;i&gt;Heavy&lt;/i&gt; {{ 6 * 7 }}" in html and "&lt;b&gt;Kite" in html


def test_commentary_is_written_on_stand_ins_that_are_put_back(loaded, mailbox, llm_server):
    configure(loaded, mailbox, figures="SELECT depot, 3 AS vans, 52000 AS top_salary FROM parcels GROUP BY depot")
    loaded.configure(llm=llm_server.settings())
    llm_server.reply({"commentary": "[hidden 2] leads, on [hidden 1]."})
    send(loaded, "York")
    told = llm_server.requests[0].fenced("figures")
    assert (told["figures"], told["chart"]) == ({"vans": 3, "top_salary": "[hidden 1]"}, [["[hidden 2]", 777]])
    assert "Otter leads, on 52,000." in bodies(mailbox.messages[0])[0]


@pytest.mark.parametrize(("send_values", "asked"), [(True, 1), (False, 0)])
def test_without_the_model_the_figures_go_alone(loaded, mailbox, llm_server, send_values, asked):
    loaded.configure(llm=llm_server.settings(attempts=1, send_values=send_values))
    llm_server.reply(Status(500))
    assert "no commentary" in send_report(loaded.pipeline, "parcels", "York").note
    assert len(llm_server.requests) == asked
    assert all("777" in body and "Commentary" not in body for body in bodies(mailbox.messages[0]))


def test_a_template_can_extend_the_default(loaded, mailbox):
    for suffix in ("txt", "html"):
        page = f'{{% extends "default/report.{suffix}" %}}{{% block opening %}}Kg {{{{ figures.total_weight }}}}'
        loaded.write(f"mail/own.{suffix}", page + "{% endblock %}", loaded.path)
    configure(loaded, mailbox, template="mail/own", title="Två\nrader", show={"Load": "{total_weight:.1f} kg"})
    send(loaded, "York")
    assert mailbox.messages[0]["Subject"] == "Två rader: York"
    assert all("Kg 777" in body and "777.0 kg" in body for body in bodies(mailbox.messages[0]))


def test_mistakes_are_named_and_nothing_is_sent(loaded, mailbox):
    for change, cause in [
        ({"figures": "SELECT sum(weight) FROM parcels"}, '`figures` has no column "depot"'),
        ({"chart": "SELECT carrier, weight FROM parcels"}, '`chart` has no column "depot"'),
        ({"figures": "FROM parcels"}, "gives 2 rows"),
        ({"figures": "SELECT nothing FROM parcels"}, "`figures` failed"),
        ({"figures": "SELECT 'x' AS depot FROM range(200000)"}, "more than 100,000 rows"),
        ({"chart": "SELECT depot, weight, carrier FROM parcels"}, "a label and a number"),
        ({"show": {"Load": "{wieght}"}}, "The figures are: total_weight"),
        ({"template": "gone"}, "gone.txt is missing"),
    ]:
        configure(loaded, mailbox, **change)
        with pytest.raises(PipelineError, match=f"reports.send.parcels: .*{cause}"):
            send(loaded)
    assert not mailbox.messages


def test_a_report_waits_for_its_table(home):
    configure(home)
    result = CliRunner().invoke(main, ["report"])
    assert result.exit_code == 3
    assert "no table post.parcels yet" in result.output
