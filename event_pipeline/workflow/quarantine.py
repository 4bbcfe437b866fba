"""The table beside each table that holds its bad rows."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from event_pipeline.lake.commit import Commit
from event_pipeline.loading.lineage import QUARANTINE_COLUMNS
from event_pipeline.schema.changes import CreateTable
from event_pipeline.schema.names import quarantine_table
from event_pipeline.workflow.pipeline import Pipeline

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation


def begin_quarantine(pipeline: Pipeline, table: str) -> Commit:
    name = quarantine_table(table)
    creation = CreateTable(columns=QUARANTINE_COLUMNS, doc=f"Rows that did not fit {table}.")
    return pipeline.lake.begin(name, [] if pipeline.lake.open(name) else [creation])


def quarantined_lines(pipeline: Pipeline, table: str, file_ids: Collection[int]) -> set[int]:
    kept = pipeline.lake.open(quarantine_table(table))
    batches = kept.batches(["_line"], file_ids) if kept else ()
    return {line for batch in batches for line in batch.column("_line").to_pylist()}


def quarantined_rows(pipeline: Pipeline, table: str, partner: str | None, search: str | None) -> "DuckDBPyRelation":
    """file, line, partner, reason and raw, in order of arrival."""
    from event_pipeline.workflow.tables import connect, history

    history(pipeline, table, last=1)
    name = ".".join(f'"{part}"' for part in quarantine_table(table).split("."))
    if pipeline.lake.open(quarantine_table(table)) is None:
        name = "(SELECT '' _source_file, 0 _line, '' _partner, '' reason, '' AS raw, 0 _row_key LIMIT 0)"
    sql = f"SELECT _source_file AS file, _line AS line, _partner AS partner, reason, raw FROM {name}"
    wanted = "WHERE coalesce(_partner = $partner, true) AND contains(_source_file, $search) ORDER BY _row_key"
    return connect(pipeline, sql).sql(f"{sql} {wanted}", params={"partner": partner, "search": search or ""})
