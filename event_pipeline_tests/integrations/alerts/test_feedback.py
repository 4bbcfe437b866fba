import io
import random
import socket
from contextlib import nullcontext
from unittest.mock import Mock

import openpyxl
import pytest

import event_pipeline
from event_pipeline.core.repair.forget.request import Forget
from event_pipeline.core.views.quarantine import name_for_partner
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.alerts.feedback import records
from event_pipeline.integrations.alerts.feedback.delivery import send_feedback
from event_pipeline.ledger import commits, files
from event_pipeline.ledger.file_record import FileRecord, State, with_changes
from event_pipeline.smtp import MailServer
from event_pipeline.web import loads
from event_pipeline_tests.core.declared import payments as declared
from event_pipeline_tests.core.repair.forget.test_forget import marked, traces
from event_pipeline_tests.homes import TABLE, sales, zipped
from event_pipeline_tests.web.visitors import Visitor

pytest_plugins = ["event_pipeline_tests.message_servers"]

ACME = "data@acme.example"


def address(home, port, partners=None, **more):
    smtp = {"host": "127.0.0.1", "port": port, "security": "none"}
    section = {"sender": "Data <us@example.com>", "smtp": smtp, "partners": partners or {"acme": ACME}}
    home.configure(alerts={"feedback": section | more})


def faulty(first, price="TBD"):
    """Its last line, the 32nd, is refused."""
    return sales(first, 30) + f"{first + 30},item 1,{price},2025-03-14\n"


def cells(source):
    return list(openpyxl.load_workbook(source).active.iter_rows())


def attached(message):
    [part] = message.iter_attachments()
    return io.BytesIO(part.get_content())


def rows(message):
    return [tuple(cell.value for cell in row) for row in cells(attached(message))[1:]]


def places(mailbox):
    return [[row[:2] for row in rows(message)] for message in mailbox.messages]


def text(message):
    return message.get_body().get_content()


def statuses(home):
    with home.pipeline.ledger.read() as db:
        return [mail.status for mail in records.newest(db)]


@pytest.fixture
def shop(home, mailbox):
    home.load("first.csv", sales(1, 20))
    address(home, mailbox.port)
    return home


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.mark.both_ledgers
def test_a_partner_gets_the_report_once(home, mailbox, cli, tmp_path):
    home.load("old.csv", sales(1, 20))
    assert "No partner has an address" in cli("feedback").stdout
    address(home, mailbox.port, note="Ring us on 0113.")
    path = home.write("secret#folder/march.csv", faulty(100))
    for _ in range(2):
        cli("ingest", path, "--partner", "acme", "--table", TABLE)
    home.send("copy.csv", faulty(100))

    [message] = mailbox.messages
    assert (mailbox.recipients, message["Subject"]) == ([[ACME]], "1 row of your file could not be loaded")
    assert rows(message) == [("march.csv", 32, 'price: "TBD" is not a number', "130,item 1,TBD,2025-03-14")]
    assert "1 row refused, 30 loaded" in text(message) and text(message).strip().endswith("Ring us on 0113.")
    assert "folder" not in text(message)
    cli("quarantine", TABLE, "--partner", "acme", "-o", tmp_path / "report.xlsx")
    by_hand, mailed = (
        [[c.value for c in row] for row in cells(each)] for each in (tmp_path / "report.xlsx", attached(message))
    )
    assert by_hand == mailed
    [listed] = cli.json("feedback")
    assert (listed["status"], listed["recipients"], listed["text"].split()) == ("sent", ACME, text(message).split())
    assert "march.csv" in cli("feedback", "--full").stdout


def test_one_mail_for_each_partner_of_a_batch_with_only_their_rows(shop, mailbox):
    shop.load("first.csv", sales(5000, 20), partner="globex")
    shop.load("first.csv", sales(6000, 20), partner="silent")
    address(shop, mailbox.port, {"acme": ACME, "globex": ["a@globex.example", "b@globex.example"]})
    inbox = shop.path / "inbox"
    for number in range(1, 23):
        shop.write(f"acme/{number}.csv", faulty(100 * number), inbox)
    shop.write("globex/g.zip", zipped(one=faulty(7000, "GLX"), two=sales(8000, 9)), inbox)
    shop.write("silent/s.csv", faulty(9000, "SLT"), inbox)

    shop.ingest(inbox, partner=None)

    mails = {tuple(to): message for to, message in zip(mailbox.recipients, mailbox.messages, strict=True)}
    acme, globex = mails[(ACME,)], mails["a@globex.example", "b@globex.example"]
    assert len(mailbox.messages) == 2 and "and 2 more files" in text(acme)
    assert [row[2] for row in rows(acme)] == ['price: "TBD" is not a number'] * 22
    assert [row[:3] for row in rows(globex)] == [("g.zip#one.csv", 32, 'price: "GLX" is not a number')]


def test_a_mail_waits_for_the_rest_of_its_batch(shop, mailbox, monkeypatch):
    monkeypatch.setattr(shop, "around_work", nullcontext)
    send_feedback(shop.pipeline)
    _, second = shop.ingest(shop.write("a.csv", faulty(100)), shop.write("b.csv", faulty(200)))
    for state in (State.RELEASED, State.LOADED):
        assert not mailbox.messages
        with shop.pipeline.ledger.write() as db:
            files.save(db, [with_changes(file, {"state": state}) for file in files.find(db, id=second.id)])
        send_feedback(shop.pipeline)
    assert places(mailbox) == [[("a.csv", 32), ("b.csv", 32)]]


def test_rows_that_are_no_fault_are_not_mailed(shop, mailbox):
    assert shop.load("a.csv", sales(100, 9) + sales(110, 9) + "Total,,,\n").rows.quarantined == 2
    shop.configure(formats={"plain": {"leave_out": ["Memo*"]}}, partners={"acme": {"format": "plain"}})
    assert shop.load("b.csv", faulty(200) + "Memo one,x,y,z\n" + sales(300, 9)).rows.quarantined == 3
    assert places(mailbox) == [[("b.csv", 32)]]


@pytest.mark.both_ledgers
def test_the_backlog_is_not_mailed_even_if_it_comes_back(home, mailbox):
    home.load("first.csv", sales(1, 20))
    home.load("a.csv", faulty(100))
    home.load("b.csv", faulty(200))
    home.approve(home.unload("b.csv"))
    address(home, mailbox.port)
    home.load("c.csv", faulty(300))
    home.restore("b.csv")
    home.configure(alerts=None)
    home.load("d.csv", faulty(400))
    address(home, mailbox.port)
    home.load("e.csv", faulty(500))
    assert len(home.quarantined()) == 5
    assert places(mailbox) == [[("c.csv", 32)], [("e.csv", 32)]]


def test_a_process_with_older_settings_does_not_turn_it_off(home, mailbox, closed_port, cli):
    home.load("first.csv", sales(1, 20))
    with event_pipeline.Home(home.path) as older:
        address(home, closed_port)
        home.load("a.csv", faulty(100))
        older.ingest(home.write("b.csv", sales(200, 5)), partner="acme", table=TABLE)
    address(home, mailbox.port)
    assert cli.json("feedback", "--send")["sent"] == ["acme"]


def test_repairs_that_refuse_the_same_rows_send_nothing(shop, mailbox):
    shop.load("a.csv", faulty(100))
    shop.load("finer.csv", sales(200, 5).replace(".25", ".255"))
    shop.approve(shop.unload("a.csv"))
    shop.restore("a.csv")
    shop.approve(shop.remap(TABLE, partner="acme", new={"item": "article"}))
    shop.approve(shop.rollback(TABLE, to=2))
    assert len(shop.quarantined()) == 1
    assert places(mailbox) == [[("a.csv", 32)]]


def test_a_new_rule_mails_only_the_rows_that_it_newly_refuses(home, mailbox):
    declared.declare(home)
    more = declared.payment(90, amount="5000"), declared.payment(91, amount="900")
    declared.load(home, "a.csv", declared.payments(range(40), *more))
    address(home, mailbox.port, {"leeds": ACME})
    tight = declared.INTENT.replace("to 1000", "to 500")
    for intent in (tight, declared.INTENT, tight):
        declared.declare(home, intent)
    [message] = mailbox.messages
    assert [row[1:3] for row in rows(message)] == [(43, 'amount: "900" is out of range (Range: -1000 to 500)')]


@pytest.mark.parametrize(("quote_rules", "values"), [(True, "invoice, refund"), (False, "ask us")])
def test_a_rule_that_names_another_partner_is_withheld(home, mailbox, quote_rules, values):
    declared.declare(home, declared.INTENT.replace("that paid.", "that paid.\n  Values: Leeds, North York (City)"))
    address(home, mailbox.port, {"leeds": ACME, "north_york": "y@york.example"}, quote_rules=quote_rules)
    declared.load(home, "a.csv", declared.payments(range(40), declared.payment(90, payer="Hull", kind="gift")))
    assert rows(mailbox.messages[0])[0][2] == (
        'payer: "Hull" is not an allowed value (Values: ask us); '
        f'kind: "gift" is not an allowed value (Values: {values})'
    )


@pytest.mark.parametrize(
    ("mode", "step"),
    [
        ({"mode": "auto"}, "each whole file again"),
        ({"mode": "by_name"}, "each whole file again"),
        ({"mode": "append"}, "send only them"),
        ({"mode": "upsert", "key": ["sale_id"]}, "send only them"),
        ({"mode": "snapshot"}, "a complete file"),
    ],
)
def test_the_next_step_suits_the_write_mode(shop, mailbox, mode, step):
    shop.configure(tables={TABLE: mode})
    shop.load("a.csv", faulty(100))
    assert step in text(mailbox.messages[0])


def test_mail_waits_for_a_server_that_is_down(shop, mailbox, closed_port, cli):
    address(shop, closed_port)
    loaded = cli("ingest", shop.write("a.csv", faulty(100)), "--partner", "acme", "--table", TABLE)
    assert "The mail to acme is not sent yet" in loaded.stderr
    shop.load("b.csv", faulty(200))
    shop.load("mended.csv", faulty(300, "SOON"))
    shop.replay(TABLE, fixes=[("price", "SOON", "1.25")])
    assert "not sent yet" in cli("feedback", "--send", code=1).stdout
    assert "The next try is at" in " ".join(cli("feedback").stdout.split())
    assert "look at the last mail to acme" in cli("doctor", code=1).stdout

    address(shop, mailbox.port)
    assert not send_feedback(shop.pipeline).sent
    assert [cli.json("feedback", "--send")["sent"] for _ in range(2)] == [["acme"], []]
    assert (places(mailbox), statuses(shop)) == ([[("a.csv", 32), ("b.csv", 32)]], ["sent"])


def test_rows_that_left_before_their_mail_are_told_if_they_return(shop, mailbox, closed_port, cli):
    address(shop, closed_port)
    shop.load("a.csv", faulty(100))
    shop.approve(shop.unload("a.csv"))
    address(shop, mailbox.port)
    cli("feedback", "--send")
    assert statuses(shop) == ["cancelled"]
    shop.restore("a.csv")
    assert places(mailbox) == [[("a.csv", 32)]]


@pytest.mark.parametrize(("owner", "step"), [(commits, "finish"), (MailServer, "send"), (records, "change")])
def test_a_crash_loses_no_mail(shop, mailbox, cli, monkeypatch, owner, step):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, step, Mock(side_effect=KeyboardInterrupt))
        shop.send("a.csv", faulty(100))
    cli("feedback", "--send")
    assert places(mailbox) == [[("a.csv", 32)]]


def test_a_mail_that_is_repeated_after_a_crash_keeps_its_id(shop, mailbox, cli, monkeypatch):
    send = MailServer.send

    def send_and_die(*arguments):
        send(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(MailServer, "send", send_and_die)
        shop.send("a.csv", faulty(100))
    cli("feedback", "--send")
    first, second = mailbox.messages
    assert first["Message-ID"] == second["Message-ID"]


def test_a_refused_address_holds_up_nobody_else(shop, mailbox, cli):
    async def check(server, session, envelope, to, options):
        if to.startswith("left"):
            return "550 No such user"
        envelope.rcpt_tos.append(to)
        return "250 OK"

    mailbox.handle_RCPT = check
    address(shop, mailbox.port, {"acme": "left@acme.example", "globex": ["left@globex.example", "b@globex.example"]})
    shop.load("a.csv", faulty(100))
    shop.load("g.csv", faulty(200), partner="globex")
    globex, acme = cli.json("feedback")
    assert (acme["status"], globex["status"], mailbox.recipients) == ("waiting", "sent", [["b@globex.example"]])
    assert "refused left@globex.example: 550" in globex["error"] and "550 No such user" in acme["error"]


def test_a_table_that_cannot_be_read_holds_up_nobody_else(shop, mailbox, monkeypatch):
    address(shop, mailbox.port, {"acme": ACME, "globex": "g@globex.example"})
    shop.load("first.csv", sales(1, 20), partner="globex", table="shop.other")
    monkeypatch.setattr(shop, "around_work", nullcontext)
    shop.load("a.csv", faulty(100))
    shop.load("g.csv", faulty(200), partner="globex", table="shop.other")
    [part] = shop.settings.state.glob("warehouse/shop_quarantine*/sales/**/*.parquet")
    part.unlink()
    done = send_feedback(shop.pipeline)
    assert (done.sent, list(done.faults)) == (["globex"], ["acme"])


@pytest.mark.parametrize(
    ("origin", "part", "name"),
    [
        ("/srv/in#1/other/a.csv", "", "a.csv"),
        ("s3://bucket/acme/b.zip", "#march/a.xlsx#Sheet 1", "b.zip#march/a.xlsx#Sheet 1"),
        ("https://example.com/exports/a.csv?key=a/b", "", "a.csv"),
        ("https://example.com", "", "download"),
    ],
)
def test_a_file_is_named_without_its_place(origin, part, name):
    file = FileRecord(feed="", partner="", origin=origin, fingerprint="", size=0, uri=origin + part, arrived_at=None)
    assert name_for_partner(file) == name


def test_names_and_cells_stay_text(shop, mailbox):
    name = "=cmd()\r\nBcc: x@example.com =?utf-8?q?=0A?=.csv"
    shop.load(name, sales(100, 30) + '"=HYPERLINK(""x"")",item 1,1.25,2025-03-14\n')
    [message] = mailbox.messages
    assert mailbox.recipients == [[ACME]] and "cmd" not in str(message.items())
    assert "\nBcc" not in text(message)
    file, _, problem, row = cells(attached(message))[1]
    assert file.value.startswith("=cmd") and "HYPERLINK" in row.value
    assert {cell.data_type for cell in (file, problem, row)} == {"s"}


@pytest.mark.parametrize("wrong", ["a@example.com\r\nBcc: b@example.com", "a@example.com, b@example.com", "", []])
def test_an_address_is_one_address(home, mailbox, wrong):
    with pytest.raises(PipelineError, match=r"alerts\.feedback\.partners\.acme"):
        address(home, mailbox.port, {"acme": wrong})


@pytest.mark.parametrize("limit", [{"max_rows": 4}, {"max_attachment_bytes": 50_000}])
def test_the_attachment_is_limited_and_every_file_has_a_share(shop, mailbox, limit):
    address(shop, mailbox.port, **limit)
    noise = random.Random(1)
    wide = "".join(f"{n},{noise.randbytes(20_000).hex()},TBD,2025-03-14\n" for n in range(30))
    shop.ingest(shop.write("a.csv", sales(1000, 2000) + wide), shop.write("b.csv", faulty(100)), yes=True)
    [message] = mailbox.messages
    assert len(attached(message).getvalue()) <= 50_000 and rows(message)[-1][:2] == ("b.csv", 32)
    assert message["Subject"].startswith("31 rows") and f"only {len(rows(message))} of them" in text(message)
    assert not send_feedback(shop.pipeline).sent


@pytest.mark.both_ledgers
def test_forget_erases_what_was_sent_and_cancels_what_waits(home, mailbox, closed_port, cli, monkeypatch):
    home.load("first.csv", sales(1, 20))
    address(home, mailbox.port, {"gone": "g@example.com"})
    home.load("a.csv", marked(10) + "bad,row\n", partner="gone")
    address(home, closed_port, {"gone": "g@example.com"})
    home.load("b.csv", faulty(500), partner="gone")
    assert statuses(home) == ["waiting", "sent"]
    address(home, mailbox.port, {"gone": "g@example.com"})

    plan = home.forget("gone")
    assert any("mailed to the partner" in note for note in plan.notes)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Forget, "_seal", Mock(side_effect=KeyboardInterrupt))
        home.approve(plan)
    cli("feedback", "--send")
    home.approve(plan)
    cli("feedback", "--send")

    assert (len(mailbox.messages), statuses(home)) == (1, [])
    with home.pipeline.ledger.read() as db:
        assert not db.execute(records.known.select()).all()
    home.configure(alerts=None)
    assert traces(home) == []


def test_a_load_from_the_page_is_mailed(shop, mailbox, monkeypatch):
    monkeypatch.setattr(loads, "RETRY_SECONDS", 60)
    held = shop.send("a.csv", sales(100, 30, ",courier", ",Swift Post") + "9,item 1,TBD,2025-03-14,Swift Post\n")
    assert not mailbox.messages
    Visitor(shop).decide(held.plan)
    assert places(mailbox) == [[("a.csv", 32)]]


def test_the_sensor_mails_what_a_run_refused(dagster, home, mailbox, monkeypatch):
    home.load("first.csv", sales(1, 20))
    home.load("old.csv", faulty(500))
    assert "send_feedback" not in [sensor.name for sensor in dagster.defs.sensors]
    address(home, mailbox.port)
    monkeypatch.setattr(home, "around_work", nullcontext)
    assert dagster.launch(dagster.batch(b=faulty(100))).success
    assert [dagster.tick("send_feedback").skip_message for _ in range(2)] == ["Sent 1 mail.", "Nothing is due."]
    assert places(mailbox) == [[("b.csv", 32)]]


def test_trying_it_sends_partners_nothing(home, mailbox, cli):
    home.load("first.csv", sales(1, 20))
    home.load("a.csv", faulty(100))
    address(home, mailbox.port, {"Acme": ACME, "globex": "g@globex.example"})
    said = " ".join(cli("doctor", code=1).stdout.split())
    assert 'Its files call it "acme"' in said and "sign in to the mail server for partners" in said
    cli("feedback", "--test", "me@example.com")
    cli("feedback", "--test", "me@example.com", "--partner", "acme")
    assert "must not get" in cli("feedback", "--test", "G@globex.example", "--partner", "acme", code=1).stderr
    assert "one address" in cli("feedback", "--test", "nobody", code=2).stderr
    assert (mailbox.recipients, statuses(home)) == ([["me@example.com"]] * 2, [])
    assert places(mailbox) == [[("example.csv", 2)], [("a.csv", 32)]]
