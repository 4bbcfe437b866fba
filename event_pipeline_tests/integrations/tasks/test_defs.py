import dagster as dg
import pytest
from pydantic import ValidationError

from event_pipeline.integrations.tasks import defs
from event_pipeline.integrations.tasks.settings import TasksSettings
from event_pipeline_tests.defs.deployments import made
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.integrations.tasks.test_runner import KEEP


def declare(home, sql=KEEP, **root):
    home.write("keep.sql", sql, home.path)
    home.write("total.sql", "CREATE OR REPLACE TABLE total AS SELECT sum(price) FROM kept", home.path)
    keep = {"sql": "keep.sql", "stream": TABLE, "only_with_data": True, **root}
    home.configure(tasks={"total": {"sql": "total.sql", "after": ["keep"]}, "keep": keep})


def launch(dagster):
    return dagster.defs.resolve_job_def("task_keep").execute_in_process(instance=dagster.instance, raise_on_error=False)


def test_a_graph_runs_in_order_when_its_stream_has_data(home, dagster):
    declare(home, every_seconds=2700)
    assert dagster.defs.resolve_sensor_def("run_task_keep").minimum_interval_seconds == 2700
    assert dagster.defs.resolve_asset_graph().get(dg.AssetKey(["iceberg", "shop", "sales"])).group_name == "tables"
    assert not dagster.tick("run_task_keep").run_requests
    home.load("a.csv", sales(0, 10))
    assert len(dagster.tick("run_task_keep").run_requests) == 1
    result = launch(dagster)
    assert made(result) == ["keep", "total"]
    assert dagster.latest("duckdb", "tasks", "keep")["rows changed"] == 10
    assert "keep.sql, line 4: INSERT 10 rows" in [
        each.user_message for each in dagster.instance.all_logs(result.run_id)
    ]
    assert not dagster.tick("run_task_keep").run_requests
    idle = launch(dagster)
    assert idle.success and made(idle) == []


def test_a_failure_stops_what_follows_and_is_tried_again_later(home, dagster, monkeypatch):
    declare(home, "SELECT missing FROM changes")
    home.load("a.csv", sales(0, 10))
    result = launch(dagster)
    assert not result.success and made(result) == []
    assert "failed" in dagster.tick("run_task_keep").skip_message
    monkeypatch.setattr(defs, "RETRY_SECONDS", -5)
    assert dagster.tick("run_task_keep").run_requests


def test_cron_is_a_running_schedule(home, dagster):
    declare(home, cron="0 6 * * MON-FRI", timezone="Europe/Paris")
    repository = dagster.defs.get_repository_def()
    schedule = repository.get_schedule_def("run_task_keep")
    assert (schedule.execution_timezone, schedule.default_status) == ("Europe/Paris", dg.DefaultScheduleStatus.RUNNING)
    with dg.build_schedule_context(dagster.instance, repository_def=repository) as context:
        assert not schedule.evaluate_tick(context).run_requests
        home.load("a.csv", sales(0, 10))
        assert schedule.evaluate_tick(context).run_requests


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"a": {"after": ["b"]}, "b": {"after": ["a"]}}, "a -> b -> a is a cycle"),
        ({"a": {"after": ["b"]}}, '"b", which is not a task'),
        ({"a": {}, "b": {}, "c": {"after": ["a", "b"]}}, "one root"),
        ({"A b": {}}, "cannot name a task"),
        ({"a": {"cron": "61 * * * *"}}, "bad minute"),
        ({"a": {"cron": "0 0 30 2 *"}}, "bad day"),
        ({"a": {"cron": "daily"}}, "not a cron schedule"),
        ({"a": {"timezone": "Mars/Base"}}, "not a time zone"),
        ({"a": {"cron": "* * * * *", "every_seconds": 60}}, "only one of"),
        ({"a": {"only_with_data": True}}, "need a `stream`"),
    ],
)
def test_mistakes_in_the_settings_are_named(given, cause):
    with pytest.raises(ValidationError, match=cause):
        TasksSettings.model_validate({name: {"sql": "a.sql", **task} for name, task in given.items()})
