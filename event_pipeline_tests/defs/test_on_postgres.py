import dagster as dg
import sqlalchemy as sa
import yaml

from event_pipeline.core import ingest as core_ingest
from event_pipeline.core.intake import discovery
from event_pipeline.defs.in_process import run_batch
from event_pipeline.defs.instance import open_instance
from event_pipeline_tests.homes import TABLE, sales


def test_the_ledger_the_catalog_and_dagster_share_one_server(home, postgres_url, tmp_path, monkeypatch):
    home.configure(storage={"ledger": postgres_url, "catalog": {"uri": postgres_url}})
    storage = {
        "postgres": {
            "postgres_url": sa.make_url(postgres_url).set(drivername="postgresql+psycopg2").render_as_string(False)
        }
    }
    home.write("dagster.yaml", yaml.safe_dump({"storage": storage, "telemetry": {"enabled": False}}), tmp_path / "d")
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path / "d"))
    offers = discovery.offers_at(home.pipeline, [str(home.write("a.csv", sales(1, 3)))], "acme", TABLE)

    [receipt] = core_ingest.ingest(home.pipeline, offers, "tester", run_batch)

    assert (receipt.status, len(home.rows())) == ("loaded", 3)
    with open_instance(home.pipeline.ledger, home.pipeline.settings) as instance:
        assert {run.status for run in instance.get_runs()} == {dg.DagsterRunStatus.SUCCESS}
    assert not [*home.path.rglob("catalog.db"), *(tmp_path / "d").rglob("*.db")]
