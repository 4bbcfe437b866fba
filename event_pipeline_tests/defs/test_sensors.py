import os
import time

import dagster as dg
import pytest

from event_pipeline.core.approve import decisions
from event_pipeline.core.views.receipts import recent_receipts
from event_pipeline.defs import sensors
from event_pipeline.defs.names import ATTEMPT_TAG, HOME_TAG, PARTITION_TAG, batch_lock, home_tag, run_lock
from event_pipeline.plans.edits import Edits
from event_pipeline_tests.defs.processes import paused_ingest
from event_pipeline_tests.homes import TABLE, sales


@pytest.fixture
def later(monkeypatch):
    """Sets the sensor's clock this far ahead."""
    return lambda seconds: monkeypatch.setattr(
        sensors, "time", type("Clock", (), {"time": lambda: time.time() + seconds})
    )


def watching(home, *sources):
    home.configure(feeds=[{"name": "inbox", "sources": list(sources), "table": TABLE}])


def approve(home):
    decisions.approve(home.pipeline, home.pending()[0], Edits(), "Ada")


def test_a_dropped_file_waits_resumes_and_is_followed_by_one_with_an_old_time(home, dagster):
    watching(home, "inbox")
    assert {sensor.default_status for sensor in dagster.defs.sensors} == {dg.DefaultSensorStatus.RUNNING}
    inbox = home.path / "inbox" / "acme"
    for name in ("a.csv", ".hidden.csv", "b.csv.part"):
        home.write(name, sales(1, 5), inbox)
    assert "Noted 1 file" in dagster.tick("watch").skip_message
    assert [run.success for run in dagster.run_due()] == [True]
    assert dagster.run_due() == [] and home.rows() == []

    approve(home)
    dagster.run_due()
    os.utime(home.write("old.csv", sales(6, 2), inbox), (1e9, 1e9))
    for _ in range(2):
        dagster.tick("watch")
        dagster.run_due()
    assert home.column("sale_id") == [1, 2, 3, 4, 5, 6, 7]
    assert len(dagster.instance.get_runs()) == 3


def test_a_saved_intent_has_a_waiting_file_planned_again_once(home, dagster):
    dagster.batch(a=sales(1, 5))
    dagster.run_due()
    assert dagster.run_due() == []
    home.write("shop.others.md", "## Fields\n- other: Another.\n", home.path / "prompts" / "tables")
    assert dagster.run_due() == []
    home.write(f"{TABLE}.md", "## Fields\n- sale_id: The sale.\n  Type: text\n", home.path / "prompts" / "tables")
    assert [run.success for run in dagster.run_due()] == [True]
    dagster.run_due()
    assert dagster.run_due() == []
    [plan] = home.plans()
    assert plan.columns[0].type == "text"


def test_a_file_that_is_still_being_written_is_left_alone(home, dagster):
    home.configure(sensors={"quiet_seconds": 3600})
    os.utime(home.write("a.csv", sales(1, 5)[:40], home.path / "inbox"), (1e9, 1e9))
    assert dagster.tick("watch").skip_message == "No new files."


def test_s3_is_watched_and_one_outage_stops_no_other_source(home, dagster, bucket):
    home.load("first.csv", sales(1, 5))
    watching(home, "s3://gone/in", f"s3://{bucket.name}/in")
    bucket.put_object(Key="in/acme/März a+b.csv", Body=sales(6, 5).encode())
    bucket.put_object(Key="in/acme/.hidden.csv", Body=sales(11, 5).encode())
    with pytest.raises(dg.Failure, match=r"s3://gone/in cannot be listed.*NoSuchBucket"):
        dagster.tick("watch_s3_gone")
    for _ in range(2):
        dagster.tick("watch_s3_drops")
        dagster.run_due()
    assert home.column("sale_id") == list(range(1, 11))


def test_a_file_that_could_not_be_fetched_is_tried_again(home, dagster, monkeypatch):
    batch, path = dagster.batch(a=sales(1, 5)), home.drop / "a.csv"
    non_data = path.rename(home.drop / "aside")
    dagster.launch(batch)
    non_data.rename(path)
    assert dagster.run_due() == []
    [failed] = recent_receipts(home.pipeline.ledger, limit=9, status="failed")
    monkeypatch.setattr("event_pipeline.core.failures.retries.now", lambda: failed.arrived_at.replace(year=9000))
    dagster.run_due()
    assert len(home.pending()) == 1


def test_a_batch_that_keeps_failing_is_tried_ever_more_rarely(home, dagster, monkeypatch, later):
    home.send("a.csv", sales(1, 5))
    approve(home)
    keys = set()
    with monkeypatch.context() as broken:
        broken.setattr("event_pipeline.core.run.load", lambda *_: 1 / 0)
        for wait in sensors.BACK_OFF[:3]:
            keys.add(dagster.tick().run_requests[0].run_key)
            assert [run.success for run in dagster.run_due()] == [False]
            later(wait - 9)
            assert dagster.run_due() == []
            later(wait + 1)
    [run] = dagster.run_due()
    assert len(keys) == 3 and run.dagster_run.tags[ATTEMPT_TAG] == "4" and len(home.rows()) == 5


def test_a_batch_that_is_being_run_gets_no_second_run(home, dagster, later):
    batch = dagster.batch(a=sales(1, 5))
    with home.pipeline.ledger.locks.hold(batch_lock(batch)):
        assert dagster.tick().run_requests == []
    assert len(dagster.tick().run_requests) == 1
    # Another home's run, as on a shared instance: its lock cannot be seen from here.
    run = dagster.instance.add_run(dg.DagsterRun("load_inbox", tags={PARTITION_TAG: batch, HOME_TAG: "another"}))
    later(9999)
    assert dagster.tick().run_requests == [] and not dagster.instance.get_run_by_id(run.run_id).is_finished


def test_a_run_is_dead_only_once_it_is_silent_and_holds_no_lock(home, dagster, later):
    run = dagster.instance.add_run(dg.DagsterRun("review", tags=home_tag(home.pipeline.settings)))
    dagster.tick()
    later(9999)
    with home.pipeline.ledger.locks.hold(run_lock(run.run_id)):
        dagster.tick()
    assert not dagster.instance.get_run_by_id(run.run_id).is_finished
    dagster.tick()
    assert dagster.instance.get_run_by_id(run.run_id).is_failure


def test_a_killed_command_line_run_is_failed_and_retried(home, dagster, later):
    home.load("first.csv", sales(1, 5))
    dagster.run_due()
    with paused_ingest(home.write("second.csv", sales(6, 5))) as process:
        later(9999)
        assert dagster.run_due() == []
        process.kill()
    assert [run.success for run in dagster.run_due()] == [True]
    assert [run.status.value for run in dagster.instance.get_runs()] == ["SUCCESS", "FAILURE", "SUCCESS"]
    assert home.column("sale_id") == list(range(1, 11))


def test_a_feed_that_has_left_the_settings_stays_until_its_files_are_done(home, dagster):
    home.send("a.csv", sales(1, 5))
    home.configure(feeds=[{"name": "other"}])
    approve(home)
    dagster.run_due()
    assert len(home.rows()) == 5
    assert [job.name for job in dagster.defs.jobs if job.name.startswith("load_")] == ["load_other"]
