"""The difference between two Avro schemas, a field to a line."""

import json
from typing import Any

from event_pipeline.plans.plan import Plan
from event_pipeline.plans.state import TableState
from event_pipeline.schema.avro import avro_schema
from event_pipeline.schema.changes import apply_changes

Diff = list[tuple[str, str]]  # "+" or "-" and a field, or "~" and what changes in one


def avro_diff(before: dict[str, Any] | None, after: dict[str, Any]) -> Diff:
    old, new = ({field["name"]: field for field in schema["fields"]} if schema else {} for schema in (before, after))
    diff = [("+", _written(field)) for name, field in new.items() if name not in old]
    diff += [("-", _written(field)) for name, field in old.items() if name not in new]
    for name in (name for name in new if name in old):
        for key in old[name] | new[name]:
            was, now = old[name].get(key), new[name].get(key)
            if was != now:
                diff.append(("~", f"{name} {key}: {f'{_written(was)} → ' if was else ''}{_written(now)}"))
    return diff


def planned_diff(table: TableState, plan: Plan) -> Diff:
    """For a plan on the table as it is now. A load's headers become aliases."""
    headers = {column: list(names) for column, names in table.headers.items()}
    for entry in () if plan.repair else plan.mapping.entries:
        headers.setdefault(entry.column or "", []).append(entry.source)
    before = avro_schema(table.name, table.columns, "", table.headers) if table.version else None
    return avro_diff(before, avro_schema(table.name, apply_changes(table.columns, plan.changes), "", headers))


def _written(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
