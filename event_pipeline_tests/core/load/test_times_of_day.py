"""Times are stored as text for Spark's sake, and are times everywhere else."""

import json
from datetime import time

import pytest
from click.testing import CliRunner

from event_pipeline.cli.main import main
from event_pipeline.core.views import tables
from event_pipeline.errors import PipelineError
from event_pipeline.ops.maintain.tables import maintain
from event_pipeline.ops.verify import runner
from event_pipeline_tests.core.changes.test_streams import read, told
from event_pipeline_tests.core.commit.test_other_engines import faults, query, repair
from event_pipeline_tests.homes import TABLE
from event_pipeline_tests.other_writer import OtherWriter
from event_pipeline_tests.release import written_by_release

SHIFTS = "who,starts\nann,09:30:00\nbob,23:59:59.25\ncy,\n"
TIMES = [time(9, 30), time(23, 59, 59, 250000), None]


def stored(home, column):
    return [row[column] for row in OtherWriter(home).rows()]


def test_a_time_is_stored_as_iso_text_and_read_as_a_time(home):
    held = home.send("a.csv", SHIFTS)
    assert "starts STRING" in home.plan(held.plan).ddl[0]
    home.approve(held.plan)
    home.approve(home.rename(TABLE, "starts", "begins"))
    home.load("b.csv", "who,starts\ndee,7:05 pm\n")
    maintain(home.pipeline)

    assert stored(home, "begins") == ["09:30:00", "23:59:59.250000", None, "19:05:00"]
    for rows in (home.rows(), query(home, f"FROM {TABLE} ORDER BY _row_key"), read(home)):
        assert [row["begins"] for row in rows] == [*TIMES, time(19, 5)]
    assert tables.current_avro(home.pipeline, TABLE)["fields"][1]["type"][1]["logicalType"] == "time-micros"
    assert home.types()["begins"] == "time" and faults(home) == []


def test_nested_times_are_text_too(home):
    home.load("a.jsonl", json.dumps({"n": 1, "open": {"day": "Mon"}}))
    home.load("b.jsonl", json.dumps({"n": 2, "open": {"day": "Tue", "from": "08:00:00"}, "breaks": ["12:00:00", None]}))

    assert (stored(home, "open")[1]["from"], stored(home, "breaks")[1]) == ("08:00:00", ["12:00:00", None])
    for row in (home.rows()[1], *query(home, f"FROM {TABLE} WHERE n = 2")):
        assert (row["open"]["from"], row["breaks"]) == (time(8), [time(12), None])


def test_a_time_can_be_a_key_and_a_partition(home):
    home.configure(tables={TABLE: {"mode": "upsert", "key": ["starts"], "partition_by": ["starts"]}})
    home.load("a.csv", SHIFTS.removesuffix("cy,\n"))
    read(home)
    home.load("b.csv", "who,starts\ndee,9:30 am\n")

    assert told(read(home), "who", "starts") == [("DELETE", True, "ann", TIMES[0]), ("INSERT", True, "dee", TIMES[0])]


def test_the_setting_gives_new_columns_icebergs_own_type(home):
    home.load("a.csv", SHIFTS)
    home.configure(storage={"catalog": {"time_type": "time"}})
    home.load("b.csv", "who,starts,ends\ndee,10:00:00,18:00:00\n")

    assert (stored(home, "starts")[-1], stored(home, "ends")[-1]) == ("10:00:00", time(18))


def test_a_column_of_the_release_keeps_its_type(home):
    written_by_release(home, f"home.load('a.csv', {SHIFTS!r})")
    home.load("b.csv", "who,starts,ends\ndee,10:00:00,18:00:00\n")

    assert (stored(home, "starts"), stored(home, "ends")[-1]) == ([*TIMES, time(10)], "18:00:00")
    assert faults(home) == []


def test_a_dropped_time_comes_back_as_text(home):
    home.load("a.csv", SHIFTS)
    OtherWriter(home).columns().delete_column("starts").commit()

    assert (repair(home), home.column("starts"), stored(home, "starts")[0]) == ([], TIMES, "09:30:00")


def test_other_text_in_a_time_column_is_named_and_not_lost(home):
    home.load("a.csv", SHIFTS)
    other = OtherWriter(home)
    other.update("who = 'ann'", starts="10:15")
    assert home.column("starts")[0] == time(10, 15)
    other.update("who = 'bob'", starts="late")
    home.load("b.csv", "who,starts\ndee,10:00:00\n")

    assert maintain(home.pipeline)[0].files_compacted and stored(home, "starts")[1] == "late"
    with pytest.raises(PipelineError, match='"late" in "starts"'):
        read(home)


@pytest.mark.parametrize("settings", [{}, {"mode": "upsert", "key": ["starts"]}])
def test_other_text_in_a_time_column_is_a_finding_and_stops_no_erasure(home, settings):
    home.configure(tables={TABLE: settings})
    home.load("a.csv", SHIFTS.removesuffix("cy,\n"))
    home.load("b.csv", "who,starts\ndee,10:00:00\n", partner="gone")
    read(home)
    OtherWriter(home).update("who = 'bob'", starts="noon")

    shown = CliRunner().invoke(main, ["changes", TABLE, "--consumer", "c"], env={"EVENT_PIPELINE_HOME": str(home.path)})
    assert isinstance(shown.exception, SystemExit) and '"noon" in "starts"' in shown.output
    assert [each.kind for each in runner.verify(home.pipeline, deep=True).faults] == ["values", "times"]
    home.approve(home.forget("gone"))
    assert stored(home, "starts") == ["09:30:00", "noon"]
    assert (repair(home, deep=True), home.column("starts")) == ([], TIMES[:2])
