"""`forget` reaches what is made from the tables. Each test searches every byte of the home for a marker."""

import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import dagster as dg
import duckdb
import pytest
from click.testing import CliRunner
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteInstigatorOrigin, RemoteRepositoryOrigin
from dagster._core.scheduler.instigation import InstigatorState, InstigatorStatus, InstigatorType, TickData, TickStatus
from dagster._utils.error import SerializableErrorInfo

from event_pipeline.cli.main import main
from event_pipeline.core.changes import streams
from event_pipeline.core.intake import discovery
from event_pipeline.core.repair.forget import duckdb_files, erasers
from event_pipeline.core.repair.runner import apply_approved
from event_pipeline.core.views import tables
from event_pipeline.defs.instance import open_instance
from event_pipeline.defs.project import build_definitions
from event_pipeline.defs.runner import DagsterRunner
from event_pipeline.errors import PipelineError, Unavailable
from event_pipeline.integrations.alerts import outbox as alerts_outbox
from event_pipeline.integrations.alerts.message import Message
from event_pipeline.integrations.alerts.queue import queue_alert
from event_pipeline.integrations.dbt import builds, results, sources
from event_pipeline.integrations.reports.sender import send_report
from event_pipeline.integrations.tasks import runner as tasks_runner
from event_pipeline.ledger.llm_answers import LlmAnswers
from event_pipeline.ops.verify import runner
from event_pipeline_tests.core.repair.forget.test_forget import MARK, Killed, marked, traces
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.release import written_by_release

TASKS = {
    "log": (
        {"stream": TABLE},
        "CREATE SEQUENCE IF NOT EXISTS entries;"
        "CREATE TABLE IF NOT EXISTS log (n INT DEFAULT nextval('entries') PRIMARY KEY, _partner TEXT, item TEXT);"
        "INSERT INTO log (_partner, item) SELECT _partner, item FROM changes WHERE _action = 'INSERT'",
    ),
    "stage": (
        {"stream": TABLE, "only_with_data": True},
        "CREATE TABLE IF NOT EXISTS staged (_partner TEXT, item TEXT);"
        "INSERT INTO staged SELECT _partner, item FROM changes WHERE _action = 'INSERT'",
    ),
    "drain": (
        {"after": ["stage"]},
        'CREATE TABLE IF NOT EXISTS "Items" (item TEXT); INSERT INTO /* all */ main."Items" SELECT item FROM staged;'
        "DELETE FROM staged",
    ),
    "list": ({}, "CREATE OR REPLACE TABLE listed AS SELECT count(*) AS n, string_agg(item) FROM items"),
    "zones": ({}, "CREATE TABLE IF NOT EXISTS runs (n INT); INSERT INTO runs SELECT count(*) FROM shop.zones"),
}
MODELS = {
    "models/items.sql": "{{ config(materialized='table') }} select item from {{ source('shop', 'sales') }}",
    "models/seen.sql": "{{ config(materialized='incremental') }} select item from {{ ref('items') }}",
    "models/history.sql": (
        "{{ config(materialized='incremental') }} select _partner, item from {{ source('shop', 'sales') }}"
        "{% if is_incremental() %} where item not in (select item from {{ this }}) {% endif %}"
    ),
    "models/looked_up.sql": (
        "{% set found = run_query('select max(item) from ' ~ ref('items')) %} -- {{ ref('items') }}\n"
        "select '{{ found[0][0] if execute }}' as top"
    ),
    "models/runs.sql": "{{ config(materialized='incremental') }} select code from {{ source('shop', 'zones') }}",
    "models/zone_view.sql": "select code from {{ source('shop', 'zones') }}",
    "tests/odd.sql": "{{ config(severity='warn', store_failures=true) }} select item from {{ ref('items') }}",
    "dbt_project.yml": "name: shop\nprofile: shop\n",
}


def report(table, column):
    figures = f"SELECT 'North' AS region, max({column}) AS top FROM {table}"
    return {"title": "Top", "tables": [table], "figures": figures, "recipients": {"North": "ada@example.com"}}


@pytest.fixture
def filled(home):
    home.load("a.csv", sales(1, 3))
    home.load("g.csv", marked(10), partner="gone")
    home.load("z.csv", "code\nk\n", table="shop.zones")
    return home


@pytest.fixture
def with_results(filled):
    for name, (_, sql) in TASKS.items():
        filled.write(f"{name}.sql", sql, filled.path)
    filled.configure(tasks={name: {"sql": f"{name}.sql", **given} for name, (given, _) in TASKS.items()})
    run_tasks(filled)
    return filled


def run_tasks(home):
    for name in TASKS:
        tasks_runner.run_task(home.pipeline, name)


def counts(home):
    sql = "SELECT (SELECT count(*) FROM log), (SELECT count(*) FROM items), (SELECT n FROM listed), count(*) FROM runs"
    with tasks_runner.reading_results(home.pipeline, sql) as db:
        return db.execute(sql).fetchone()


def die(*_, **__):
    raise Killed


def test_results_are_filtered_rebuilt_or_left_alone(with_results):
    home = with_results
    later = home.load("b.csv", sales(20, 2))
    run_tasks(home)
    home.approve(home.unload(later))
    with duckdb.connect(tasks_runner.database_path(home.pipeline.settings)) as db:
        db.execute("CREATE TABLE by_hand AS FROM items")
    assert tasks_runner.database_path(home.pipeline.settings) in traces(home) and counts(home) == (8, 8, 8, 2)

    plan = home.forget("gone").id
    assert home.plan(plan).notes[:2] == (
        "Its rows are deleted from the tasks' results log.",
        "Lost: all that earlier runs of tasks left in Items, by_hand, listed, staged. "
        "These tasks then run on today's rows: drain, list, stage.",
    )
    home.approve(plan)

    assert (traces(home), counts(home)) == ([], (5, 3, 3, 2))
    home.load("c.csv", sales(30, 1))
    run_tasks(home)
    assert counts(home) == (6, 4, 4, 3)


@pytest.mark.parametrize(
    ("owner", "step"),
    [
        (duckdb_files, "drop"),
        (duckdb_files.shutil, "copymode"),
        (erasers, "rebuild_all"),
        (streams.Stream, "commit"),
    ],
)
def test_after_a_kill_no_result_is_lost_or_doubled(with_results, monkeypatch, owner, step):
    home = with_results
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, step, die)
        home.approve(home.forget("gone"))
    run_tasks(home)
    assert CliRunner().invoke(main, ["forget", "--finish"]).exit_code == 0
    run_tasks(home)
    assert (traces(home), counts(home)) == ([], (3, 3, 3, 3))


def test_results_are_erased_though_their_tasks_are_broken_or_gone(with_results, caplog):
    home = with_results
    home.write("drain.sql", f"{TASKS['drain'][1]}; SELECT error('broken')", home.path)
    (home.path / "list.sql").unlink()
    home.approve(home.forget("gone"))
    assert traces(home) == [] and "not everything is rebuilt yet" in caplog.text

    home.write("drain.sql", TASKS["drain"][1], home.path)
    home.write("list.sql", TASKS["list"][1], home.path)
    run_tasks(home)
    assert counts(home) == (3, 3, 3, 2)


def test_a_database_that_cannot_be_opened_keeps_the_erasure_unfinished(with_results):
    home, path = with_results, tasks_runner.database_path(with_results.pipeline.settings)
    whole = path.read_bytes()
    path.write_bytes(b"not a database")
    with pytest.raises(Unavailable, match=r"tasks\.duckdb cannot be erased from"):
        home.approve(home.forget("gone"))
    path.write_bytes(whole)
    apply_approved(home.pipeline)
    assert (traces(home), counts(home)) == ([], (3, 3, 3, 1))


def test_results_keep_their_keys_views_and_macros(filled):
    home = filled
    sql = """
        CREATE TABLE sold (id BIGINT PRIMARY KEY, _partner TEXT, item TEXT);
        CREATE TABLE about (id BIGINT REFERENCES sold (id), _partner TEXT);
        INSERT INTO sold SELECT _row_key, _partner, item FROM shop.sales;
        INSERT INTO about SELECT id, _partner FROM sold;
        CREATE VIEW live AS FROM shop.sales;
        CREATE MACRO doubled(n) AS 2 * n
    """
    home.write("once.sql", sql, home.path)
    home.configure(tasks={"once": {"sql": "once.sql"}})
    tasks_runner.run_task(home.pipeline, "once")
    home.approve(home.forget("gone"))
    assert traces(home) == []
    with tasks_runner.reading_results(home.pipeline, "sales") as db:
        assert db.execute("SELECT doubled(count(*)) FROM about JOIN live ON id = _row_key").fetchone() == (6,)


def test_a_home_that_the_release_wrote_verifies_and_is_erased(home):
    home.write("items.sql", "CREATE OR REPLACE TABLE items AS SELECT item FROM sales", home.path)
    home.configure(tasks={"items": {"sql": "items.sql"}})
    script = f"""
from event_pipeline.workflow.repairs.forgetting import Forget
from event_pipeline.workflow.tasks import run_task
home.load("a.csv", sales(1, 3, ",seen", ",10:30:00"))
home.load("b.csv", sales(4, 3, ",seen", ",10:30:00") + "9,cup,TBD,2025-04-01,10:30:00")
home.load("g.csv", {marked(10)!r}, partner="gone")
run_task(home.pipeline, "items")
home.propose(Forget(partner="gone"))
"""
    written_by_release(home, script)
    assert not runner.verify(home.pipeline, deep=True).findings
    with pytest.raises(PipelineError, match="planned afresh"):
        home.approve(*home.pending())
    [plan] = home.pending()
    assert "left in items" in home.plan(plan).notes[0]
    home.approve(plan)
    assert traces(home) == [] and not runner.verify(home.pipeline, deep=True).findings
    with tasks_runner.reading_results(home.pipeline, "") as db:
        assert db.execute("SELECT count(*) FROM items").fetchone() == (6,)


def test_stored_reports_are_written_again(filled):
    home, outbox = filled, filled.path / "outbox"
    home.configure(
        reports={"regions": ["North"], "send": {"top": report(TABLE, "item"), "zones": report("shop.zones", "code")}}
    )
    for name in ("top", "zones"):
        send_report(home.pipeline, name, "North")
    LlmAnswers(home.pipeline.ledger).keep("commentary", None, MARK)
    others = [home.write("top/notes.html", "mine", outbox), *outbox.glob("zones/*")]
    assert {path.suffix for path in traces(home)} >= {".eml", ".html"}

    plan = home.forget("gone").id
    assert "the stored messages of these reports: top." in home.plan(plan).notes[0]
    home.approve(plan)

    [page] = outbox.glob("top/North*.html")
    assert traces(home) == [] and "item 3" in page.read_text() and all(path.exists() for path in others)
    assert [each.status for each in send_report(home.pipeline, "top", "North").deliveries] == ["unchanged"]


def test_dbt_is_rebuilt_and_keeps_the_others_history(filled, monkeypatch):
    home = filled
    for name, text in MODELS.items():
        home.write(name, text, home.path / "dbt")
    top = report("items", "item") | {"tables": [], "models": ["items"]}
    home.configure(dbt={}, reports={"regions": ["North"], "send": {"top": top}})
    sources.write_sources(home.pipeline.ledger, home.pipeline.settings)
    earlier = home.load("b.csv", sales(4, 2))
    assert not builds.build(home.pipeline).failures
    send_report(home.pipeline, "top", "North")
    home.approve(home.unload(earlier))
    assert {path.suffix for path in traces(home) if "dbt" in path.parts} >= {".duckdb", ".sql", ".json", ".log"}

    plan = home.forget("gone").id
    assert home.plan(plan).notes[:2] == (
        "Rebuilt without its rows: the dbt models history, items, looked_up, seen.",
        "Lost, for want of a _partner column: what dbt's odd, seen kept from earlier builds.",
    )
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(builds, "build", die)
        home.approve(plan)
    assert traces(home) == [] and send_report(home.pipeline, "top", "North").held
    assert CliRunner().invoke(main, ["forget", "--finish"]).exit_code == 0

    assert traces(home) == [] and results.failed_tests(home.pipeline.ledger, home.pipeline.settings) == []
    expected = {"items": 3, "seen": 3, "history": 5, "looked_up": 1, "runs": 1, "zone_view": 1}
    assert {name: len(results.query(home.pipeline, f"from {name}")) for name in expected} == expected
    assert "item 3" in next(home.path.glob("outbox/top/*.html")).read_text()


@pytest.mark.parametrize("is_shown", [False, True])
def test_errors_in_dagster_are_erased(filled, is_shown):
    home = filled
    home.write("bad.sql", "SELECT max(item)::INT FROM sales", home.path)
    home.write("good.sql", "SELECT 1", home.path)
    home.configure(tasks={name: {"sql": f"{name}.sql"} for name in ("bad", "good")}, dagster={"show_values": is_shown})
    definitions = build_definitions(home.pipeline.settings)
    with open_instance(home.pipeline.ledger, home.pipeline.settings) as instance:
        for name in ("bad", "good"):
            definitions.resolve_job_def(f"task_{name}").execute_in_process(instance=instance, raise_on_error=False)
        origin = RemoteInstigatorOrigin(RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("here"), "all"), "watch")
        state = InstigatorState(origin, InstigatorType.SENSOR, InstigatorStatus.RUNNING)
        instance.add_instigator_state(state)
        error = SerializableErrorInfo(MARK, [], None)
        tick = (state.instigator_origin_id, "watch", InstigatorType.SENSOR, TickStatus.FAILURE, time.time())
        instance.create_tick(TickData(*tick, error=error, selector_id=state.selector_id))
    home.approve(home.forget("gone"))
    assert {"runs" if is_shown else "errors", "schedules"} <= {path.parent.name for path in traces(home)}
    DagsterRunner().erase_runs(home.pipeline)
    with open_instance(home.pipeline.ledger, home.pipeline.settings) as instance:
        assert traces(home) == [] and [run.job_name for run in instance.get_runs()] == ["task_good"]


def test_another_projects_errors_in_a_shared_dagster_are_kept(filled, tmp_path, monkeypatch):
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path / "shared"))

    @dg.op
    def fail():
        raise dg.Failure("theirs")

    with open_instance(filled.pipeline.ledger, filled.pipeline.settings) as instance:
        dg.GraphDefinition("theirs", node_defs=[fail]).to_job().execute_in_process(
            instance=instance, raise_on_error=False
        )
        filled.approve(filled.forget("gone"))
        DagsterRunner().erase_runs(filled.pipeline)
        assert [run.job_name for run in instance.get_runs()] == ["theirs"]


def test_alerts_lose_the_details_that_may_quote_it(filled):
    home = filled
    home.configure(alerts={"channels": {"team": {"url": "json://127.0.0.1:9", "send_values": True}}})
    queue_alert(
        home.pipeline.ledger,
        home.pipeline.settings,
        "dbt",
        "check_failed",
        Message(title="A model failed", details=(MARK,)),
    )
    with home.pipeline.ledger.read() as db:
        assert MARK in alerts_outbox.newest(db, 1)[0].message
    home.approve(home.forget("gone"))
    with home.pipeline.ledger.read() as db:
        assert traces(home) == [] and "A model failed" in alerts_outbox.newest(db, 1)[0].message


def test_what_a_query_that_died_has_spilled_is_erased(filled):
    with tables.connect(filled.pipeline, "FROM sales") as db:
        [(folder,)] = db.execute("SELECT current_setting('temp_directory')").fetchall()
    assert filled.write("duckdb_temp_storage-0.tmp", MARK, Path(folder)) in traces(filled)
    filled.approve(filled.forget("gone"))
    assert traces(filled) == []


def test_a_download_that_was_never_taken_in_is_erased(home, tmp_path):
    served = tmp_path / "served"
    home.write("g.csv", marked(1), served)
    home.write("a.csv", sales(10, 3), served)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            urls = [f"http://127.0.0.1:{server.server_port}/{name}.csv" for name in "ga"]
            home.ingest(urls[0], partner="gone", yes=True)
            home.write("g.csv", marked(5), served)
            for url in urls:
                discovery.offers_at(home.pipeline, [url], "any", TABLE)
        finally:
            server.shutdown()
    home.approve(home.forget("gone"))
    [left] = (home.pipeline.settings.state / "downloads").iterdir()
    assert traces(home) == [] and left.read_text() == sales(10, 3)
