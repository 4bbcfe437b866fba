import os
from datetime import UTC, datetime, timedelta

import pytest
from pyiceberg.catalog.sql import SqlCatalog

from event_pipeline.core import snapshot_expiry
from event_pipeline.core.views import tables
from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.marks import UPKEEP
from event_pipeline.iceberg.storage import local_path
from event_pipeline.ledger import holds
from event_pipeline.ops.maintain import tables as maintain_tables
from event_pipeline.ops.maintain.home import clear_lock_files, clear_partial_files
from event_pipeline.ops.maintain.tables import maintain
from event_pipeline.schema.names import quarantine_table
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.iceberg.tables import agreed_rows

BAD_ROW = "1,a,1.25,2025-03-13,one,too,many\n"
COMMIT = SqlCatalog.commit_table


class Killed(BaseException):
    pass


def after(**span):
    return lambda: datetime.now(UTC) + timedelta(**span)


def fill(home, count, first=0, bad=BAD_ROW):
    return [home.load(f"{n}.csv", sales(100 * n, 30) + bad) for n in range(first, first + count)]


def live(home, table=TABLE):
    return home.pipeline.lake.open(table)


def snapshot_ids(home):
    return [snapshot.snapshot_id for snapshot in live(home).iceberg.snapshots()]


def maintained(home, **span):
    results = maintain(home.pipeline, clock=after(**span))
    assert [done.fault for done in results] == [None] * len(results)
    return results


def count_as_of(home, point, table=TABLE):
    sql = f"SELECT count(*) FROM {table}"
    return tables.connect(home.pipeline, sql, point).sql(sql).fetchone()[0]


@pytest.mark.both_ledgers
def test_compaction_changes_no_row_and_no_marker(home):
    first, *_ = fill(home, 3)
    before = home.rows(), home.quarantined(), live(home).marker

    results = maintained(home)

    assert [(done.files_compacted, done.files_written) for done in results] == [(3, 1), (3, 1)]
    assert (home.rows(), home.quarantined(), live(home).marker) == before
    summary = live(home).iceberg.current_snapshot().summary
    assert (summary.operation.value, summary[UPKEEP], summary["total-data-files"]) == ("replace", "compaction", "1")
    settled = live(home).metadata_location
    maintained(home)
    assert live(home).metadata_location == settled
    fill(home, 1, first=3)
    home.approve(home.unload(first))
    assert (len(agreed_rows(live(home))), len(home.quarantined())) == (90, 3)


def test_an_existing_table_is_partitioned_and_sorted_once(home, monkeypatch):
    monkeypatch.setattr(maintain_tables, "STEP_FILES", 1)
    fill(home, 2)
    before = home.rows()
    home.configure(tables={TABLE: {"partition_by": ["item", "day(_loaded_at)", "later"], "sort_by": "price desc"}})

    [note] = maintained(home)[0].notes

    table = live(home)
    assert '"later"' in note and home.rows() == before and len(agreed_rows(table)) == 60
    for data_file in table.data_files():
        rows = [row for batch in table.read(data_file) for row in batch.to_pylist()]
        assert {row["item"] for row in rows} == {data_file.partition[0]}
        assert [row["price"] for row in rows] == sorted((row["price"] for row in rows), reverse=True)
    assert maintained(home)[0].files_compacted == 0
    home.configure(tables={})
    assert (maintained(home)[0].files_written, home.rows()) == (1, before)


def test_repairs_of_an_arranged_table_leave_it_readable(home):
    home.configure(tables={TABLE: {"partition_by": ["_partner", "month(sold_on)"], "sort_by": "sold_on"}})
    fill(home, 2)
    home.load("other.csv", sales(900, 30), partner="beta")
    before, version = agreed_rows(live(home)), home.pipeline.table_state(TABLE).version
    for repair, *given in ((home.rename, "sold_on", "day"), (home.retire, "day"), (home.rollback, version)):
        home.approve(repair(TABLE, *given))
        assert len(agreed_rows(live(home))) == 90
        maintained(home)
    assert agreed_rows(live(home)) == before
    assert {len(data_file.partition) for data_file in live(home).data_files()} == {2}
    home.approve(home.forget("beta"))
    assert agreed_rows(live(home)) == before[:60]


def test_an_orphan_outlives_its_readers_however_old_it_is(home):
    home.configure(maintenance={"keep_snapshots": 1})
    fill(home, 3, bad="")
    reader = live(home)
    for path in home.path.rglob("*.parquet"):
        os.utime(path, (0, 0))

    maintained(home)
    maintained(home, hours=1)
    [waiting] = maintained(home, hours=11)

    assert reader.snapshot_id not in snapshot_ids(home) and waiting.orphans_removed == 0
    assert sum(map(len, reader.batches())) == 90
    assert maintained(home, hours=14)[0].orphans_removed == waiting.orphans_waiting
    assert len(list(home.path.rglob("*.parquet"))) == 1 and len(agreed_rows(live(home))) == 90


def test_loads_expire_snapshots_but_not_those_that_end_kept_versions(home):
    home.configure(maintenance={"keep_snapshots": 2, "keep_versions": 3})
    fill(home, 1)
    home.approve(home.rename(TABLE, "item", "a"))
    fill(home, 1, first=1)
    for old, new in ("ab", "bc"):
        home.approve(home.rename(TABLE, old, new))
    fill(home, 5, first=2)
    assert len(snapshot_ids(home)) == 5

    maintained(home, days=30)
    maintained(home, days=31)

    for table, expected in ((TABLE, [60, 60, 210]), (quarantine_table(TABLE), [2, 2, 7])):
        assert [count_as_of(home, version, table) for version in (2, 3, 4)] == expected
    with pytest.raises(PipelineError, match="has expired"):
        count_as_of(home, 1)


def test_each_midnight_is_kept_for_some_days(home):
    home.configure(maintenance={"keep_days": 3})
    fill(home, 8, bad="")
    table, start = live(home), datetime(2025, 3, 1, 6, tzinfo=UTC)
    times = [start + timedelta(hours=12 * number) for number in range(8)]
    table.iceberg.metadata.snapshots[:] = [
        snapshot.model_copy(update={"timestamp_ms": int(1000 * when.timestamp())})
        for snapshot, when in zip(table.iceberg.snapshots(), times, strict=True)
    ]
    settings = home.pipeline.settings.maintenance.replace(keep_snapshots=1)

    expired = snapshot_expiry.expired_snapshots(home.pipeline.ledger, settings, table, start + timedelta(days=4.5))

    assert [place for place, each in enumerate(snapshot_ids(home)) if each not in expired] == [3, 5, 7]


@pytest.mark.both_ledgers
def test_a_hold_keeps_its_snapshot_and_later_ones_until_it_is_too_old(home):
    home.configure(maintenance={"keep_snapshots": 1})
    fill(home, 2, bad="")
    held = live(home)
    with home.pipeline.ledger.write() as db:
        for holder, snapshot_id in (("stream", 1), ("stream", held.snapshot_id), ("gone", snapshot_ids(home)[0])):
            holds.set_(db, TABLE, holder, snapshot_id)
        holds.release(db, TABLE, "gone")
        assert [(hold.holder, hold.snapshot_id) for hold in holds.list_(db)] == [("stream", held.snapshot_id)]
    fill(home, 3, first=2, bad="")

    maintained(home, days=12)
    maintained(home, days=13)

    assert (snapshot_ids(home)[0], len(snapshot_ids(home))) == (held.snapshot_id, 5)
    assert sum(map(len, held.batches())) == 60
    assert "no longer honoured" in maintained(home, days=15)[0].notes[0]
    assert len(snapshot_ids(home)) == 1


def test_another_tools_tag_is_kept(home):
    home.configure(maintenance={"keep_snapshots": 1})
    fill(home, 1, bad="")
    tagged = live(home)
    tagged.iceberg.manage_snapshots().create_tag(tagged.snapshot_id, "audit").commit()
    fill(home, 3, first=1, bad="")

    maintained(home, days=30)

    assert snapshot_ids(home)[0] == tagged.snapshot_id


def die_at(monkeypatch, number, lands):
    calls = []

    def commit(*args):
        calls.append(args)
        if len(calls) != number:
            return COMMIT(*args)
        if lands:
            COMMIT(*args)
        raise Killed

    monkeypatch.setattr(SqlCatalog, "commit_table", commit)


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_a_death_at_any_commit_loses_nothing(home, monkeypatch, number, lands):
    fill(home, 2)
    before = home.rows(), home.quarantined()
    die_at(monkeypatch, number, lands)
    with pytest.raises(Killed):
        maintain(home.pipeline, clock=after(days=30))

    for days in (31, 32):
        assert (home.rows(), home.quarantined()) == before
        maintained(home, days=days)
    maintained(home, days=33)

    assert len(list(home.path.rglob("*.parquet"))) == 2
    fill(home, 1, first=2)
    assert (len(agreed_rows(live(home))), len(home.quarantined())) == (90, 3)


def test_a_commit_in_doubt_is_finished_first(home, monkeypatch):
    fill(home, 1)
    die_at(monkeypatch, 1, lands=True)
    with pytest.raises(Killed):
        fill(home, 1, first=1)

    maintained(home, days=30)
    maintained(home, days=31)

    assert (len(home.rows()), len(home.quarantined())) == (60, 2)


def test_a_load_between_two_steps_is_not_undone(home):
    first, *_ = fill(home, 3, bad="")
    waiting = [first]
    home.pipeline.progress = lambda what, *_: (
        "Compacting" in what and waiting and home.approve(home.unload(waiting.pop()))
    )

    assert maintained(home)[0].files_compacted == 2
    assert len(agreed_rows(live(home))) == 60


def test_a_damaged_table_is_reported_and_stops_no_other(home):
    fill(home, 2)
    local_path(live(home).data_files()[1].file_path).write_bytes(b"not Parquet")

    table, quarantine = maintain(home.pipeline)

    assert "verify shop.sales --deep" in table.fault and quarantine.files_compacted == 2
    assert len(list(home.path.rglob("shop/**/*.parquet"))) == 2


def test_old_partial_files_and_free_locks_go(home):
    fill(home, 1)
    pipeline, incoming = home.pipeline, home.pipeline.settings.state / "archive" / "incoming"
    for name in ("dead", "scratch/dead", "busy/young"):
        home.write(name, "x", incoming)
    for name in ("dead", "scratch/dead", "scratch", "busy"):
        os.utime(incoming / name, (0, 0))

    assert clear_partial_files(pipeline.ledger, pipeline.settings, datetime.now(UTC)) == 2
    assert [path.name for path in incoming.iterdir()] == ["busy"]
    with pipeline.ledger.locks.hold("mine"):
        assert clear_lock_files(pipeline.settings, datetime.now(UTC)) == 0
        assert clear_lock_files(pipeline.settings, after(days=1)()) > 0
        assert len(list((pipeline.settings.state / "locks").iterdir())) == 1 and pipeline.ledger.locks.is_held("mine")
