"""What is asked every few seconds, and a partner's page, cost no more for other files in the ledger."""

from collections import Counter

import dagster as dg
import pytest
import sqlalchemy as sa

from event_pipeline.core.failures import retries
from event_pipeline.core.intake.repeated_listings import batches_before
from event_pipeline.core.views.feeds import lineage
from event_pipeline.ledger import files, tables
from event_pipeline.ledger.database import now
from event_pipeline.ledger.file_record import State
from event_pipeline_tests.defs.deployments import dagster  # noqa: F401
from event_pipeline_tests.defs.test_rule_checks import TABLE, declare, load, too_large
from event_pipeline_tests.drive_server import serving
from event_pipeline_tests.web.visitors import Visitor

COPIES = 5000


def copy_first_file(home, count, **changed):
    with home.pipeline.ledger.write() as db:
        [file] = files.find(db, limit=1)
        row = files._to_row(file) | {"batch": "long ago", "breaches": None, "rows_quarantined": 0} | changed
        db.execute(tables.files.insert(), [row | {"origin": f"/gone/{number}"} for number in range(count)])


@pytest.fixture
def long_statements():
    """Those that took SQLite more steps than there are copies. Going through a row takes several."""
    steps, running = Counter(), [""]

    def count(connection, cursor, statement, *_):
        running[0] = statement
        if connection.dialect.name == "sqlite":
            cursor.connection.set_progress_handler(lambda: steps.update({running[0]: 100}), 100)

    def found():
        return [statement for statement, count in steps.items() if count > COPIES and "FROM files" in statement]

    sa.event.listen(sa.Engine, "before_cursor_execute", count)
    yield steps, found
    sa.event.remove(sa.Engine, "before_cursor_execute", count)


@pytest.fixture
def port():
    """Of a server that nothing is due to be sent to."""
    with serving(lambda call: (200, {}, {})) as url:
        yield int(url.rpartition(":")[2])


def test_no_sensor_goes_through_the_loaded_files(home, dagster, port, long_statements):  # noqa: F811
    declare(home)
    load(home, "a.csv", too_large(0, 1))
    feedback = {"sender": "us@example.test", "partners": {"leeds": ["them@example.test"]}}
    alerts = {
        "channels": {"team": {"url": f"json://127.0.0.1:{port}", "events": ["file_late"]}},
        "expected_hours": {"leeds": 24, "silent": 24},
        "feedback": feedback | {"smtp": {"host": "127.0.0.1", "port": port}},
    }
    home.configure(alerts=alerts, tables={"other.rows": {"mode": "snapshot"}})
    (home.path / "inbox").mkdir(exist_ok=True)
    home.write("b.csv", too_large(100, 1), home.path / "inbox" / "leeds")
    copy_first_file(home, COPIES)
    steps, found = long_statements
    repository = dagster.defs.get_repository_def()
    ours = {one.name: one for one in repository.sensor_defs if type(one) is dg.SensorDefinition}
    assert {"run_batches", "report_waiting", "report_commits", "send_alerts", "send_feedback"} <= set(ours)
    for _ in ("the first ticks note where they begin", "counted"):
        steps.clear()
        with dg.build_sensor_context(instance_ref=dagster.instance.get_ref(), repository_def=repository) as context:
            for sensor in ours.values():
                sensor.evaluate_tick(context)
    with home.pipeline.ledger.read() as db:
        [seen] = files.find(db, state=State.SEEN)
        assert files.find(db, origin=seen.origin, partner="leeds") and not files.find(db, state="held", partner="leeds")
    assert batches_before(home.pipeline.ledger, home.pipeline.settings, seen.batch) == []
    assert lineage(home.pipeline.ledger, home.pipeline.settings).tables == {TABLE: ["inbox"]}
    assert found() == []


def test_a_partners_page_goes_through_no_other_partners_files(home, long_statements):
    declare(home)
    load(home, "a.csv", too_large(0, 1))
    copy_first_file(home, COPIES, partner="busy")
    steps, found = long_statements
    steps.clear()
    assert Visitor(home).open("/partners/page", params={"name": "leeds"}).status == 200
    assert found() == []


def test_files_are_tried_again_a_few_at_a_time(home, monkeypatch):
    declare(home)
    load(home, "a.csv", too_large(0, 1))
    for batch in "abc":
        copy_first_file(home, 2, state=State.FAILED, retry_at=now(), batch=batch)
    monkeypatch.setattr(retries, "_RETRIES_A_TICK", 3)
    for left in ({"c"}, set()):
        retries.retry_due(home.pipeline.ledger)
        with home.pipeline.ledger.read() as db:
            assert {file.batch for file in files.find(db, state=State.FAILED)} == left
