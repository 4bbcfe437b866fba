"""What reads a declared table, or looks after it, apart from the integrations."""

import csv
import json
from datetime import timedelta

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from event_pipeline import PipelineError
from event_pipeline.ledger.database import now
from event_pipeline.ops.maintain.tables import maintain
from event_pipeline.processors.base import Enricher
from event_pipeline_tests.core.declared.payments import INTENT, TABLE, declare, load, payments, verify
from event_pipeline_tests.core.declared.stages import CELL, OTHER, RESHAPED, stages, wide
from event_pipeline_tests.other_engine import read_with_duckdb
from event_pipeline_tests.other_writer import OtherWriter


def by_key(rows):
    return {row["_row_key"]: row for row in rows}


def read_changes(home):
    with home.changes(TABLE, "c") as stream:
        return [row for batch in stream.batches() for row in batch.to_pylist()]


def test_every_reader_agrees_at_every_stage(home):
    followed = {}
    for stage in stages(home):
        rows, live = by_key(home.rows(TABLE)), home.pipeline.lake.open(TABLE)
        assert by_key(home.query(f"FROM {TABLE}").to_pylist()) == rows, stage
        assert by_key(read_with_duckdb(live.metadata_location)) == rows, stage
        assert by_key(OtherWriter(home, TABLE).rows()) == rows, stage
        assert [(each.name, each.doc) for each in live.schema.fields[:-7]] == [
            (each.name, each.doc or None) for each in home.pipeline.table_state(TABLE).columns
        ]
        for change in read_changes(home):
            if change["_action"] == "INSERT":
                followed[change["_row_id"]] = change
            else:
                del followed[change["_row_id"]]
        names = live.arrow_schema.names
        followed = {key: {name: row.get(name) for name in names} for key, row in followed.items()}
        assert followed == rows, stage
        verify(home)


def test_a_header_that_moves_to_a_field_is_an_update(home):
    declare(home)
    load(home, "a.csv", wide([1]))
    read_changes(home)
    declare(home, RESHAPED)
    assert [(row["_action"], row["_is_update"], row["cost_centre"], row["_other"]) for row in read_changes(home)] == [
        ("DELETE", True, None, list(OTHER.items())),
        ("INSERT", True, "007", [("kind", "invoice"), ("Fund", CELL)]),
    ]


def from_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return [json.loads(row["_other"] or "null") for row in csv.DictReader(file)]


def from_xlsx(path):
    names, *rows = openpyxl.load_workbook(path).active.values
    return [json.loads(row[names.index("_other")] or "null") for row in rows]


READERS = {
    "csv": from_csv,
    "json": lambda path: [row["_other"] for row in json.loads(path.read_text())],
    "parquet": lambda path: [pairs and dict(pairs) for pairs in pq.read_table(path)["_other"].to_pylist()],
    "xlsx": from_xlsx,
}


def test_other_headers_are_written_out_as_an_object(home, cli, tmp_path):
    def written():
        for form, read in READERS.items():
            path = tmp_path / f"out.{form}"
            for command in (("query", f"FROM {TABLE} ORDER BY _row_key"), ("changes", TABLE, "--consumer", "c")):
                cli(*command, "--output", path)
                yield read(path)

    declare(home)
    assert list(written()) == [[]] * 8
    assert "0 rows" in cli("changes", TABLE, "--consumer", "c", "--commit").stdout
    load(home, "a.csv", wide([1]))
    load(home, "b.csv", payments([2]))
    assert list(written()) == [[OTHER, None]] * 8
    assert '{"Cost Centre":"007",' in cli("query", f"SELECT _other FROM {TABLE}").stdout
    assert cli.json("query", f"SELECT max(_other['Fund']) AS fund FROM {TABLE}") == [{"fund": CELL}]


def test_the_avro_schema_takes_the_rows(home, cli):
    declare(home)
    load(home, "a.csv", wide([1]))
    schema = fastavro.parse_schema(json.loads(cli("schema", TABLE, "--avro").stdout))
    [row] = home.rows(TABLE)
    assert fastavro.validate(row | {"_other": OTHER}, schema, strict=True)


def test_maintenance_keeps_other_headers(home):
    declare(home)
    maintain(home.pipeline, TABLE)
    for n in range(6):
        load(home, f"{n}.csv", wide([n]) if n % 2 else payments([n]))
    rows = home.rows(TABLE)
    read_changes(home)
    maintain(home.pipeline, TABLE, clock=lambda: now() + timedelta(days=30))
    assert len(home.pipeline.lake.open(TABLE).data_files()) == 1
    assert (home.rows(TABLE), read_changes(home)) == (rows, [])
    verify(home)


DAMAGE = {
    "a changed map": lambda other: other.update("reference = 'R1'", _other=[("Fund", "X")]),
    "a deleted row": lambda other: other.delete_by_position("reference", "R1"),
    "a renamed map": lambda other: other.rename("_other", "rest"),
    "a dropped map": lambda other: other.columns().delete_column("_other").commit(),
    "one row of a line": lambda other: other.delete_by_position("amount", 2),
}


@pytest.mark.parametrize("mode", ["auto", "upsert"])
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_another_engines_change_stops_a_declaration_until_it_is_repaired(home, damage, mode):
    home.configure(tables={TABLE: {"mode": mode, "key": ["supplier", "paid_on"] if mode == "upsert" else []}})
    declare(home)
    load(home, "a.csv", wide(range(3)))
    load(home, "b.csv", "supplier,kind,Jan-25,Feb-25\nA Ltd,refund,1.00,2.00\n", "york")
    rows = home.rows(TABLE)
    damage(OtherWriter(home, TABLE))
    with pytest.raises(PipelineError, match="nother engine"):
        declare(home, RESHAPED)
    assert home.verify(deep=True).faults
    assert home.verify(deep=True, repair=True).faults == []
    assert home.rows(TABLE) == rows
    declare(home, RESHAPED)
    verify(home)


def test_another_engines_rows_and_columns_outlive_a_declaration(home):
    declare(home)
    load(home, "a.csv", wide(range(3)))
    other = OtherWriter(home, TABLE)
    other.columns().union_by_name(pa.schema([("rank", pa.int64())])).commit()
    other.update("reference = 'R1'", rank=1)
    other.insert(reference="R1", rank=9, _other=[("By", "hand")])
    declare(home, RESHAPED.replace("R[0-9]+\n", "R[0-9]+\n  Unique: per partner\n"))
    assert [(row["rank"], row["cost_centre"]) for row in other.rows()] == [
        (9, None),
        (None, "007"),
        (1, "007"),
        (None, "007"),
    ]
    verify(home)


class Funds(Enricher):
    name = "funds"
    description = "Repeats the fund in capitals."
    version = "1"

    def needs(self):
        return ["_other"]

    def adds(self):
        return {"loud": "text"}

    def enrich(self, row):
        return {"loud": row["_other"]["Fund"].upper()}


def test_an_enricher_reads_other_headers_and_keeps_its_column(home):
    declare(home)
    home.configure(processors={"funds": {"use": f"{__name__}:Funds", "table": TABLE}})
    home.approve(home.enrich()[0].plan)
    assert home.enrich()[0].status == "done"
    with pytest.raises(PipelineError, match="declared just so already"):
        home.declare(TABLE)
    load(home, "a.csv", wide(range(2)))
    load(home, "b.csv", payments([5]))
    for intent in (None, RESHAPED, INTENT):
        if intent:
            declare(home, intent)
        [done] = home.enrich()
        assert home.column("loud", TABLE) == [CELL.upper(), CELL.upper(), None]
        verify(home)
    assert done.status == "done"
