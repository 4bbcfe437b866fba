"""The table beside each table that holds its bad rows."""

from collections.abc import Collection

from event_pipeline.convert.lineage import QUARANTINE_COLUMNS, lines_of_keys
from event_pipeline.iceberg.catalog import Lake
from event_pipeline.iceberg.commit import Commit
from event_pipeline.schema.changes import CreateTable
from event_pipeline.schema.names import quarantine_table


def begin_quarantine(lake: Lake, table: str) -> Commit:
    name = quarantine_table(table)
    creation = CreateTable(columns=QUARANTINE_COLUMNS, doc=f"Rows that did not fit {table}.")
    return lake.begin(name, [] if lake.open(name) else [creation])


def quarantined_lines(lake: Lake, table: str, file_ids: Collection[int]) -> set[int]:
    kept = lake.open(quarantine_table(table))
    batches = kept.batches(["_row_key"], file_ids) if kept else ()
    return {line for batch in batches for line in lines_of_keys(batch[0]).tolist()}
