"""Real dbt on the worked example's project. Each run costs seconds, so one home goes through the whole story."""

import json
import shutil
import socket
from decimal import Decimal
from importlib.resources import files

import dagster as dg
import pytest
from click.testing import CliRunner

from event_pipeline.cli.main import main
from event_pipeline.defs.names import table_key
from event_pipeline.defs.project import build_definitions
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.alerts import outbox
from event_pipeline.integrations.dbt import builds
from event_pipeline.integrations.dbt import sources as dbt_sources
from event_pipeline.integrations.dbt.api import failed_tests, query
from event_pipeline.integrations.dbt.project import Project, literal
from event_pipeline_tests.manual import run_samples
from event_pipeline_tests.web.visitors import Visitor

SALES, REVIEWS = "retail.sales", "retail.reviews"
NORTH, COAST = "north", "l'ouest"
WHOLE = ("stg_sales", "region_sales", "region_sentiment", "region_summary")
JINJA = "{{ 6 * 7 }} {% if"


def send(home, name, region, *rows):
    lines = "".join(f"{key},{region},2025-03-14,{product},{units},{price}\n" for key, product, units, price in rows)
    text = f"transaction_id,region,sold_on,product,units,unit_price\n{lines}"
    receipt = home.send(name, text, table=SALES, partner="north" if region == NORTH else "coast", yes=True)
    if receipt.status == "held":
        home.approve(receipt.plan, answers=[f"{each.id}=replace" for each in home.plan(receipt.plan).open_questions])
    return receipt


def key(model):
    return dg.AssetKey(["dbt", model])


def run(home, selection, partition=None):
    defs = build_definitions(home.pipeline.settings)
    job = dg.Definitions.merge(defs, dg.Definitions(jobs=[dg.define_asset_job("it", selection)])).resolve_job_def("it")
    result = job.execute_in_process(partition_key=partition, raise_on_error=False)
    built = {event.asset_key.path[-1] for event in result.get_asset_materialization_events()}
    return result.success, built, {each.check_name: each for each in result.get_asset_check_evaluations()}


def values(home, sql):
    return [tuple(row.values()) for row in query(home, sql)]


def effects(home, plan):
    return {each["model"]: each["effect"] for each in home.plan(plan).as_json()["dbt_models"]}


@pytest.fixture
def channel():
    """Alerts are only queued for it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"json://127.0.0.1:{held.getsockname()[1]}"


def test_from_no_tables_to_a_broken_project(home, channel, monkeypatch):
    project = shutil.copytree(files("event_pipeline") / "integrations/reports/example/dbt", home.path / "dbt")
    (project / "tests/sales_have_units.sql").write_text("select 1 from {{ source('retail', 'sales') }} where units < 0")
    channels = {"team": {"url": channel, "events": ["check_failed"]}}
    home.configure(dbt={}, reports={"regions": [NORTH, COAST]}, alerts={"channels": channels, "wait_seconds": 0})
    models = [key(name) for name in WHOLE]

    # No table exists yet.
    graph = build_definitions(home.pipeline.settings).resolve_asset_graph()
    assert graph.get(key("stg_sales")).parent_keys == {table_key(SALES)}
    assert graph.get(key("region_products")).partitions_def.get_partition_keys() == [NORTH, COAST]
    assert run(home, models) == (True, set(), {})

    # One does, and what needs only that is built.
    send(home, "n1.csv", NORTH, ("n1", "tea", 2, "2.50"), ("n2", "jam", 3, "4.00"))
    send(home, "c1.csv", COAST, ("c1", "tea", 10, "2.25"))
    success, built, checks = run(home, models)
    assert (success, built) == (True, {"stg_sales", "region_sales"})
    assert checks["prices_are_in_range"].passed and checks["sales_have_units"].passed
    assert run(home, [key("region_products")], COAST)[:2] == (True, {"region_products"})
    assert values(home, "from region_products") == [(COAST, "tea", 10, Decimal("22.50"))]
    with pytest.raises(PipelineError, match="one SELECT"):
        query(home, "select 1; drop table stg_sales")

    # A failing test stops what is below it, in this run and in later ones.
    reviews = f"review_id,region,product,review,sentiment\nr1,{NORTH},tea,good,0.5\nr2,{NORTH},jam,,\n"
    home.load("r.csv", reviews, table=REVIEWS, partner="north")
    bad = send(home, "n2.csv", NORTH, ("n3", "tea", 1, "0.00"), ("n4", "tea", 1, "20000.00"), ("n5", "tea", 1, "1.00"))
    success, built, checks = run(home, models)
    assert (success, built) == (False, {"stg_sales", "region_sentiment"})
    assert checks["prices_are_in_range"].metadata["failing rows"].value == 2
    assert run(home, [key("region_products")], NORTH)[1] == set()
    assert failed_tests(home) == ["prices_are_in_range"]
    with home.pipeline.ledger.read() as db:
        [alert] = outbox.newest(db, 10)
    assert "prices_are_in_range failed: 2 failing rows" in alert.message

    # Plans name the models that they would break.
    rename = home.rename(SALES, "unit_price", "price").id
    below = dict.fromkeys(("region_sales", "region_products", "region_summary"), "blocked")
    assert effects(home, rename) == {"stg_sales": "breaks", **below}
    assert "breaks stg_sales uses unit_price, which becomes price" in Visitor(home).open(f"/plans/{rename}").text
    assert "breaks     stg_sales: uses unit_price" in CliRunner().invoke(main, ["plan", rename]).stdout
    harmless = home.retire(REVIEWS, "review").id
    assert effects(home, harmless) == {"region_sentiment": "affected", "region_summary": "affected"}

    # The staging model follows an unload and a correction, and the sources follow a rename.
    home.approve(home.unload(bad))
    send(home, "c1.csv", COAST, ("c1", "tea", 1, "2.25"))
    home.approve(home.rename(REVIEWS, "review", "words"))
    sources = dbt_sources.write_sources(home.pipeline.ledger, home.pipeline.settings)
    sources.write_text(sources.read_text().replace("description: ''", f"description: {json.dumps(literal(JINJA))}", 1))
    done = CliRunner().invoke(main, ["dbt", "build", "--json"])
    assert done.exit_code == 0, done.output
    assert [row["region"] for row in run_samples("reference/integrations/dbt.md")["rows"]] == [NORTH]
    assert values(home, "from region_summary order by rank") == [
        (NORTH, 1, 2, 5, Decimal("17.00"), 0.5),
        (COAST, 2, 2, 1, Decimal("2.25"), None),
    ]
    assert query(home, "select units from region_products where region = ?", [COAST]) == [{"units": 1}]
    assert values(home, "select words from retail.reviews where review_id = 'r1'") == [("good",)]
    manifest = Project(home.pipeline.settings).last_manifest().raw
    assert JINJA in json.dumps(manifest["sources"])
    assert not manifest["metadata"]["send_anonymous_usage_stats"]

    fresh = dg.AssetSelection.checks(dg.AssetCheckKey(table_key(SALES), "dbt_freshness"))
    assert run(home, fresh)[2]["dbt_freshness"].passed

    # A broken project keeps its assets, says why, and is not parsed twice.
    (project / "models/wrong.sql").write_text("select * from {{ ref('nothing') }}")
    with pytest.raises(PipelineError, match="nothing"):
        builds.build(home.pipeline)
    monkeypatch.setattr(Project, "run", lambda *_: pytest.fail("dbt ran"))
    graph = build_definitions(home.pipeline.settings).resolve_asset_graph()
    assert "nothing" in graph.get(dg.AssetKey("dbt_project_is_broken")).description
    assert graph.has(key("stg_sales"))
    assert failed_tests(home) == ["dbt build"]
