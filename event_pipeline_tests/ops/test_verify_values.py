import json
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from event_pipeline.archive import blob_checks
from event_pipeline.core.repair import replay_runner
from event_pipeline.core.repair.enriched_columns import Enrich
from event_pipeline.core.repair.proposals import propose_repair
from event_pipeline.ops.verify import runner
from event_pipeline.plans.mapping import Fix
from event_pipeline.schema.names import quarantine_table
from event_pipeline.schema.types import TEXT, Column
from event_pipeline_tests.faults.scenarios import with_bad_row
from event_pipeline_tests.faults.test_damaged_archive import damage
from event_pipeline_tests.homes import TABLE, sales

UPSERT = {"mode": "upsert", "key": ["sale_id"]}
MODES = [{"mode": mode} for mode in ("auto", "append", "snapshot", "by_name")] + [UPSERT]


def faults(home, deep=True):
    return runner.verify(home.pipeline, deep=deep).faults


def repair(home):
    return runner.repair(home.pipeline, deep=True)


def rewrite(home, change, name=TABLE):
    """As another tool would, with the marker left as it is."""
    rows, table = home.rows(name), home.pipeline.lake.open(name).iceberg
    change(rows)
    table.overwrite(pa.Table.from_pylist(rows, table.schema().as_arrow()))


def stored(home):
    return [[row | {"_row_key": 0} for row in rows] for rows in (home.rows(), home.quarantined())]


def swap_prices(rows):
    rows[-1]["price"], rows[-2]["price"] = rows[-2]["price"], rows[-1]["price"]


CHANGES = {
    "a value": (TABLE, lambda rows: rows[-1].update(price=Decimal("0.01"))),
    "a null": (TABLE, lambda rows: rows[-1].update(item=None)),
    "two values swapped": (TABLE, swap_prices),
    "the partner": (TABLE, lambda rows: rows[-1].update(_partner="other")),
    "one row for another": (TABLE, lambda rows: rows[-1].update(rows[-2] | {"_row_key": rows[-1]["_row_key"]})),
    "a quarantined row": (quarantine_table(TABLE), lambda rows: rows[-1].update(raw="other")),
}


@pytest.mark.parametrize("settings", MODES, ids=lambda settings: settings["mode"])
def test_each_change_is_found_and_mended(home, settings):
    home.configure(tables={TABLE: settings})
    home.load("a.csv", sales(1, 6))
    home.load("b.csv", with_bad_row(4 if settings == UPSERT else 7, 8))
    before = stored(home)
    assert not faults(home)
    for what, (name, change) in CHANGES.items():
        rewrite(home, change, name)
        assert not faults(home, deep=False), what
        report = repair(home)
        assert [(each.kind, "b.csv" in each.cause) for each in report.mended] == [("values", True)], what
        assert (report.findings, stored(home)) == ([], before), what


def test_in_an_upserted_table_only_a_row_that_lost_may_be_absent(home):
    home.configure(tables={TABLE: UPSERT})
    home.load("a.csv", sales(1, 4))
    lost = home.rows()[-1]
    home.load("b.csv", sales(4, 30).replace("item ", "new ") + "5,again,1.00,2025-03-14\n")
    before = stored(home)
    assert len(home.quarantined()) == 1 and not faults(home)

    rewrite(home, lambda rows: rows[0].update(lost | {"_row_key": rows[0]["_row_key"]}))
    assert "a.csv in 1 row, first on line 2" in faults(home)[0].cause
    assert (repair(home).findings, stored(home)) == ([], before)


def test_rows_that_a_damaged_copy_once_cost_come_back(home, monkeypatch):
    path = Path(home.load("a.csv", text := sales(1, 8)).file)
    path.unlink()
    damage(home, text)
    with monkeypatch.context() as unchecked:
        unchecked.setattr(blob_checks, "fault", lambda *_: None)
        home.approve(home.remap(TABLE, "acme", skip=["item"]))
    assert len(home.rows()) == 3
    assert [each.kind for each in repair(home).faults] == ["blob"]

    path.write_text(text)
    assert not repair(home).findings
    assert home.column("sale_id") == list(range(1, 9))


def test_repairs_fixes_and_enriched_values_are_no_difference(home):
    home.load("a.csv", sales(1, 6))
    home.load("b.csv", with_bad_row(7, 8))
    replay_runner.replay(home.pipeline, TABLE, [Fix(source="price", old="TBD", new="1")])
    home.load("c.csv", sales(20, 3, ",courier", ",Swift"))
    home.approve(home.rename(TABLE, "price", "cost"))
    home.approve(home.retire(TABLE, "item"))
    home.approve(
        propose_repair(
            home.pipeline, TABLE, Enrich(processor="mood", columns=(Column(name="mood", type=TEXT, processor="mood"),))
        )
    )
    rewrite(home, lambda rows: rows[0].update(mood="glad"))
    assert not faults(home)
    rewrite(home, lambda rows: rows[0].update(courier="Swift"))
    assert [each.kind for each in faults(home)] == ["values"]


def test_times_that_are_stored_as_text_are_no_difference(home):
    home.load("a.csv", sales(1, 3, ",seen", ",10:30:00"))
    assert home.types()["seen"] == "time" and not faults(home)


def test_nested_values_are_compared(home):
    records = [{"id": n, "tags": ["a"] * n, "size": {"wide": n + 0.5}} for n in range(4)]
    home.load("a.json", json.dumps(records))
    assert not faults(home)
    rewrite(home, lambda rows: rows[0].update(tags=None if rows[0]["tags"] == [] else []))
    assert [each.kind for each in faults(home)] == ["values"]


def test_a_changed_value_behind_another_fault_is_mended_by_the_same_repair(home):
    home.load("a.csv", sales(1, 6))
    home.load("b.csv", with_bad_row(7, 8))
    before = stored(home)
    rewrite(home, lambda rows: rows[0].update(item="other"))
    [data_file] = home.pipeline.lake.open(quarantine_table(TABLE)).data_files()
    Path(data_file.file_path.removeprefix("file://")).unlink()
    assert (repair(home).findings, stored(home)) == ([], before)


def test_a_file_that_cannot_be_read_again_is_not_passed(home):
    home.load("a.csv", sales(1, 6))
    home.configure(limits={"columns": 2})
    assert [each.kind for each in repair(home).faults] == ["uncompared"]
