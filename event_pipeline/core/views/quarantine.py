"""A table's bad rows, as people read them."""

from typing import TYPE_CHECKING

import pyarrow as pa

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.views.tables import check_partner, connect, history
from event_pipeline.ledger import enrichments
from event_pipeline.ledger.database import Ledger
from event_pipeline.schema.names import quarantine_table
from event_pipeline.settings import Settings

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_TEXT, _NUMBER = pa.string(), pa.int64()
_SHOWN = pa.schema(
    {"_source_file": _TEXT, "_line": _NUMBER, "_partner": _TEXT, "reason": _TEXT, "raw": _TEXT, "_row_key": _NUMBER}
)


def quarantined_rows(
    pipeline: Pipeline, table: str, partner: str | None, search: str | None, with_enrichers: bool = True
) -> "DuckDBPyRelation":
    """file, line, partner, reason and raw, in order of arrival. Rows that an enricher failed on are among them."""
    history(pipeline.ledger, table, last=1)
    check_partner(pipeline.ledger, table, partner)
    name = ".".join(f'"{part}"' for part in quarantine_table(table).split("."))
    if pipeline.lake.open(quarantine_table(table)) is None:
        name = "(SELECT '' _source_file, 0 _line, '' _partner, '' reason, '' AS raw, 0 _row_key LIMIT 0)"
    both = f"SELECT {', '.join(_SHOWN.names)} FROM {name} UNION ALL FROM unenriched"
    sql = f"SELECT _source_file AS file, _line AS line, _partner AS partner, reason, raw FROM ({both})"
    wanted = "WHERE coalesce(_partner = $partner, true) AND contains(_source_file, $search) ORDER BY _row_key"
    db = connect(pipeline, f"SELECT * FROM {name}")
    db.register(
        "unenriched", _unenriched(pipeline.ledger, pipeline.settings, table) if with_enrichers else _SHOWN.empty_table()
    )
    return db.sql(f"{sql} {wanted}", params={"partner": partner, "search": search or ""})


def _unenriched(ledger: Ledger, settings: Settings, table: str) -> pa.Table:
    """They are in the table, and so are kept out of the quarantine table, whose rows the receipts count."""
    with ledger.read() as db:
        found = enrichments.list_failures(db, table, list(settings.processors))
    names = ("uri", "line", "partner", "reason", "raw", "row_key")
    return pa.table([[each[name] for each in found] for name in names], schema=_SHOWN)
