import random
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

import dagster as dg
import pytest

from event_pipeline import api
from event_pipeline.core.changes import streams
from event_pipeline.core.views import tables
from event_pipeline.core.views.receipts import recent_receipts
from event_pipeline.defs.streams import ChangeStreams
from event_pipeline.errors import PipelineError
from event_pipeline.iceberg import changes as lake_changes
from event_pipeline.ledger.database import now
from event_pipeline.ops.maintain.tables import maintain
from event_pipeline_tests.homes import TABLE, sales


def read(home, consumer="c", commit=True, **options):
    with streams.open_stream(home.pipeline, TABLE, consumer, **options) as stream:
        rows = [row for batch in stream.batches() for row in batch.to_pylist()]
        if commit:
            stream.commit()
    return rows


def told(rows, *columns):
    return [(row["_action"], row["_is_update"], *(row[name] for name in columns)) for row in rows]


def test_each_consumer_has_its_own_offset(home):
    home.load("a.csv", sales(1, 2))
    assert len(read(home, commit=False)) == len(read(home)) == 2
    home.load("b.csv", sales(3, 1))

    assert told(read(home), "sale_id") == [("INSERT", False, 3)]
    assert (read(home), len(read(home, "other"))) == ([], 3)


def test_an_upsert_is_a_delete_and_an_insert_with_one_id(home):
    home.configure(tables={TABLE: {"mode": "upsert", "key": ["ref"]}})
    home.load("1.csv", "ref,count\nA,1\nB,1\n")
    read(home), read(home, "appends")
    home.load("2.csv", "ref,count\nA,2\nC,2\n")

    rows = read(home)

    assert told(rows, "ref", "count") == [("DELETE", True, "A", 1), ("INSERT", True, "A", 2), ("INSERT", False, "C", 2)]
    assert rows[0]["_row_id"] == rows[1]["_row_id"] == rows[1]["_row_key"]
    assert told(read(home, "appends", append_only=True), "ref") == [("INSERT", False, "C")]


def test_a_rebuilt_column_shows_its_old_values_in_the_deletes(home):
    home.load("a.csv", "ref,weight\nA,12\n")
    read(home)
    home.load("b.csv", "ref,weight\nB,7.25\n")

    assert told(read(home), "weight") == [
        ("DELETE", True, 12),
        ("INSERT", True, 12),
        ("INSERT", False, Decimal("7.25")),
    ]


def test_reading_touches_only_the_changed_files_even_across_a_compaction(home, monkeypatch):
    for n in range(12):
        home.load(f"{n}.csv", sales(10 * n, 2))
    read(home)
    home.load("before.csv", sales(500, 1))
    assert maintain(home.pipeline)[0].files_compacted == 13
    home.load("after.csv", sales(600, 1))
    opened, rows_of = [], lake_changes.rows_of
    monkeypatch.setattr(streams, "rows_of", lambda live, paths: rows_of(live, opened.extend(paths) or paths))

    assert (told(read(home), "sale_id"), len(opened)) == ([("INSERT", False, 500), ("INSERT", False, 600)], 2)


def test_maintenance_keeps_unread_changes_until_the_stream_is_stale(home):
    home.configure(maintenance={"keep_snapshots": 1, "keep_versions": 1, "hold_days": 10})
    first = home.load("a.csv", sales(1, 1))
    read(home)
    home.load("b.csv", sales(2, 1))
    home.approve(home.unload(first))

    for days in (8, 9):
        maintain(home.pipeline, clock=lambda days=days: now() + timedelta(days=days))
    assert told(read(home, commit=False), "sale_id") == [("DELETE", False, 1), ("INSERT", False, 2)]

    maintain(home.pipeline, clock=lambda: now() + timedelta(days=11))
    with pytest.raises(streams.StaleStream, match="--reset start"):
        read(home)
    streams.reset(home.pipeline, TABLE, "c", to_now=False)
    assert told(read(home), "sale_id") == [("INSERT", False, 2)]


def test_after_forget_a_stream_has_the_ids_and_no_values(home):
    home.load("a.csv", "ref,who\nA,secret\n", partner="gone")
    [seen] = read(home)
    home.load("b.csv", "ref,who\nB,secret too\n", partner="gone")
    home.load("c.csv", "ref,who\nC,kept\n")

    home.approve(home.forget("gone"))

    deleted, inserted = read(home)
    assert {name: value for name, value in deleted.items() if value is not None} == {
        "_action": "DELETE",
        "_is_update": False,
        "_row_id": seen["_row_id"],
        "_row_key": seen["_row_id"],
    }
    assert (inserted["who"], read(home), list(home.path.rglob("streams/*"))) == ("kept", [], [])


def test_the_offset_moves_only_when_the_consumer_succeeds(home):
    home.load("a.csv", sales(1, 2))
    with pytest.raises(ZeroDivisionError), api.changes(TABLE, "c") as stream:
        _ = len(list(stream.batches())) / 0

    @dg.asset
    def mine(changes: ChangeStreams) -> int:
        with changes.read(TABLE, "c") as stream:
            return sum(map(len, stream.batches()))

    runs = [dg.materialize([mine], resources={"changes": ChangeStreams()}) for _ in range(2)]
    assert [run.output_for_node("mine") for run in runs] == [2, 0]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("rules", [{}, {"mode": "snapshot"}, {"mode": "upsert", "key": ["ref"]}], ids=str)
def test_replaying_any_consumers_changes_rebuilds_the_table(home, rules, seed):
    chance, copies = random.Random(f"{seed}{rules}"), {"eager": {}, "lazy": {}, "rare": {}}
    home.configure(tables={TABLE: rules})

    def drop():
        scale = chance.choice(["", "", "", ".5", ".125"])
        cells = (f"K{key},{chance.randrange(10, 99)}{scale}\n" for key in chance.sample(range(8), 4))
        home.send(f"{chance.random()}.csv", "ref,count\n" + "".join(cells), partner=chance.choice("ab"), yes=True)

    def unload():
        home.approve(home.unload(chance.choice(recent_receipts(home.pipeline.ledger, limit=99, status="loaded"))))

    steps = [
        *[drop] * 5,
        unload,
        lambda: maintain(home.pipeline),
        lambda: home.approve(
            home.remap(TABLE, chance.choice("ab"), transforms={"count": f"multiply {chance.randrange(2, 4)}"})
        ),
        lambda: home.approve(
            home.rollback(
                TABLE, to=chance.randint(1, tables.table_view(home.pipeline.ledger, home.pipeline.lake, TABLE).version)
            )
        ),
        lambda: home.approve(home.forget("b")),
    ]
    drop()
    for step in [*chance.sample(steps * 2, 14), None]:
        # A repair that has nothing to act on is refused.
        with suppress(PipelineError, IndexError):
            step and step()
        for (name, copy), odds in zip(copies.items(), (1, 0.3, 0.05), strict=True):
            if step is None or chance.random() < odds:
                for row in read(home, name):
                    action, _, row_id = (row.pop(mark) for mark in ("_action", "_is_update", "_row_id"))
                    assert (row_id in copy) == (action == "DELETE")
                    copy.pop(row_id) if action == "DELETE" else copy.update({row_id: row})
                assert copy == {row["_row_key"]: row for row in home.rows()}
