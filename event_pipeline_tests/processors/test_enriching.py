import threading
import time

import pytest
import sqlalchemy as sa

from event_pipeline.core.changes import streams
from event_pipeline.core.enrich import runner
from event_pipeline.core.views import tables
from event_pipeline.core.views.quarantine import quarantined_rows
from event_pipeline.errors import PipelineError, Unavailable
from event_pipeline.iceberg.commit import Commit
from event_pipeline.integrations.snowflake import sync_records
from event_pipeline.ledger import commits, enrichments
from event_pipeline.ops.verify import runner as verify_runner
from event_pipeline_tests.homes import TABLE
from event_pipeline_tests.processors.samples import Shout, attach, notes, run, shout

UPSERT = {TABLE: {"mode": "upsert", "key": ["sale_id"]}}


def quarantine(home):
    return quarantined_rows(home.pipeline, TABLE, None, None).fetchall()


def fails_on(bad, error):
    def during(value):
        if value == bad:
            raise error

    return during


def once(probe, action):
    def during(value):
        probe.during = lambda value: None
        action()

    probe.during = during


def test_columns_wait_for_approval_and_then_only_new_rows_are_processed(home, probe):
    home.configure(processors={"step": shout()})
    assert run(home).status == "no_table"
    home.load("a.csv", notes("good", " ", "good", "bad"))
    before, waiting = home.rows(), run(home)
    assert (waiting.status, home.pending(), run(home).plan) == ("waiting", [waiting.plan], waiting.plan)
    assert "loud" not in home.types() and not probe.seen

    home.approve(waiting.plan)
    assert (run(home).written, sorted(probe.seen)) == (3, ["bad", "good"])
    assert home.rows() == [
        row | {"loud": loud} for row, loud in zip(before, ["GOOD", None, "GOOD", "BAD"], strict=True)
    ]
    assert not streams.has_changes(home.pipeline.ledger, home.pipeline.lake, TABLE, "processor:step")

    [untouched] = home.pipeline.lake.open(TABLE).data_files()
    second = home.load("b.csv", notes("fine", "good", first=10))
    with home.pipeline.ledger.read() as db:
        marker = commits.last_marker(db, TABLE)
    assert (run(home).written, probe.seen[2:]) == (2, ["fine"])
    assert untouched in home.pipeline.lake.open(TABLE).data_files()
    with home.pipeline.ledger.read() as db:
        assert sync_records.gap_since(db, TABLE, marker).file_ids == {second.id}
    snapshot = home.pipeline.lake.open(TABLE).snapshot_id
    assert (run(home).written, home.pipeline.lake.open(TABLE).snapshot_id) == (0, snapshot)


def test_a_rejected_plan_is_asked_again_only_on_request_and_an_outdated_one_goes(home):
    home.load("a.csv", notes("good"))
    home.configure(processors={"step": shout()})
    home.reject(run(home).plan, "not wanted")
    assert (run(home).status, home.pending()) == ("rejected", [])
    assert run(home, ask_again=True).status == "waiting"
    home.configure(processors={"step": shout(into="louder")})
    assert [run(home).plan] == home.pending()


def test_changed_properties_and_versions_run_again_but_a_new_secret_does_not(home, monkeypatch):
    home.load("a.csv", notes("good one"))
    attach(home, token="first")
    run(home)
    home.configure(processors={"step": shout(token="second")})
    assert run(home).processed == 0
    home.configure(processors={"step": shout(suffix="!")})
    assert (run(home).processed, home.column("loud")) == (1, ["GOOD ONE!"])
    monkeypatch.setattr(Shout, "version", "2")
    assert run(home).processed == 1
    attach(home, as_list=True)
    assert (run(home).written, home.column("loud")) == (1, [["GOOD", "ONE"]])


def test_blanked_rows_are_filled_again_from_the_cache(home, probe):
    home.configure(tables=UPSERT)
    home.load("a.csv", notes("good", "bad"))
    attach(home)
    run(home)
    home.load("b.csv", notes("good", "worse"))
    assert (run(home).processed, home.column("loud")) == (1, ["GOOD", "WORSE"])
    version = home.pipeline.table_state(TABLE).version
    home.approve(home.retire(TABLE, "price"))
    assert home.column("loud") == [None, None]
    assert (run(home).processed, home.column("loud")) == (0, ["GOOD", "WORSE"])
    home.approve(home.retire(TABLE, "loud"))
    home.approve(home.rollback(TABLE, to=version))
    assert (run(home).processed, home.column("loud")) == (0, ["GOOD", "WORSE"])


def test_a_row_that_changes_while_it_is_processed_gets_no_stale_value(home, probe):
    home.load("a.csv", "sale_id,note,other\n1,old,new\n")
    attach(home)
    once(probe, lambda: home.approve(home.remap(TABLE, "acme", map={"note": "other", "other": "note"})))
    run(home)
    assert (home.column("note"), home.column("loud")) == (["new"], [None])
    run(home)
    assert home.column("loud") == ["NEW"]


def test_a_row_that_is_blanked_before_the_stream_saw_it_filled_is_filled_again(home, probe):
    from event_pipeline.core import gate
    from event_pipeline.core.repair.work import loaded_files
    from event_pipeline.core.write.choice import begin_write

    home.load("a.csv", notes("good"))
    attach(home)
    once(probe, lambda: home.load("b.csv", notes("bad", first=5)))
    run(home)
    table = home.pipeline.table_state(TABLE)
    with begin_write(home.pipeline, gate.for_rows_only(table)) as write:
        write.reload(loaded_files(home.pipeline.ledger, table)[0])
        write.commit([])
    run(home)
    assert home.column("loud") == ["GOOD", "BAD"]


@pytest.mark.both_ledgers
def test_a_failed_row_is_quarantined_and_retried_while_the_rest_go_on(home, probe):
    receipt = home.load("a.csv", notes("good", "bad", "fine"))
    attach(home, token="hush/hush")
    probe.during = fails_on("bad", ValueError("no luck at ?key=hush%2Fhush"))
    assert (run(home).failed, home.column("loud")) == (1, ["GOOD", None, "FINE"])
    [(file, line, partner, reason, raw)] = quarantine(home)
    assert (file, line, partner, raw) == (receipt.file, 3, "acme", '{"note":"bad"}')
    assert "ValueError: no luck" in reason and "hush" not in reason
    assert not verify_runner.verify(home.pipeline, deep=True).findings
    assert tables.reconcile(home.pipeline.ledger, home.pipeline.lake, receipt.batch).faults == []

    probe.reset()
    assert (run(home).failed, probe.seen) == (1, [])
    assert (run(home, retry=True).failed, probe.seen, quarantine(home)) == (0, ["bad"], [])
    assert home.column("loud") == ["GOOD", "BAD", "FINE"]


def test_a_failed_row_leaves_quarantine_when_it_is_corrected(home, probe):
    home.configure(tables={TABLE: {"mode": "snapshot"}})
    home.load("a.csv", notes("good", "bad"))
    attach(home)
    probe.during = fails_on("bad", ValueError())
    assert run(home).failed == 1
    home.load("a.csv", notes("good", "mended"))
    assert (run(home).failed, quarantine(home)) == (0, [])


@pytest.mark.parametrize("error", [Unavailable("It is down."), ConnectionRefusedError()])
def test_an_outage_fails_the_run_and_keeps_what_was_paid_for(home, probe, error):
    home.load("a.csv", notes("good", "bad", "fine"))
    attach(home, shout() | {"concurrency": 1})
    probe.during = fails_on("bad", error)
    with pytest.raises(Unavailable, match="step stopped"):
        run(home)
    assert (probe.seen, quarantine(home)) == (["good", "bad"], [])
    probe.reset()
    assert (run(home).written, probe.seen) == (3, ["bad", "fine"])


def test_calls_overlap_up_to_the_bound(home, probe):
    home.load("a.csv", notes(*(f"text {n}" for n in range(9))))
    attach(home, shout() | {"concurrency": 3})
    together, threads = threading.Barrier(3, timeout=20), set()
    probe.during = lambda value: (threads.add(threading.get_ident()), together.wait(), time.sleep(0.01))
    assert (run(home).failed, len(threads)) == (0, 3)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("is_after", [False, True])
@pytest.mark.parametrize(
    "step", [(commits, "prepare"), (Commit, "commit"), (commits, "finish"), (streams.Stream, "commit")], ids=str
)
def test_a_kill_at_any_step_is_harmless(home, probe, monkeypatch, step, is_after):
    home.load("a.csv", notes("good", "bad"))
    attach(home)
    real = getattr(*step)

    def dying(*given):
        if is_after:
            real(*given)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(*step, dying)
        run(home)
    assert (run(home).processed, home.column("loud")) == (0, ["GOOD", "BAD"])
    assert not verify_runner.verify(home.pipeline, deep=True).findings


@pytest.mark.both_ledgers
def test_forget_erases_a_partners_results_and_failures(home, probe):
    home.load("a.csv", notes("good", "bad"))
    home.load("b.csv", notes("fine", first=7), partner="other")
    attach(home)
    probe.during = fails_on("bad", ValueError())
    run(home)
    home.approve(home.forget("acme"))
    assert (run(home).processed, home.column("loud")) == (0, ["FINE"])
    with home.pipeline.ledger.write() as db:
        enrichments.keep(db, "step", {"late": enrichments.Kept("acme", "{}", None)})
        assert db.scalars(sa.select(enrichments.results.c.partner)).all() == ["other"]
        assert enrichments.count_failures(db, "step") == 0


def test_no_header_fills_an_enriched_column(home):
    home.load("a.csv", notes("good"))
    attach(home)
    run(home)
    home.load("b.csv", "sale_id,note,price,loud\n5,fine,1.25,YES\n")
    run(home)
    assert (home.column("loud"), home.column("loud_2")) == (["GOOD", "FINE"], [None, "YES"])
    with pytest.raises(PipelineError, match="step fills loud"):
        home.merge(TABLE, "loud_2", into="loud")
    home.configure(processors={"step": shout(into="price")})
    with pytest.raises(PipelineError, match="already has a column price"):
        run(home)
    home.configure(processors={"step": shout(column="notes")})
    with pytest.raises(PipelineError, match='needs a column "notes"'):
        run(home)


def test_an_enricher_runs_after_the_one_whose_column_it_needs(home):
    home.load("a.csv", notes("good"))
    home.configure(processors={"a": shout(column="loud", into="louder", suffix="!"), "b": shout()})
    for _ in range(2):
        home.approve(runner.enrich(home.pipeline)[-1].plan)
    runner.enrich(home.pipeline)
    home.load("b.csv", notes("bad", first=4))
    runner.enrich(home.pipeline)
    assert home.column("louder") == ["GOOD!", "BAD!"]
