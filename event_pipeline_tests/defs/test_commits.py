import dagster as dg
import pytest

from event_pipeline.defs.commits import on_change
from event_pipeline.defs.names import table_key
from event_pipeline_tests.homes import TABLE, sales

KEY = table_key(TABLE)


def events(dagster):
    found = dagster.instance.fetch_materializations(KEY, limit=50, ascending=True).records
    return [record.asset_materialization.metadata for record in found]


def test_each_commit_gets_one_event_whoever_made_it(home, dagster):
    home.load("a.csv", sales(0, 10))
    home.load("b.csv", sales(10, 10))
    dagster.tick("report_commits")
    assert len(events(dagster)) == 2

    batch = dagster.batch(c=sales(20, 10))
    assert dagster.launch(batch).success
    assert [each["dagster/row_count"].value for each in events(dagster)[1:]] == [20, 30]

    assert dagster.launch(batch).success
    assert home.send("again.csv", sales(0, 10)).status == "duplicate"
    assert home.send("wider.csv", sales(30, 10, ",colour", ",red")).status == "held"
    dagster.tick("report_commits")
    assert len(events(dagster)) == 3

    home.approve(*home.pending())
    dagster.tick("report_commits")
    dagster.tick("report_commits")
    assert len({each["commit"].value for each in events(dagster)}) == len(events(dagster)) == 4


def test_a_table_that_is_only_named_is_an_asset_and_automation_is_on(home, dagster):
    home.configure(feeds=[{"name": "inbox", "table": TABLE}], tables={"shop.later": {}})
    repository = dagster.defs.get_repository_def()
    assert repository.asset_graph.get(KEY).parent_keys == {dg.AssetKey(["inbox", "iceberg_table"])}
    assert repository.asset_graph.get(table_key("shop.later")).group_name == "tables"
    [sensor] = [each for each in repository.sensor_defs if isinstance(each, dg.AutomationConditionSensorDefinition)]
    assert sensor.default_status == dg.DefaultSensorStatus.RUNNING


class Graph:
    """table -> middle, with a blocking check -> last. `middle` also depends on a table that never comes."""

    def __init__(self):
        self.passes, self.cursor, self.instance = True, None, dg.DagsterInstance.ephemeral()

        @dg.asset(deps=[KEY, table_key("shop.never")], automation_condition=on_change())
        def middle(): ...

        @dg.asset_check(asset=middle, blocking=True)
        def sound():
            return dg.AssetCheckResult(passed=self.passes)

        @dg.asset(deps=[middle], automation_condition=on_change())
        def last(): ...

        self.assets = [middle, sound, last]

    def commit(self):
        self.instance.report_runless_asset_event(dg.AssetMaterialization(KEY))

    def requested(self):
        defs = dg.Definitions(assets=self.assets)
        result = dg.evaluate_automation_conditions(defs, self.instance, cursor=self.cursor)
        self.cursor = result.cursor
        return [name for name in ("middle", "last") if result.get_num_requested(dg.AssetKey(name))]

    def run(self, *names):
        job = dg.Definitions(assets=self.assets).resolve_implicit_global_asset_job_def()
        job.execute_in_process(instance=self.instance, asset_selection=[*map(dg.AssetKey, names)], raise_on_error=False)


@pytest.mark.parametrize("was_running", [True, False])
def test_on_change_fires_once_for_a_commit_even_one_from_before_it_started(was_running):
    graph = Graph()
    if was_running:
        assert graph.requested() == []
    graph.commit()
    assert graph.requested() == ["middle", "last"]
    graph.run("middle", "last")
    assert graph.requested() == graph.requested() == []


def test_a_commit_during_the_run_is_not_lost():
    graph = Graph()
    graph.commit()
    graph.requested()
    graph.commit()
    graph.run("middle", "last")
    assert graph.requested() == ["middle", "last"]


def test_a_failed_blocking_check_holds_back_what_follows():
    graph = Graph()
    graph.requested()
    graph.passes = False
    graph.run("middle")
    assert graph.requested() == []
    graph.passes = True
    graph.run("middle")
    assert graph.requested() == ["last"]
