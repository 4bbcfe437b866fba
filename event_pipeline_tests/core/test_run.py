from datetime import date
from decimal import Decimal

import fastavro
import pyarrow.parquet as pq
import pytest

from event_pipeline.core.dry_run import dry_run
from event_pipeline.core.intake import discovery
from event_pipeline.core.views import tables
from event_pipeline.errors import PipelineError
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.other_engine import read_with_duckdb

PEOPLE = "member,surname,email,age\n" + "".join(f"M-{n},Ng{n},m{n}@example.com,{20 + n}\n" for n in range(12))


def test_first_file_waits_then_creates_the_table(home):
    held = home.send("a.csv", sales(1, 3))

    assert (held.status, home.pipeline.lake.open(TABLE)) == ("held", None)
    assert home.plan(held.plan).ddl[0].startswith("CREATE TABLE")

    [loaded] = home.approve(held.plan)

    assert (loaded.status, loaded.rows.read, loaded.rows.loaded) == ("loaded", 3, 3)
    first = home.rows()[0]
    assert (first["sale_id"], first["price"], first["sold_on"]) == (1, Decimal("1.25"), date(2025, 3, 14))
    assert (first["_partner"], first["_source_file"], first["_line"]) == ("acme", loaded.file, 2)
    assert first["_plan"] == loaded.plan
    assert home.pending() == []


def test_another_engine_reads_an_evolved_table(home):
    home.load("a.csv", sales(1, 2))
    home.load("b.csv", sales(3, 1, ",courier", ",Swift"))

    rows = read_with_duckdb(tables.table_view(home.pipeline.ledger, home.pipeline.lake, TABLE).metadata_location)

    found = sorted((row["sale_id"], row["price"], row["courier"]) for row in rows)
    assert found == [(1, Decimal("1.25"), None), (2, Decimal("2.25"), None), (3, Decimal("3.25"), "Swift")]
    assert len({row["_row_key"] for row in rows}) == 3


def test_new_column_and_its_rows_are_one_commit(home):
    home.load("a.csv", sales(1, 2))
    before = home.pipeline.lake.open(TABLE).metadata_location
    held = home.send("b.csv", sales(3, 1, ",courier", ",Swift"))
    assert home.pipeline.lake.open(TABLE).metadata_location == before

    home.approve(held.plan)

    def number(location):
        return int(location.rpartition("/")[2].partition("-")[0])

    assert number(home.pipeline.lake.open(TABLE).metadata_location) == number(before) + 1
    assert home.column("courier") == [None, None, "Swift"]


def test_a_known_layout_loads_in_any_order_and_case_without_the_matcher(home):
    home.load("a.csv", sales(1, 2))
    home.pipeline.matcher = None

    receipt = home.send("b.csv", "PRICE,Sale ID,Item,sold-on\n9.50,3,cup,2025-04-01\n", table=None)

    assert (receipt.status, receipt.table) == ("loaded", TABLE)
    assert receipt.mapping == {"PRICE": "price", "Sale ID": "sale_id", "Item": "item", "sold-on": "sold_on"}


def test_a_sure_layout_from_a_new_partner_flows_unasked(home):
    home.load("a.csv", sales(1, 30))

    receipt = home.send("b.csv", sales(31, 30).replace("sale_id", "Sale ID"), partner="beta", table=None)

    assert (receipt.status, receipt.table) == ("loaded", TABLE)


def test_an_unrelated_file_stays_out_until_a_person_says_so(home):
    home.load("a.csv", sales(1, 20))

    named = home.send("people.csv", PEOPLE, yes=True)
    unnamed = home.send("people 2025.csv", PEOPLE, partner="crm", table=None)

    assert (named.status, [question.kind for question in home.plan(named.plan).questions]) == ("held", ["table"])
    assert (unnamed.status, unnamed.table) == ("held", "feeds.people")
    assert len(home.rows()) == 20
    assert home.approve(named.plan)[0].status == "loaded"


def test_held_and_broken_files_block_only_themselves(home):
    home.load("a.csv", sales(1, 5))
    home.write("batch/1.csv", sales(6, 1, ",courier", ",Swift"))
    home.write("batch/2.csv", bytes(range(256)))
    folder = home.write("batch/3.csv", sales(7, 2)).parent

    receipts = sorted(home.ingest(folder), key=lambda receipt: receipt.file)

    assert [receipt.status for receipt in receipts] == ["held", "failed", "loaded"]
    assert home.column("sale_id") == [1, 2, 3, 4, 5, 7, 8]


def test_a_bad_row_is_quarantined_with_its_line_text_and_reason(home):
    home.load("a.csv", sales(1, 5))

    receipt = home.send("b.csv", sales(6, 2) + "8,cup,TBD,2025-04-01\n")

    assert (receipt.status, receipt.rows.read, receipt.rows.loaded, receipt.rows.quarantined) == ("loaded", 3, 2, 1)
    [bad] = home.quarantined()
    assert (bad["_line"], bad["raw"]) == (4, "8,cup,TBD,2025-04-01")
    assert "TBD" in bad["reason"]
    assert tables.reconcile(home.pipeline.ledger, home.pipeline.lake, receipt.batch) == tables.Reconciliation(
        3, 2, 1, []
    )


def test_reconciling_notices_missing_rows(home):
    receipt = home.load("a.csv", sales(1, 5))
    live = home.pipeline.lake.open(TABLE)
    tampering = home.pipeline.lake.begin(TABLE, [])
    tampering.remove_files([receipt.id])
    tampering.commit(live.marker)

    assert "5 rows read, 0 in" in tables.reconcile(home.pipeline.ledger, home.pipeline.lake, receipt.batch).faults[0]


def test_each_version_is_valid_avro_with_the_headers_as_aliases(home):
    home.load("a.csv", "Sale No.,Unit Price\n1,2.50\n")
    home.load("b.csv", "Sale No.,Unit Price,2nd colour\n2,2.50,red\n")

    versions = tables.history(home.pipeline.ledger, TABLE)

    assert [version.number for version in versions] == [1, 2]
    for version in versions:
        fastavro.parse_schema(version.avro)
    aliases = [alias for field in versions[1].avro["fields"] for alias in field.get("aliases", ())]
    assert sorted(aliases) == ["2nd colour", "Sale No.", "Unit Price"]


def test_a_dry_run_records_nothing(home):
    offers = discovery.offers_at(home.pipeline, [str(home.write("a.csv", sales(1, 3)))], "acme", TABLE)

    [(receipt, plan)] = dry_run(home.pipeline, offers)

    assert (receipt.status, plan.preview.after[0]["price"]) == ("held", "1.25")
    assert home.pending() == []
    assert not [path for path in (home.pipeline.settings.state / "archive").rglob("*") if path.is_file()]


def test_a_table_that_the_ledger_did_not_make_is_left_alone(home):
    held = home.send("a.csv", sales(1, 3))
    home.pipeline.lake.begin(TABLE, home.stored_plan(held.plan).changes).commit("somebody else's")

    with pytest.raises(PipelineError, match="not as this ledger last left it"):
        home.approve(held.plan)
    assert home.rows() == []


def test_compression_is_a_setting_of_the_table(home):
    home.load("a.csv", sales(1, 3))
    home.configure(tables={TABLE: {"compression": "zstd"}})
    home.load("b.csv", sales(4, 3))

    footers = [pq.read_metadata(path) for path in home.path.rglob("*.parquet")]
    assert sorted(footer.row_group(0).column(0).compression for footer in footers) == ["SNAPPY", "ZSTD"]
    assert home.pipeline.lake.open(TABLE).iceberg.properties["write.parquet.compression-codec"] == "zstd"
