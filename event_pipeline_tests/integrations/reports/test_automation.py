from datetime import UTC, datetime

import dagster as dg
import pytest

from event_pipeline.defs.names import STANDALONE, table_key
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.reports import defs
from event_pipeline_tests.integrations.reports.test_reporting import TABLE, configure


def ticks(home, **changes):
    """A function that says which regions are started at a time of day, after a commit or with none."""
    configure(home, **changes)
    assets = [*defs.definitions(home.pipeline.settings, STANDALONE).assets, dg.AssetSpec(table_key(TABLE))]
    definitions = dg.Definitions(assets=assets, resources={STANDALONE.resource: dg.ResourceDefinition.none_resource()})
    instance, cursor = dg.DagsterInstance.ephemeral(), None

    def tick(hour, commits):
        nonlocal cursor
        if commits:
            instance.report_runless_asset_event(dg.AssetMaterialization(table_key(TABLE)))
        at = datetime(2030, 1, 1, hour, 1, tzinfo=UTC)
        result = dg.evaluate_automation_conditions(definitions, instance, cursor=cursor, evaluation_time=at)
        cursor = result.cursor
        return result.get_requested_partitions(dg.AssetKey(["reports", "parcels"]))

    return tick


def test_a_change_starts_every_region_once(home):
    tick = ticks(home)
    assert [tick(1, False), tick(2, True), tick(3, False)] == [set(), {"Leeds", "York"}, set()]


def test_with_a_cron_only_the_clock_starts_it(home):
    tick = ticks(home, cron="0 7 * * *")
    assert [tick(5, True), tick(6, True), tick(7, False), tick(8, True)] == [set(), set(), {"Leeds", "York"}, set()]
    with pytest.raises(PipelineError, match="not a cron schedule"):
        ticks(home, cron="daily at 7")
