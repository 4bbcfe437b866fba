"""Deleting an integration's folder and its line leaves a working product."""

import json
import subprocess
import sys
from unittest.mock import Mock

import pytest

from event_pipeline import plugins
from event_pipeline.core.repair.forget import erasers
from event_pipeline.core.repair.runner import Outdated, apply_approved
from event_pipeline.integrations.reports.sender import send_report
from event_pipeline.integrations.tasks.eraser import TasksEraser
from event_pipeline.integrations.tasks.runner import database_path, run_task
from event_pipeline_tests.core.repair.forget.test_forget import marked, traces
from event_pipeline_tests.homes import TABLE, sales

REPORT = {
    "title": "Top",
    "figures": f"SELECT 'North' AS region, max(item) AS top FROM {TABLE}",
    "recipients": {"North": "ada@example.com"},
}
REPORTS = {
    "regions": ["North"],
    "send": {"plain": REPORT | {"tables": [TABLE]}, "modelled": REPORT | {"models": ["top"]}},
}
ASSETS = {
    "search": "search/index",
    "tasks": "duckdb/tasks/keep",
    "dbt": "dbt_project_is_broken",
    "reports": "reports/plain",
    "kafka": "kafka/publishers/sales",
    "snowflake": "snowflake/shop/sales",
}


def found_by(scenario, home, folder):
    folder.mkdir()
    words = [sys.executable, "-m", f"{__package__}.removals", scenario, folder, home.path]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "found.json").read_text())


@pytest.fixture
def with_task(home):
    home.load("a.csv", sales(1, 3))
    home.load("g.csv", marked(10), partner="gone")
    home.write("keep.sql", f"CREATE TABLE kept AS FROM {TABLE}", home.path)
    home.configure(tasks={"keep": {"sql": "keep.sql"}})
    run_task(home.pipeline, "keep")
    return home


def test_the_core_runs_with_no_integration_and_says_what_it_cannot_erase(with_task, tmp_path):
    home = with_task
    home.configure(reports=REPORTS)
    send_report(home.pipeline, "plain", "North")
    home.configure(tasks=None, reports=None)

    found = found_by("core_alone", home, tmp_path / "copy")

    assert "Leeds" in found["page"] and found["search page"] == 404
    assert (found["rows"], found["partners"]) == ([{"total": 12}], [{"_partner": "acme"}])
    assert "iceberg/land/cities" in found["assets"]
    database, messages = found["forget"]["notes"]
    assert database.startswith(f"Kept: {database_path(home.pipeline.settings)},")
    assert messages.startswith("Kept: the messages that reports wrote")
    for integration in plugins.every():
        assert f"# {integration.section}:" not in found["settings"]
        assert not [command for command in integration.commands if command.summary[:30] in found["help"]]


def test_the_others_work_without_any_one(with_task, tmp_path):
    home = with_task
    home.configure(
        ask={},
        search={},
        dbt={},
        reports=REPORTS,
        alerts={},
        workers={"scheduler": "tcp://127.0.0.1:9"},
        kafka={"brokers": "127.0.0.1:9", "publishers": {"sales": {"table": TABLE, "topic": "sales"}}},
        snowflake={
            "account": "a",
            "user": "u",
            "private_key": "k",
            "database": "d",
            "tables": {TABLE: {"mode": "copy"}},
        },
    )

    found = found_by("each_removed", home, tmp_path / "copy")

    for gone, integration in plugins.registered().items():
        assert f"{integration.section}: there is no such setting" in found[gone]["refusal"]
        assert {name for name, key in ASSETS.items() if key not in found[gone]["assets"]} == {gone} & ASSETS.keys()
        for name, other in plugins.registered().items():
            assert all((command.summary[:30] in found[gone]["help"]) == (name != gone) for command in other.commands)
    for gone, refused in (("dbt", slice(1, 3)), ("search", slice(1)), ("snowflake", slice(2))):
        assert all(f"needs the {gone} integration" in said for said in found[gone]["said"][refused])


@pytest.mark.parametrize("has_begun", [False, True])
def test_an_erasure_that_was_planned_with_an_integration_does_not_end_without_it(with_task, monkeypatch, has_begun):
    home = with_task
    plan = home.forget("gone").id
    if has_begun:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(TasksEraser, "erase", Mock(side_effect=KeyboardInterrupt))
            home.approve(plan)

    with (
        monkeypatch.context() as patch,
        pytest.raises(Outdated, match=r"does not say this: Kept: .*tasks\.duckdb"),
    ):
        patch.setattr(erasers, "ERASERS", [each for each in erasers.ERASERS if not isinstance(each, TasksEraser)])
        apply_approved(home.pipeline) if has_begun else home.approve(plan)

    # The integration is back.
    home.approve(home.forget("gone"))
    assert traces(home) == []
