import gc
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest

from event_pipeline import Home, PipelineError, api
from event_pipeline.defs.runner import DagsterRunner
from event_pipeline.errors import UsageError
from event_pipeline_tests import homes
from event_pipeline_tests.defs.deployments import CHAIN, made
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.web.visitors import Visitor

pytest_plugins = ["event_pipeline_tests.message_servers"]


def test_importing_is_light_and_a_load_needs_no_front(home):
    script = """
import os, sys
import event_pipeline
assert [name for name in sys.modules if name.startswith(("event_pipeline.", "pydantic", "pyarrow"))] == []
before = dict(os.environ)
with event_pipeline.Home(sys.argv[1]) as home:
    assert home.ingest(sys.argv[2], yes=True)[0].status == "loaded"
    home.maintain()
assert not {"dagster", "event_pipeline.defs", "event_pipeline.cli"} & set(sys.modules)
assert dict(os.environ) == before
"""
    done = subprocess.run(
        [sys.executable, "-c", script, home.path, home.write("a.csv", sales(1, 5))], capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_every_export_exists():
    assert all(getattr(api, name) for name in dir(api))
    assert not hasattr(api, "Pipeline")


def test_a_header_may_hold_the_marks_that_the_flags_split_on(home):
    home.load("a.csv", sales(1, 5))
    held = home.send("b.csv", "sale_id,a=b: none c,x=y,k=v,t: zone=1\n9,250,n,s,12\n")

    [receipt] = home.approve(
        held.plan,
        map={"a=b: none c": "price"},
        transforms={"a=b: none c": "divide 100"},
        new={"x=y": "named", "t: zone=1": "code"},
        skip="k=v",
        types={"t: zone=1": "text"},
    )

    assert receipt.status == "loaded" and receipt.mapping["k=v"] is None
    assert [home.rows()[-1][name] for name in ("price", "named", "code")] == [Decimal("2.5"), "n", "12"]


def test_a_preview_decides_nothing_and_is_what_approving_applies(home):
    held = home.send("a.csv", sales(1, 5))
    shown = home.preview(held.plan, skip=["item"], leave_out=2)
    assert (shown.mapping["item"], shown.preview.after[0]["sale_id"], home.pending()) == (None, "2", [held.plan])
    assert home.approve(held.plan, skip=["item"], leave_out=2)[0].plan == shown.id


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda home: home.ingest("missing.csv"), ["ingest", "missing.csv"]),
        (lambda home: home.ingest(""), ["ingest", ""]),
        (lambda home: home.plan("0000"), ["plan", "0000"]),
        (lambda home: home.query("FROM nowhere"), ["query", "FROM nowhere"]),
        (lambda home: home.rename("no.table", "a", "b"), ["rename", "no.table", "a", "b"]),
        (lambda home: home.verify(trust_ledger=True), ["verify", "--trust-ledger"]),
        (lambda home: home.import_mappings(Path("none.yaml")), ["mappings", "import", "none.yaml"]),
    ],
)
def test_a_mistake_has_the_commands_message(home, cli, call, words):
    with pytest.raises(PipelineError) as raised:
        call(home)
    code = 2 if isinstance(raised.value, UsageError) else 1
    assert cli.json(*words, code=code) == {"error": str(raised.value)}


def test_wrong_values_are_refused_and_change_nothing(home):
    plan = home.send("a.csv", sales(1, 5)).plan
    for kind, call in [
        (TypeError, lambda: home.ingest(["a.csv"])),
        (TypeError, lambda: home.ingest("a.csv", partner=1)),
        (TypeError, lambda: home.approve(None)),
        (TypeError, lambda: home.approve(plan, map={"item": 1})),
        (TypeError, lambda: home.approve(plan, map=[("a", "b", "c")])),
        (TypeError, lambda: home.approve(plan, skip={"item": False})),
        (TypeError, lambda: home.rename(TABLE, "item", None)),
        (TypeError, lambda: home.replay(TABLE, fixes=("price", "x", "1"))),
        (TypeError, lambda: home.query("SELECT 1", as_of="yesterday")),
        (TypeError, lambda: home.unload()),
        (PipelineError, lambda: home.approve(plan, by=" ")),
        (PipelineError, lambda: home.approve(plan, header_row=-1)),
        (PipelineError, lambda: home.files(status="lost")),
        (PipelineError, lambda: home.files(limit=0)),
        (PipelineError, lambda: home.match("none.csv", "none.csv")),
    ]:
        with pytest.raises(kind):
            call()
    assert home.pending() == [plan]


def test_a_query_that_fails_midway_is_explained(home):
    sql = "SELECT CASE WHEN range < 900000 THEN '1' ELSE 'x' END::INT FROM range(1000000)"
    with pytest.raises(PipelineError, match=r"^Conversion Error"):
        home.query(sql)
    with pytest.raises(PipelineError, match=r"^Conversion Error"), home.query_batches(sql, rows=1000) as batches:
        list(batches)
    with pytest.raises(FileNotFoundError), home.query_batches("SELECT 1") as batches:
        next(batches)
        raise FileNotFoundError


def test_a_time_without_a_zone_is_utc(home):
    home.load("a.csv", sales(1, 5))
    with pytest.raises(PipelineError, match="did not exist at 2020-01-01 09:30:00 UTC"):
        home.query(f"FROM {TABLE}", as_of=datetime(2020, 1, 1, 9, 30))


def test_results_are_plain_values(home):
    home.configure(review={"tokens": {"ada": "a-token-that-no-result-may-hold"}})
    home.load("a.csv", sales(1, 5))
    path = home.write("b.csv", sales(6, 5, ",courier", ",Swift"))
    results = [home.dry_run(path, table=TABLE), home.ingest(path), home.plans(), home.tables(), home.schema(TABLE)]
    results += [home.approve(home.retire(TABLE, "item")), home.history(TABLE), home.verify(), home.maintain()]
    packed = pickle.dumps(results)
    assert pickle.loads(packed) == results and b"no-result-may-hold" not in packed


def test_reading_leaves_an_empty_folder_empty(tmp_path):
    with Home(tmp_path) as home:
        assert home.plans() == home.tables() == home.files() == home.consumers() == []
        assert home.query("SELECT 1").num_rows == 1
    assert not list(tmp_path.iterdir())


def open_under(folder):
    found = []
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            found.append(str(descriptor.readlink()))
    return [path for path in found if path.startswith(str(folder))]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("runner", [None, DagsterRunner()])
def test_closing_releases_every_file(home, runner):
    home.close()
    gc.disable()
    try:
        with Home(home.path, runner=runner) as opened:
            opened.ingest(home.write("a.csv", sales(1, 5)), table=TABLE, yes=True)
            opened.dry_run(home.write("b.csv", sales(3, 5)), table=TABLE)
            opened.query(f"FROM {TABLE}"), opened.quarantine(TABLE), opened.doctor()
            assert open_under(home.path)
        assert open_under(home.path) == []
    finally:
        gc.enable()
    with pytest.raises(PipelineError, match="is closed"):
        opened.plans()


def test_two_homes_load_side_by_side(home, tmp_path):
    other = homes.Home(tmp_path / "other")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda each, count: each.load("a.csv", sales(1, count)), (home, other), (5, 7)))
    other.close()
    assert home.query(f"FROM {TABLE}").num_rows == 5
    with Home(other.path) as reopened:
        assert reopened.query(f"FROM {TABLE}").num_rows == 7


def test_dagster_catches_up_with_a_load_from_python(home, dagster):
    home.approve(home.send("a.csv", sales(1, 5)).plan, by="ada")
    before = home.tables()

    [run] = dagster.run_due()

    assert run.success and made(run)[:4] == list(CHAIN)
    assert all(check.passed for check in run.get_asset_check_evaluations())
    assert "ada" in str(dagster.latest("inbox", "approved_evolution"))
    assert dagster.latest("iceberg", "shop", "sales")["snapshot"] == str(before[0].snapshot_id)
    assert home.tables() == before and not dagster.tick().run_requests


def test_forgetting_says_when_dagsters_runs_remain(home, dagster):
    home.load("a.csv", sales(1, 5))
    dagster.run_due()
    assert home.approve(home.forget("acme")).runs_remain and not home.finish_forgetting()
    assert dagster.instance.get_runs()
    with Home(home.path, runner=DagsterRunner()) as recorded:
        assert recorded.finish_forgetting() and not dagster.instance.get_runs()


def test_a_decision_on_the_page_sends_its_alerts(home, slack, monkeypatch):
    monkeypatch.setattr("event_pipeline.web.loads.RETRY_SECONDS", 60)
    plan = home.send("a.csv", sales(1, 5)).plan
    home.configure(alerts={"channels": {"ops": {"url": slack.url}}})
    Visitor(home).decide(plan)
    assert slack.titles == [f"1 file from acme loaded into {TABLE}: 5 rows"]
