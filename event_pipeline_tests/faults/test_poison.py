import pytest

from event_pipeline.core.failures import poison
from event_pipeline.core.intake import arrivals
from event_pipeline.core.plan import rehearsal
from event_pipeline.core.plan.planner import Planner
from event_pipeline.core.views.receipts import recent_receipts
from event_pipeline.core.write.table_write import TableWrite
from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.catalog import Lake
from event_pipeline.ledger import commits
from event_pipeline_tests.faults import scenarios
from event_pipeline_tests.faults.processes import KILLED, die, exit_code, start
from event_pipeline_tests.faults.scenarios import outcome
from event_pipeline_tests.homes import sales


def poisoned(monkeypatch, owner, name, effect):
    real = getattr(owner, name)

    def call(self, file, *rest, **options):
        return effect() if file.uri.endswith("odd.csv") else real(self, file, *rest, **options)

    monkeypatch.setattr(owner, name, call)


def bug(*_):
    raise AssertionError("a bug")


@pytest.mark.parametrize("step", [(Planner, "propose"), (TableWrite, "stage")], ids=["planning", "loading"])
def test_a_file_that_kills_its_process_fails_alone_on_the_third_run(home, folder, monkeypatch, step):
    monkeypatch.setattr(poison, "START_METHOD", "fork")
    poisoned(monkeypatch, *step, die)
    convert = rehearsal.convert
    monkeypatch.setattr(rehearsal, "convert", lambda p, f, t: die() if f.uri.endswith("odd.csv") else convert(p, f, t))

    assert [exit_code(start(home, lambda: home.ingest(folder))) for _ in range(3)] == [KILLED, KILLED, 0]
    assert home.column("sale_id") == [1, 2, 3, 4, 7, 8]
    assert [state for _, state, *_ in outcome(home)[1]] == ["loaded", "loaded", "failed", "loaded"]


@pytest.mark.parametrize(
    ("owner", "name"), [(arrivals, "parts_of"), (arrivals, "_bytes_of")], ids=["unpacking", "fetching"]
)
def test_a_file_that_kills_its_process_at_intake_fails_alone_on_the_third_run(home, folder, monkeypatch, owner, name):
    monkeypatch.setattr(poison, "START_METHOD", "fork")
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: die() if "odd.csv" in str(given[1]) else real(*given))

    assert [exit_code(start(home, lambda: home.ingest(folder))) for _ in range(3)] == [KILLED, KILLED, 0]
    assert home.column("sale_id") == [1, 2, 3, 4, 7, 8]
    [failed] = recent_receipts(home.pipeline.ledger, limit=9, status="failed")
    assert failed.file.endswith("odd.csv") and "kills the process" in failed.reason


def test_kills_from_outside_blame_no_file(home, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(commits, "prepare", die)
        assert [exit_code(start(home, lambda: home.ingest(folder))) for _ in range(2)] == [KILLED] * 2

    assert [receipt.status for receipt in home.ingest(folder)] == ["loaded"] * 3


def test_ddl_that_the_lake_refuses_does_not_stop_later_files(home, monkeypatch):
    home.load("a.csv", sales(1, 2))
    begin = Lake.begin

    def refusing(lake, name, changes, *rest, **options):
        if changes:
            raise PipelineError("Iceberg cannot hold that column.")
        return begin(lake, name, changes, *rest, **options)

    monkeypatch.setattr(Lake, "begin", refusing)
    refused = home.send("b.csv", sales(3, 2, ",courier", ",Swift"), yes=True)

    assert (refused.status, refused.reason) == ("failed", "Iceberg cannot hold that column.")
    home.load("c.csv", sales(5, 2))


def test_a_repair_that_provokes_a_bug_waits_again_and_stops_no_load(home, monkeypatch):
    run = scenarios.remap(home)
    waiting = home.pending()
    monkeypatch.setattr(TableWrite, "reload", bug)

    with pytest.raises(AssertionError, match="a bug"):
        run()

    home.load("c.csv", sales(20, 2))
    assert home.pending() == waiting
