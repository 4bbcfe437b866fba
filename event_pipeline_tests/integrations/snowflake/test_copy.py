import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from decimal import Decimal
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fakesnow.transforms.stage import internal_dir

from event_pipeline.errors import PipelineError
from event_pipeline.integrations.snowflake.copy_statements import Overtaken
from event_pipeline.integrations.snowflake.names import target_of
from event_pipeline.integrations.snowflake.parcels import parcels
from event_pipeline.integrations.snowflake.planned import planned_ddl
from event_pipeline.integrations.snowflake.sync import sync
from event_pipeline.ops.maintain import tables as maintain_tables
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.integrations.snowflake.copies import (
    ask,
    before_each_statement,
    copied_rows,
    iceberg_rows,
    synced,
)


class Killed(BaseException):
    pass


def target(home):
    return target_of(home.pipeline.settings, TABLE)


def leftovers(home):
    tables = "SELECT table_name FROM information_schema.tables WHERE table_catalog = ? AND table_name LIKE 'SCRATCH%'"
    # The stand-in cannot LIST an empty stage, so its folder is read.
    staged = list(Path(internal_dir(target(home).stage.replace('"', ""))).glob("*"))
    return staged + ask(home, tables, target(home).database)


def approved_and_synced(home, plan_id):
    """The sync must run the very DDL that the plan showed, and not start afresh."""
    shown = planned_ddl(home.stored_plan(plan_id), home.pipeline.settings)
    home.approve(plan_id)
    done = synced(home)
    assert (done.how, done.ddl) == ("merged", shown)
    return done


@pytest.mark.both_ledgers
def test_only_approved_and_new_rows_are_sent(copying):
    home = copying
    held = home.send("a.csv", sales(1, 30))
    assert sync(home.pipeline, TABLE).how == "absent"
    shown = planned_ddl(home.stored_plan(held.plan), home.pipeline.settings)
    home.approve(held.plan)
    assert synced(home).ddl == shown

    home.load("b.csv", sales(31, 5))
    home.load("c.csv", sales(36, 4))
    maintain_tables.maintain(home.pipeline, TABLE)
    done = synced(home)

    assert (done.how, done.rows_sent, done.rows) == ("merged", 9, 39)
    assert sync(home.pipeline, TABLE).how == "unchanged"
    assert not leftovers(home)


def test_it_follows_each_change_of_columns_and_each_repair(copying):
    home = copying
    home.load("a.csv", sales(1, 30))
    synced(home)
    added = home.send("b.csv", sales(31, 5, ",order", ",7"))

    assert approved_and_synced(home, added.plan).ddl == [
        f'ALTER TABLE {target(home).name} ADD COLUMN "ORDER" NUMBER(19,0)'
    ]
    assert approved_and_synced(home, home.rename(TABLE, "item", "select").id).rows_sent == 0
    retyped = approved_and_synced(home, home.remap(TABLE, "acme", types={"order": "text"}).id)
    assert (len(retyped.ddl), retyped.rows_sent) == (2, 5)
    wider = approved_and_synced(home, home.remap(TABLE, "acme", types={"price": "decimal(38,2)"}).id)
    assert wider.ddl == [f'ALTER TABLE {target(home).name} ALTER COLUMN "PRICE" SET DATA TYPE NUMBER(38,2)']
    approved_and_synced(home, home.remap(TABLE, "acme", transforms={"price": "multiply 2"}).id)
    approved_and_synced(home, home.retire(TABLE, "sold_on").id)
    assert approved_and_synced(home, home.unload(added).id).rows == 30
    approved_and_synced(home, home.rollback(TABLE, to=2).id)
    assert approved_and_synced(home, home.rollback(TABLE, to=1).id).rows == 30


def test_columns_that_swap_names_between_two_syncs_keep_their_values(copying):
    home = copying
    home.load("a.csv", sales(1, 5, ",colour", ",red"))
    synced(home)
    for old, new in (("item", "spare"), ("colour", "item"), ("spare", "colour")):
        home.approve(home.rename(TABLE, old, new))
    assert synced(home).rows_sent == 0


def test_a_replaced_file_takes_its_rows_along(home, fake_snowflake):
    fake_snowflake.copy_tables(home, TABLE, tables={TABLE: {"mode": "snapshot"}})
    home.load("a.csv", sales(1, 10))
    synced(home)
    home.load("a.csv", sales(3, 9))
    done = synced(home)
    assert (done.how, done.rows) == ("merged", 9)


def test_an_upsert_sends_only_its_own_rows(home, fake_snowflake):
    fake_snowflake.copy_tables(home, TABLE, tables={TABLE: {"mode": "upsert", "key": ["sale_id"]}})
    home.load("a.csv", sales(1, 30))
    synced(home)
    update = home.load("b.csv", sales(28, 5).replace(".25", ".75"))
    done = synced(home)
    assert (done.how, done.rows_sent, done.rows) == ("merged", 5, 32)
    assert approved_and_synced(home, home.unload(update).id).rows == 30


def test_values_arrive_exactly_whatever_their_keys(copying, monkeypatch):
    home = copying
    monkeypatch.setattr("event_pipeline.integrations.snowflake.parcels.PARCEL_BYTES", 1)
    key = "a\"b'); DROP TABLE x; -- ? %s $1 \\"
    record = {
        key: "\\N ' \" é😀",
        "amount": "12345678901234567890123456.123456789012",
        "big": -(2**63) + 1,
        "at": "2025-03-30T01:30:00.123456+05:30",
        "local": "2025-03-30T01:30:00.123456",
        "clock": "23:59:58",
        "flag": True,
        "detail": {key: "x'y", "cost": "EXACT", "when": "2025-03-14", "tags": [{"n": 1}, {"n": None}]},
    }
    line = json.dumps(record).replace('"EXACT"', "1234567.01")
    home.load("a.jsonl", line + '\n{"big": 2}\n')
    home.load("b.jsonl", line.replace("23:59:58", "01:02:03") + "\n")
    synced(home)
    [first, *_] = copied_rows(home)
    assert (first["amount"], first["detail"]["cost"]) == (Decimal(record["amount"]), Decimal("1234567.01"))
    assert first["at"].isoformat() == "2025-03-29T20:00:00.123456+00:00"

    home.load("c.jsonl", line.replace('"when"', '"extra": 5, "when"') + "\n")
    assert synced(home).rows_sent == 1


def test_a_nested_decimal_is_staged_with_every_digit():
    """The stand-in's PARSE_JSON would round it."""
    batch = pa.record_batch({"detail": [{"cost": Decimal("1234567890123456789.01")}, None]})
    [(file, rows)] = parcels([batch], "sync")
    assert (pq.read_table(file)["C0"].to_pylist(), rows) == (['{"cost":1234567890123456789.01}', None], 2)


def test_forget_clears_the_copy_and_what_a_killed_sync_left(copying, monkeypatch):
    home = copying
    home.load("a.csv", sales(1, 10))
    home.load("b.csv", sales(11, 5), partner="gone")
    synced(home)
    home.load("c.csv", sales(16, 5), partner="gone")

    def kill(sql):
        if sql.startswith("COPY"):
            raise Killed

    with before_each_statement(monkeypatch, kill), pytest.raises(Killed):
        sync(home.pipeline, TABLE)
    assert len(leftovers(home)) == 2
    home.approve(home.forget("gone"))
    done = synced(home)

    assert (done.how, done.rows_sent, done.rows) == ("merged", 0, 10)
    assert not leftovers(home)


@pytest.mark.parametrize("change", ["first", "load", "columns"])
def test_a_kill_at_any_statement_shows_all_or_nothing_and_the_next_sync_mends_it(copying, monkeypatch, change):
    home = copying
    home.load("a.csv", sales(1, 3, ",colour", ",red"))
    name, keys = target(home).name, []
    for fatal in count():
        if change == "first":
            ask(home, f"DROP TABLE IF EXISTS {name}")
            ask(home, f"DROP TABLE IF EXISTS {target(home).state}")
        elif not fatal:
            synced(home)
        if change != "first":
            keys = sorted(home.column("_row_key"))
            home.load(f"{fatal}.csv", sales(10 + 3 * fatal, 3, ",colour", ",red"))
        if change == "columns":
            for old, new in (("item", "spare"), ("colour", "item"), ("spare", "colour")):
                home.approve(home.rename(TABLE, old, new))
        sent = []

        def kill(sql, sent=sent, fatal=fatal):
            # Snowflake rolls back when a session ends, which the stand-in has to be told.
            if sql != "ROLLBACK":
                sent.append(sql)
                if len(sent) > fatal:
                    raise Killed

        try:
            with before_each_statement(monkeypatch, kill):
                sync(home.pipeline, TABLE)
            break
        except Killed:
            pass
        if change != "first" or any(sql.startswith(f"CREATE TABLE IF NOT EXISTS {name}") for sql in sent[:-1]):
            found = [key for (key,) in ask(home, f"SELECT _row_key FROM {name} ORDER BY 1")]
            assert found == (sorted(home.column("_row_key")) if "COMMIT" in sent[:-1] else keys), sent[-1]
        synced(home)
        assert not leftovers(home)
    assert "COMMIT" in sent and fatal == len(sent)


def test_two_syncs_take_turns(copying, fake_snowflake):
    fake_snowflake.configure(copying)  # a connection for each
    copying.load("a.csv", sales(1, 10))
    with ThreadPoolExecutor() as pool:
        hows = sorted(done.how for done in pool.map(lambda _: sync(copying.pipeline, TABLE), range(2)))
    assert hows == ["copied", "unchanged"]
    assert copied_rows(copying) == iceberg_rows(copying)


@pytest.mark.parametrize("overtaken_at", ["CREATE OR REPLACE STAGE", "PUT", "COPY", "BEGIN"])
def test_a_sync_that_lost_its_lock_cannot_undo_a_later_one(copying, monkeypatch, fake_snowflake, overtaken_at):
    home = copying
    fake_snowflake.configure(home)  # a connection for each
    home.load("a.csv", sales(1, 10))
    synced(home)
    unwanted = home.load("b.csv", sales(11, 5))
    monkeypatch.setattr(home.pipeline.ledger.locks, "hold", lambda name: nullcontext())
    later = []

    def overtake(sql):
        if sql.startswith(overtaken_at) and not later:
            later.append(home.load("c.csv", sales(16, 5)))
            home.approve(home.unload(unwanted))
            sync(home.pipeline, TABLE)

    with before_each_statement(monkeypatch, overtake), pytest.raises(PipelineError) as stopped:
        sync(home.pipeline, TABLE)

    assert stopped.type is Overtaken or overtaken_at != "CREATE OR REPLACE STAGE"
    assert copied_rows(home) == iceberg_rows(home)
    assert sync(home.pipeline, TABLE).how == "unchanged"
    assert not leftovers(home)


def test_a_copy_that_was_tampered_with_is_copied_afresh(copying):
    home = copying
    home.load("a.csv", sales(1, 10))
    synced(home)
    name = target(home).name
    for damage in (
        f"DELETE FROM {target(home).state}",
        f"DROP TABLE {name}",
        f"ALTER TABLE {name} DROP COLUMN price",
        f"DELETE FROM {name} WHERE sale_id = 3",
    ):
        ask(home, damage)
        assert synced(home).how == "copied", damage
    ask(home, f"DELETE FROM {name} WHERE sale_id = 3")
    home.load("b.csv", sales(11, 5))
    assert synced(home).how == "copied"
    ask(home, f"UPDATE {name} SET price = 0")
    assert synced(home, afresh=True).rows_sent == 15


def test_somebody_elses_table_is_left_alone(copying):
    copying.load("a.csv", sales(1, 10))
    ask(copying, f"CREATE TABLE {target(copying).name} AS SELECT 1 AS theirs")
    with pytest.raises(PipelineError, match="left alone"):
        sync(copying.pipeline, TABLE)
    assert ask(copying, f"SELECT * FROM {target(copying).name}") == [(1,)]
