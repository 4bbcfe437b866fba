"""Our bug is not the partner's."""

import traceback
import zlib
from datetime import timedelta

import pytest

from event_pipeline.core import ingest
from event_pipeline.core.approve import decisions
from event_pipeline.core.commit.recovery import OutOfStep
from event_pipeline.core.failures import retries, rounds
from event_pipeline.core.intake import arrivals, discovery
from event_pipeline.core.load import admission
from event_pipeline.core.plan.planner import Planner
from event_pipeline.core.run import run_batch
from event_pipeline.core.views.receipts import recent_receipts
from event_pipeline.core.write.table_write import TableWrite
from event_pipeline.errors import PipelineError, Unavailable, UnreadableFile
from event_pipeline.ledger import files, transitions
from event_pipeline.ledger.database import now
from event_pipeline.ledger.file_record import State
from event_pipeline.plans.edits import Edits, parse_edits
from event_pipeline_tests.faults.scenarios import outcome
from event_pipeline_tests.homes import TABLE, sales

STEPS = {
    "fetch": (arrivals, "_bytes_of"),
    "unpack": (arrivals, "parts_of"),
    "plan": (Planner, "propose"),
    "load": (TableWrite, "stage"),
    "keep": (TableWrite, "keep"),
}


def break_step(monkeypatch, step, error=TypeError, on="odd.csv"):
    owner, name = STEPS[step]
    real = getattr(owner, name)

    def broken(first, file, *rest, **options):
        if getattr(getattr(file, "file", file), "uri", file).endswith(on):
            raise error("slipped")
        return real(first, file, *rest, **options)

    monkeypatch.setattr(owner, name, broken)


def failures(home):
    return recent_receipts(home.pipeline.ledger, limit=99, status="failed")


def record(home, name):
    with home.pipeline.ledger.read() as db:
        return files.ending_in(db, name)[-1]


@pytest.mark.parametrize("error", [TypeError, AttributeError, ValueError, zlib.error])
@pytest.mark.parametrize("step", STEPS)
def test_a_bug_is_raised_after_the_other_files_and_its_file_loads_after_the_fix(home, folder, monkeypatch, step, error):
    with monkeypatch.context() as patch, pytest.raises(error) as raised:
        break_step(patch, step, error)
        home.ingest(folder)

    shown = "".join(traceback.format_exception(raised.value))
    assert "in broken" in shown and "odd.csv" in shown
    assert home.column("sale_id") == [1, 2, 3, 4, 7, 8]
    [failed] = failures(home)
    assert f"a bug of its own ({error.__name__}: slipped), so the file is not at fault" in failed.reason

    home.ingest(folder)
    assert home.column("sale_id") == list(range(1, 9)) and not failures(home)
    outcome(home)


def test_each_place_in_the_code_has_one_traceback(home, folder, monkeypatch):
    break_step(monkeypatch, "plan", on=("b.csv", "odd.csv"))
    monkeypatch.setattr(TableWrite, "stage", lambda *_: {}["missing"])
    with pytest.raises(TypeError) as raised:
        home.ingest(folder)

    shown = "".join(traceback.format_exception(raised.value))
    assert shown.count("Traceback") == 2 and "KeyError: 'missing'" in shown
    assert all(name in shown for name in ("b.csv", "odd.csv", "q.csv"))


@pytest.mark.parametrize("error", [OSError, Unavailable, OutOfStep])
@pytest.mark.parametrize("step", ["unpack", "plan", "load"])
def test_a_fault_of_storage_blames_no_file(home, monkeypatch, step, error):
    break_step(monkeypatch, step, error)
    with pytest.raises(error):
        home.send("odd.csv", sales(1, 2), yes=True)
    assert not failures(home)


@pytest.mark.parametrize("error", [TypeError, UnreadableFile])
@pytest.mark.parametrize("step", ["plan", "load"])
def test_a_reviewers_decision_survives_the_retry(home, monkeypatch, step, error):
    home.load("a.csv", sales(1, 2))
    held = home.send("odd.csv", sales(3, 2, ",iban,courier", ",GB33,Swift"))
    decided = decisions.approve(
        home.pipeline, held.plan, parse_edits(home.stored_plan(held.plan), skips=["iban"]), "Ada"
    )
    if step == "plan":
        with home.pipeline.ledger.write() as db:
            files.save(db, [transitions.SEND_BACK(files.find(db, id=held.id)[0])])
    with monkeypatch.context() as patch, pytest.raises(TypeError) if error is TypeError else patch.context():
        break_step(patch, step, error)
        ingest.carry_out(home.pipeline, decided)
    decision = record(home, "odd.csv").decision_id

    assert [receipt.status for receipt in home.ingest(home.drop / "odd.csv")] == ["loaded"]
    assert "iban" not in home.types() and "courier" in home.types()
    assert decision and record(home, "odd.csv").decision_id == decision


def test_a_decision_on_an_earlier_plan_releases_nothing(home, monkeypatch):
    home.load("a.csv", sales(1, 2))
    held = home.send("odd.csv", sales(3, 2, ",courier", ",Swift"))
    with home.pipeline.ledger.write() as db:
        earlier = files.find(db, state=State.LOADED)[0].decision_id
        files.save(db, [transitions.FAIL(files.find(db, id=held.id)[0], decision_id=earlier)])

    assert [receipt.status for receipt in home.ingest(home.drop / "odd.csv")] == ["held"]


def test_a_file_is_unpacked_again_from_the_archive_once_its_source_has_gone(home, folder, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        break_step(patch, "unpack")
        home.ingest(folder)
    (folder / "odd.csv").unlink()

    retries.retry_due(home.pipeline.ledger, at_once=True)
    run_batch(home.pipeline, record(home, "odd.csv").batch)
    assert home.column("sale_id") == list(range(1, 9))


@pytest.mark.both_ledgers
def test_the_waits_grow_to_a_limit_and_never_end(home, monkeypatch):
    break_step(monkeypatch, "plan")
    with pytest.raises(TypeError):
        home.send("odd.csv", sales(1, 2))
    when, waits = now(), []
    monkeypatch.setattr(retries, "now", lambda: when)
    for _ in range(20):
        retries.retry_due(home.pipeline.ledger)
        file = record(home, "odd.csv")
        assert file.state is State.FAILED
        waits.append(file.retry_at - when)
        when = file.retry_at
        retries.retry_due(home.pipeline.ledger)
        with pytest.raises(TypeError):
            run_batch(home.pipeline, file.batch)

    assert waits == sorted(waits) and waits[0] <= timedelta(minutes=1) and waits[-8:] == [timedelta(hours=6)] * 8


def test_a_file_that_is_planned_again_and_again_is_set_aside_as_our_bug(home, folder, monkeypatch):
    load = admission.Admission._load
    with monkeypatch.context() as patch, pytest.raises(rounds.NoProgress):
        patch.setattr(
            admission.Admission,
            "_load",
            lambda self, file: transitions.SEND_BACK(file) if file.uri.endswith("odd.csv") else load(self, file),
        )
        home.write("in/z.csv", sales(9, 2, ",courier", ",Swift"))
        home.ingest(folder, yes=True)

    [failed] = failures(home)
    assert failed.file.endswith("odd.csv") and "neither loaded nor held" in failed.reason
    assert home.column("sale_id") == [1, 2, 3, 4, 7, 8, 9, 10]


def test_runs_that_leave_a_file_released_come_to_an_end(home):
    held = home.send("a.csv", sales(1, 2))
    decided, runs = decisions.approve(home.pipeline, held.plan, Edits(), "Ada"), []
    with pytest.raises(rounds.NoProgress):
        ingest.carry_out(home.pipeline, decided, lambda _, batch: runs.append(batch))

    assert len(runs) == rounds.MAX_IDLE_ROUNDS + 1
    assert [receipt.status for receipt in home.ingest(home.drop / "a.csv")] == ["loaded"]


def test_a_batch_may_take_many_more_rounds_than_that(home):
    count = 2 * rounds.MAX_IDLE_ROUNDS
    for n in range(count):
        home.write(f"in/{n:02}/a.csv", sales(2 * n + 1, 2))
    offers = discovery.offers_at(home.pipeline, [str(home.drop / "in")], None, None)
    offers = [arrivals.Offer(each.listed, each.feed, each.partner, f"{TABLE}_{n}") for n, each in enumerate(offers)]
    [batch] = arrivals.register(home.pipeline, offers).batches
    run_batch(home.pipeline, batch)
    for plan in home.pending():
        decisions.approve(home.pipeline, plan, Edits(), "Ada")
    run_batch(home.pipeline, batch)

    assert len(recent_receipts(home.pipeline.ledger, limit=99, status="loaded")) == count


def test_a_bug_that_no_file_provokes_ends_the_command_and_fails_no_file(home):
    offers = discovery.offers_at(home.pipeline, [str(home.write("a.csv", sales(1, 2)))], "acme", TABLE)
    with pytest.raises(ZeroDivisionError) as raised:
        ingest.ingest(home.pipeline, offers, run=lambda *_: 1 / 0)

    assert isinstance(raised.value.__context__, PipelineError) and not failures(home)
