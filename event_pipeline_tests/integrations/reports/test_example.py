"""The worked example from file to mailbox, through the Dagster assets and real dbt."""

import csv
from collections import Counter
from decimal import Decimal
from statistics import mean

import dagster as dg
import pytest
import yaml
from click.testing import CliRunner

from event_pipeline.cli.main import main
from event_pipeline.core import ingest as core_ingest
from event_pipeline.core.intake import discovery
from event_pipeline.defs.in_process import run_batch
from event_pipeline.defs.project import build_definitions
from event_pipeline.integrations.alerts import delivery
from event_pipeline.integrations.reports import example_command
from event_pipeline.integrations.reports.example.generator import write_week
from event_pipeline.integrations.reports.example.home import make_home
from event_pipeline.integrations.reports.sender import send_report
from event_pipeline.processors.base import Enricher
from event_pipeline.settings import SETTINGS_FILE

pytest_plugins = ["event_pipeline_tests.message_servers"]

REGIONS = ["North", "East"]
REPORT = dg.AssetKey(["reports", "sales"])


def score(review):
    return len(review) % 21 / 10 - 1


class ByLength(Enricher):
    """In place of the model, which would have to be downloaded."""

    name, description, version = "by_length", "Scores a review by its length.", "1"

    def needs(self):
        return ["review"]

    def adds(self):
        return {"sentiment": "double"}

    def enrich(self, row):
        return {"sentiment": score(row["review"])}


def expected(inbox, region):
    """The lines of the plain text, worked out from the files alone."""

    def rows(kind, own):
        paths = (inbox / kind / own).iterdir()
        return [row for path in paths for row in list(csv.reader(path.read_text().splitlines()))[1:]]

    revenues = {own: Counter() for own in REGIONS}
    for own in REGIONS:
        for *_, product, units, price in rows("sales", own):
            revenues[own][product] += int(units) * Decimal(price)
    total = revenues[region].total()
    return [
        f"Hello {region} team,",
        f"Rank: {1 + sum(other.total() > total for other in revenues.values())} of 2",
        f"Units: {sum(int(row[4]) for row in rows('sales', region)):,}",
        f"Revenue: €{total:,.0f}",
        f"Average sentiment: {mean(score(row[3]) for row in rows('reviews', region) if row[3]):+.2f}",
        *(f"- {product}: €{revenue:,.0f}" for product, revenue in revenues[region].most_common()),
    ]


def test_a_new_file_is_reported_and_a_failing_test_alerts_instead(home, mailbox, slack):
    make_home(home.path)
    inbox = home.path / "inbox"
    listed = (home.path / SETTINGS_FILE).read_text().replace("[North, South, East, West]", str(REGIONS))
    written = yaml.safe_load(listed)
    written["reports"]["smtp"] = {"host": "127.0.0.1", "port": mailbox.port, "security": "none"}
    written["processors"]["sentiment"] = {"table": "retail.reviews", "use": f"{__name__}:ByLength"}
    home.configure(**written, alerts={"channels": {"team": {"url": slack.url, "events": ["check_failed"]}}})
    settings = home.pipeline.settings

    example_command.load_files(settings)
    assert set(home.column("region", "retail.sales")) == set(REGIONS)
    assert "waits for the processor sentiment" in send_report(home.pipeline, "sales", "East").held
    home.approve(*home.pending())

    definitions = build_definitions(settings)
    graph, job = definitions.resolve_asset_graph(), definitions.resolve_implicit_global_asset_job_def()
    models = [key for key in graph.materializable_asset_keys if key.path[0] == "dbt"]
    assert graph.get(REPORT).partitions_def.get_partition_keys() == REGIONS
    parents = {key.to_user_string() for key in graph.get(REPORT).parent_keys}
    assert parents == {"dbt/region_summary", "dbt/region_products", "processors/sentiment"}

    def run(region, *keys):
        return job.execute_in_process(asset_selection=keys, partition_key=region, raise_on_error=False)

    def load(path):
        [receipt] = core_ingest.ingest(home.pipeline, discovery.offers_at(home.pipeline, [str(path)]), run=run_batch)
        assert receipt.status == "loaded"

    def assert_reported(region):
        assert mailbox.recipients[-1] == [f"{region.lower()}@example.com"]
        text, html = (mailbox.messages[-1].get_body([kind]).get_content() for kind in ("plain", "html"))
        lines = expected(inbox, region)
        assert {line for line in text.splitlines() if ": " in line or line.startswith("Hello")} == set(lines)
        assert all(f">{line.rpartition(': ')[2]}<" in html for line in lines)

    # No review has been scored and no model built, so the report has to see to both.
    assert run("East", REPORT).success
    assert_reported("East")
    assert "Rank: 2 of 2" in expected(inbox, "East")

    sales, reviews = write_week(inbox, "East", 2)
    reviews.unlink()
    load(sales)
    assert run("East", *models, REPORT).success
    assert_reported("East")
    assert "Rank: 1 of 2" in expected(inbox, "East")
    assert run("East", REPORT).success and run("North", REPORT).success
    assert_reported("North")
    assert len(mailbox.messages) == 3

    header = sales.read_text().splitlines()[0]
    load(home.write("sales/East/bad.csv", f"{header}\nT999001,East,2026-03-17,Tent,1,-189.00\n", inbox))
    assert not run("East", *models, REPORT).success
    # Somebody who has not had the last good figures does not get them either.
    written["reports"]["send"]["sales"]["recipients"]["East"].append("new@example.com")
    home.configure(**written)
    job = build_definitions(home.pipeline.settings).resolve_implicit_global_asset_job_def()
    assert not run("East", REPORT).get_asset_materialization_events()
    assert "prices_are_in_range" in send_report(home.pipeline, "sales", "East").held
    assert len(mailbox.messages) == 3
    delivery.send_due(home.pipeline, 5)
    assert slack.titles == ["The dbt test prices_are_in_range failed: 1 failing row"]


@pytest.mark.parametrize("missing", ["dagster_dbt", "dbt.adapters.duckdb"])
def test_a_missing_extra_names_itself(missing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(example_command, "find_spec", lambda name: name != missing)
    result = CliRunner().invoke(main, ["example"])
    assert result.exit_code
    assert "pip install '.[dbt]'" in result.output
    assert not (tmp_path / example_command.EXAMPLE_FOLDER).exists()
