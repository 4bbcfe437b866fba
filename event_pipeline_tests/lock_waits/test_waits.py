import _thread
import json
import re
import signal
import socket
import sys
import threading
from contextvars import copy_context
from functools import partial

import dagster as dg
import pytest
import sqlalchemy as sa
from dagster._core.definitions.instigation_logger import InstigationLogger

import event_pipeline
from event_pipeline.core.repair import proposals
from event_pipeline.defs.instance import open_instance
from event_pipeline.defs.runner import DagsterRunner
from event_pipeline.errors import Locked, PipelineError
from event_pipeline.ledger import erasure, repairs
from event_pipeline.ledger.database import Ledger
from event_pipeline.lock_waits.patience import Patience
from event_pipeline.web import loads
from event_pipeline.web.app import create_app
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.lock_waits.conftest import SECRET
from event_pipeline_tests.web.visitors import Visitor

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who holds a file's lock")
on_postgresql = pytest.mark.parametrize("ledger_kind", ["postgresql"], indirect=True)


def impatient(home, seconds=0.4):
    storage = home.settings.storage.model_dump(exclude_unset=True) | {"lock_wait_seconds": seconds}
    home.configure(storage=storage)


def ingest(home, warn, name="b.csv"):
    with event_pipeline.Home(home.path, warn=warn) as opened:
        [receipt] = opened.ingest(home.write(name, sales(11, 5)), table=TABLE, partner="acme", yes=True)
    return receipt.status


class Releasing(list):
    """A `warn` that ends the holders."""

    def __init__(self, holders):
        self._holders = holders

    def __bool__(self):
        return True

    def __call__(self, message):
        self.append(message)
        self._holders.release()


@pytest.mark.both_ledgers
@pytest.mark.parametrize(
    ("lock", "how_long", "doing"),
    [
        ("", "up to 120 s", "has locked the ledger"),
        (f"table {TABLE}", "as long as it takes", f"is writing or checking the table {TABLE}"),
        ("migration", "as long as it takes", "is opening the ledger, or migrating it"),
    ],
)
def test_a_wait_is_told_once_and_the_work_then_goes_on(home, holders, capfd, lock, how_long, doing):
    holder, said = holders.command(home, lock), Releasing(holders)

    assert ingest(home, said) == "loaded"

    [line] = said
    assert line.startswith(f"Waiting {how_long} for ") and f"which {doing}" in line
    assert re.search(rf"\b{holder.pid}\b", line) and "event-pipeline ingest" in line and re.search(r"\d\d:\d\d", line)
    assert capfd.readouterr() == ("", "")


@pytest.mark.both_ledgers
def test_a_command_that_gives_up_says_why_and_loses_nothing(home, holders, cli):
    impatient(home)
    words = ("ingest", home.write("a.csv", sales(1, 5)), "--table", TABLE, "--yes", "--json")
    holder = holders.command(home)

    result = cli(*words, code=1)

    waiting, error = result.stderr.splitlines()
    assert waiting.startswith("Waiting up to 0.4 s") and error == f"Error: {json.loads(result.stdout)['error']}"
    assert str(holder.pid) in error and "Nothing is lost" in error
    holders.release()
    assert cli(*words).stderr == "" and len(home.rows()) == 5


@pytest.mark.both_ledgers
@pytest.mark.parametrize("lock", ["", "intake"])
def test_ctrl_c_ends_a_wait(home, holders, lock, request):
    # A job in the background starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(partial(signal.signal, signal.SIGINT, before))
    holder = holders.command(home, lock)

    with pytest.raises(KeyboardInterrupt):
        ingest(home, lambda _: threading.Timer(0.05, _thread.interrupt_main).start())

    assert holder.poll() is None


@pytest.mark.parametrize(
    ("database", "statements", "doing"),
    [
        ("ledger.db", ["BEGIN IMMEDIATE"], "has locked the ledger"),
        ("ledger.db", ["PRAGMA locking_mode = EXCLUSIVE", "BEGIN EXCLUSIVE"], "has locked the ledger"),
        ("ledger.db", ["PRAGMA journal_mode = DELETE", "BEGIN", "SELECT * FROM files"], "keeps reading the ledger"),
        ("catalog.db", ["BEGIN IMMEDIATE"], "has locked the Iceberg catalog"),
        ("catalog.db", ["BEGIN EXCLUSIVE"], "has locked the Iceberg catalog"),
        ("catalog.db", ["BEGIN", "SELECT * FROM iceberg_tables"], "keeps reading the Iceberg catalog"),
    ],
)
def test_another_program_in_a_sqlite_file_is_named_and_fails_no_file(home, holders, database, statements, doing):
    impatient(home, 0.2)
    home.load("a.csv", sales(1, 5))
    home.close()
    path = home.settings.state / database
    holder = holders.transaction(path, *statements)

    with pytest.raises(Locked, match=rf"process {holder.pid} \(python.*which {doing} {path}") as raised:
        ingest(home, None)

    assert SECRET not in str(raised.value)
    holders.release()
    home.reopen()
    assert "failed" not in {receipt.status for receipt in home.files()}
    assert ingest(home, None) == "loaded" and len(home.rows()) == 10


def test_a_commit_to_the_catalog_outlasts_a_reader(home, holders):
    home.load("a.csv", sales(1, 5))
    holders.transaction(home.settings.state / "catalog.db", "BEGIN", "SELECT * FROM iceberg_tables")

    assert ingest(home, said := Releasing(holders)) == "loaded"

    assert len(said) == 1 and len(home.rows()) == 10


@on_postgresql
@pytest.mark.parametrize(
    ("table", "mode", "role"),
    [
        ("files", "SHARE", "the ledger"),
        ("ledger_version", "ACCESS EXCLUSIVE", "the ledger"),
        ("iceberg_tables", "SHARE", "the Iceberg catalog"),
        ("iceberg_tables", "ACCESS EXCLUSIVE", "the Iceberg catalog"),
    ],
)
def test_an_open_transaction_in_postgresql_is_named_with_no_password(home, holders, table, mode, role):
    plain = sa.make_url(home.settings.storage.ledger)
    password = plain.password or SECRET
    url = plain.set(password=password).update_query_dict({"password": password}).render_as_string(False)
    home.configure(storage={"ledger": url, "catalog": {"uri": url}, "lock_wait_seconds": 0.4})
    home.load("a.csv", sales(1, 5))
    holders.transaction(url, "BEGIN", f"LOCK TABLE {table} IN {mode} MODE -- {SECRET}")
    said = []

    with pytest.raises(Locked, match=rf"\(psql, user .* table {table} of {role} .*pg_terminate_backend") as raised:
        ingest(home, said.append)

    assert len(said) == 1 and not re.search(f"{SECRET}|:{password}", f"{said} {raised.value}")
    holders.release()
    assert "failed" not in {receipt.status for receipt in home.files()}
    assert ingest(home, None) == "loaded" and len(home.rows()) == 10


@on_postgresql
def test_a_statement_that_is_only_slow_is_left_alone(home, tmp_path):
    ledger = Ledger(home.settings.storage.ledger, tmp_path, Patience((said := []).append, 0.1))

    with ledger.read() as db:
        db.execute(sa.select(sa.func.pg_sleep(0.5)))

    assert said == []
    ledger.engine.dispose()


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql+psycopg://ada:{SECRET}@127.0.0.1:PORT/ledger?password={SECRET}",
        f"postgresql+psycopg://ada:x@{SECRET}@127.0.0.1:PORT/ledger",
        f"postgresql+psycopg://ada:{SECRET}/ledger",
    ],
)
def test_a_ledger_that_cannot_be_opened_shows_no_password(tmp_path, url):
    with socket.socket() as unheard, pytest.raises(PipelineError) as raised:
        unheard.bind(("127.0.0.1", 0))
        Ledger(url.replace("PORT", str(unheard.getsockname()[1])), tmp_path)

    assert SECRET not in str(raised.value)


@pytest.mark.both_ledgers
def test_free_locks_cost_no_thread_or_write_each(home, monkeypatch):
    ledger, started, start = home.pipeline.ledger, [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: started.append(thread) or start(thread))

    for _ in range(10):
        with ledger.locks.hold("a"), ledger.write() as db:
            db.execute(sa.select(1))

    assert len(started) <= (2 if ledger.engine.dialect.name == "postgresql" else 0)
    assert not any(path.stat().st_size for path in home.settings.state.glob("locks/*"))


def test_what_follows_a_wait_that_ran_out_does_not_wait_again(home, holders):
    ledger = Ledger(None, home.settings.state, patience := Patience((said := []).append, 0.3))
    holders.transaction(home.settings.state / "ledger.db", "BEGIN IMMEDIATE")

    for patience.seconds in (0.3, 3600):
        with pytest.raises(Locked), ledger.write():
            pass

    assert len(said) == 1


def test_another_request_has_a_wait_of_its_own(home, holders):
    ledger = Ledger(None, home.settings.state, Patience((said := []).append, 0.3))
    holders.transaction(home.settings.state / "ledger.db", "BEGIN IMMEDIATE")

    def request():
        with pytest.raises(Locked), ledger.write():
            pass

    for _ in range(2):
        copy_context().run(request)

    assert len(said) == 2


def test_wiping_names_whoever_keeps_reading(home, holders):
    impatient(home, 0.2)
    holder = holders.transaction(home.settings.state / "ledger.db", "BEGIN", "SELECT * FROM files")

    with pytest.raises(Locked, match=rf"process {holder.pid} .* keeps reading the ledger .*forget --finish"):
        erasure.wipe_ledger(home.pipeline.ledger)


def test_a_lock_does_not_close_a_repair_that_waits(home, monkeypatch):
    home.load("a.csv", sales(1, 5))
    plan = home.rename(TABLE, "item", "article")

    def locked(*_):
        raise Locked("Gave up.")

    monkeypatch.setattr(proposals, "draft_repair", locked)
    with pytest.raises(Locked):
        proposals.renew(home.pipeline, plan.id, home.stored_plan(plan.id), "open")

    with home.pipeline.ledger.read() as db:
        assert plan.id in repairs.at(db, "open")


def test_doctor_names_the_holder(home, holders):
    holder = holders.transaction(home.settings.state / "ledger.db", "BEGIN IMMEDIATE")

    [problem] = [each.problem for each in home.doctor(timeout=2) if each.problem and each.tried.startswith("ledger")]

    assert f"process {holder.pid}" in problem


def test_the_review_page_says_who_is_in_the_way(home, holders, monkeypatch):
    monkeypatch.setattr(loads, "RETRY_SECONDS", 60)
    impatient(home)
    plan, said = home.send("a.csv", sales(1, 5)).plan, []
    visitor = Visitor(home, create_app(event_pipeline.Home(home.path, warn=said.append), None))
    form = visitor.open(f"/plans/{plan}")
    holder = holders.transaction(home.settings.state / "ledger.db", "BEGIN IMMEDIATE")

    page = visitor.submit(form, f"/plans/{plan}/approve")

    assert page.status >= 400 and f"waiting for process {holder.pid}" in page.text and len(said) == 1
    holders.release()
    visitor.decide(plan)
    assert len(home.rows()) == 5


@on_postgresql
def test_a_page_that_cannot_be_read_offers_another_try(home, holders):
    impatient(home)
    visitor = Visitor(home)
    holders.transaction(home.settings.storage.ledger, "BEGIN", "LOCK TABLE files")

    page = visitor.open("/files")

    assert page.status == 503 and "has locked the table files" in page.text and "Try again" in page.text


def test_dagster_logs_the_waits_of_runs_and_ticks(home, holders, dagster, monkeypatch):
    impatient(home)
    batch, ticked = dagster.batch(a=sales(1, 5)), []
    home.write("acme/b.csv", sales(11, 5), home.path / "inbox")
    monkeypatch.setattr(InstigationLogger, "warning", lambda _, message: ticked.append(message))
    holder = holders.transaction(home.settings.state / "ledger.db", "BEGIN IMMEDIATE")

    result = dagster.launch(batch)
    with pytest.raises(dg.Failure, match=f"process {holder.pid}"):
        dagster.tick("watch")

    logged = [entry.user_message for entry in dagster.instance.all_logs(result.run_id)]
    assert ticked[0].startswith(f"Waiting up to 0.4 s for process {holder.pid}") and ticked[0] in logged
    assert f"waiting for process {holder.pid} (python" in result.failure_data_for_node("inbox__raw_feed").error.message


def test_a_command_s_run_logs_its_wait_too(home, holders, dagster):
    holders.command(home, "archive")

    with event_pipeline.Home(home.path, warn=(said := Releasing(holders))) as opened:
        batch = dagster.batch(a=sales(1, 5))
        DagsterRunner().run_batch(opened.pipeline, batch)

    [run] = dagster.instance.get_runs()
    assert said[0] in [entry.user_message for entry in dagster.instance.all_logs(run.run_id)]


def test_dagster_s_own_storage_is_waited_for_aloud(home, holders, dagster):
    impatient(home, 0.2)
    dagster.instance.get_runs()
    holder = holders.transaction(home.settings.state / "dagster/history/runs.db", "BEGIN IMMEDIATE")

    with pytest.raises(Locked, match=rf"process {holder.pid} .* has locked Dagster's storage"):
        open_instance(home.pipeline.ledger, home.settings)
