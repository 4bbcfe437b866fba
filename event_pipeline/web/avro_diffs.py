"""The difference between two Avro schemas, a field to a line."""

import json
from typing import Any

from event_pipeline.planning.plan import Plan
from event_pipeline.planning.state import TableState
from event_pipeline.schema.avro import avro_schema
from event_pipeline.schema.changes import apply_changes

Diff = list[tuple[str, str]]  # "+" or "-", and a field


def avro_diff(before: dict[str, Any] | None, after: dict[str, Any]) -> Diff:
    old, new = ({field["name"]: field for field in schema["fields"]} if schema else {} for schema in (before, after))
    return [
        (sign, json.dumps(side[name], ensure_ascii=False))
        for name in old | new
        if old.get(name) != new.get(name)
        for sign, side in (("-", old), ("+", new))
        if name in side
    ]


def planned_diff(table: TableState, plan: Plan) -> Diff:
    """For a plan on the table as it is now. A load's headers become aliases."""
    headers = {column: list(names) for column, names in table.headers.items()}
    for entry in () if plan.repair else plan.mapping.entries:
        headers.setdefault(entry.column or "", []).append(entry.source)
    before = avro_schema(table.name, table.columns, "", table.headers) if table.version else None
    return avro_diff(before, avro_schema(table.name, apply_changes(table.columns, plan.changes), "", headers))
