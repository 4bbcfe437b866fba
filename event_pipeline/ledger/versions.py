"""Finds a table's commit at an earlier point, and rewrites how a version is described."""

import json
from datetime import datetime

import sqlalchemy as sa

from event_pipeline.ledger import registry
from event_pipeline.ledger.tables import commits, versions
from event_pipeline.plans.state import TableState
from event_pipeline.schema.avro import avro_schema


def marker_at(db: sa.Connection, table: str, point: int | datetime, *, of_quarantine: bool = False) -> str | None:
    """That of the last commit up to the end of a version, or up to a time."""
    reached = commits.c.version <= point if isinstance(point, int) else commits.c.created_at <= point
    query = sa.select(commits.c.marker, commits.c.effects).filter_by(table_name=table, state="done").where(reached)
    with db.execute(query.order_by(commits.c.id.desc())) as rows:
        return next((row.marker for row in rows if not of_quarantine or _changes_quarantine(row.effects)), None)


def redescribe(db: sa.Connection, table: str, number: int, schema: registry.Schema) -> None:
    """For docs and aliases alone. The Avro aliases are made afresh from that version's mappings."""
    state = TableState(table, columns=schema.columns, mappings=registry.current_mappings(db, table, number))
    avro = json.dumps(avro_schema(table, schema.columns, schema.doc, state.headers))
    update = versions.update().filter_by(table_name=table, version=number)
    db.execute(update.values(body=schema.model_dump_json(), avro=avro))


def _changes_quarantine(effects: str) -> bool:
    stored = json.loads(effects)
    return bool(stored["quarantine_paths"] or stored["quarantine_removes"])
