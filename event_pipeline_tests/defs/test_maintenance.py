from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from event_pipeline.defs import maintenance
from event_pipeline.defs.project import build_definitions
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import batches
from event_pipeline_tests.homes import TABLE, sales


def test_the_job_runs_daily_unless_the_settings_say_otherwise(home, dagster):
    home.load("a.csv", sales(1, 5))
    home.load("b.csv", sales(6, 5))
    [schedule] = dagster.defs.get_repository_def().schedule_defs
    assert (schedule.cron_schedule, schedule.default_status) == ("17 3 * * *", dg.DefaultScheduleStatus.RUNNING)

    dagster.defs.resolve_job_def(schedule.job_name).execute_in_process(instance=dagster.instance)

    assert len(home.pipeline.lake.open(TABLE).data_files()) == 1
    home.configure(maintenance={"schedule": None})
    assert not dagster.defs.schedules
    home.configure(maintenance={"schedule": "nightly"})
    with pytest.raises(PipelineError, match="not a cron schedule"):
        build_definitions(home.pipeline.settings)


def test_only_finished_batches_lose_their_keys_and_get_them_back_when_due(home, dagster, monkeypatch):
    home.load("a.csv", sales(1, 5))
    older, newer = dagster.batch(b=sales(6, 5)), dagster.batch(c=sales(11, 5))
    held = dagster.batch(d=sales(16, 5, ",colour", ",red"))
    dagster.run_due()
    unrun = dagster.batch(e=sales(21, 5))

    def retired(days):
        before = set(dagster.instance.get_dynamic_partitions("inbox_batches"))
        maintenance.retire_partitions(
            home.pipeline.ledger, home.pipeline.settings, dagster.instance, datetime.now(UTC) + timedelta(days=days)
        )
        left = set(dagster.instance.get_dynamic_partitions("inbox_batches"))
        assert {held, unrun} <= left
        return (before - left) & {older, newer}

    assert retired(29) == set()
    monkeypatch.setattr(maintenance, "MAX_KEYS", 3)
    assert (retired(0), retired(31)) == ({older}, {newer})
    with home.pipeline.ledger.write() as db:
        batches.touch(db, [older])
    assert [result.success for result in dagster.run_due()] == [True, True]
