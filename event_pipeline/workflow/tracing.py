"""From a row to its file, plan and approver, and back. Nothing here writes."""

from dataclasses import dataclass

import sqlalchemy as sa

from event_pipeline.errors import PipelineError
from event_pipeline.ledger import files, plans
from event_pipeline.ledger import tables as ledger
from event_pipeline.ledger.files import State
from event_pipeline.ledger.plans import Decision
from event_pipeline.workflow.pipeline import Pipeline
from event_pipeline.workflow.receipts import Receipt, receipt_of
from event_pipeline.workflow.tables import connect, history

Row = dict[str, str | None]


@dataclass(frozen=True)
class Origin:
    receipt: Receipt
    state: State
    decision: Decision | None  # on the plan that read it; None where that plan needed nobody


@dataclass(frozen=True)
class LoggedDecision:
    decision: Decision
    table: str
    partner: str | None


def origin_of(pipeline: Pipeline, file_id: int) -> Origin:
    with pipeline.ledger.read() as db:
        found = files.find(db, id=file_id)
        if not found or found[0].state is State.UNPACKED:
            raise PipelineError(f"There is no receipt {file_id}.")
        [file] = found
        decision = plans.decision(db, file.decision_id)
        # A later file of a layout, or one that a remap has read again, has no decision of its own on its plan.
        if file.state is State.LOADED and file.plan_id and not (decision and decision.resolved_id == file.plan_id):
            approvals = [each for each in plans.decisions_on(db, file.plan_id) if each.verdict == "approved"]
            decision = approvals[-1] if approvals else None
    return Origin(receipt_of(file), file.state, decision)


def files_of_plan(pipeline: Pipeline, plan_id: str, limit: int) -> list[Receipt]:
    """Newest first."""
    with pipeline.ledger.read() as db:
        return [receipt_of(file) for file in files.newest(db, limit, None, None, plan_id=plan_id)]


def released_on(pipeline: Pipeline, plan_id: str) -> list[Receipt]:
    """Approved, and not loaded yet."""
    with pipeline.ledger.read() as db:
        return [receipt_of(file) for file in files.find(db, plan_id=plan_id, state=State.RELEASED)]


def decision_log(pipeline: Pipeline, limit: int, table: str | None = None) -> list[LoggedDecision]:
    """Newest first."""
    decisions, stored = ledger.decisions, ledger.plans
    query = sa.select(decisions, stored.c.table_name, stored.c.partner)
    query = query.join_from(decisions, stored, decisions.c.resolved_id == stored.c.id)
    query = query.where(stored.c.table_name == table) if table else query
    with pipeline.ledger.read() as db:
        found = db.execute(query.order_by(decisions.c.id.desc()).limit(limit)).all()
    return [LoggedDecision(Decision(*row[:-2]), row.table_name, row.partner) for row in found]


def rows_of_file(pipeline: Pipeline, table: str, file_id: int, limit: int, after_line: int = 0) -> list[Row]:
    """As text, in order of line. `table` may be a quarantine table."""
    return _rows(pipeline, table, "_file_id = ? AND _line > ? ORDER BY _line LIMIT ?", [file_id, after_line, limit])


def trace_row(pipeline: Pipeline, table: str, key: int) -> tuple[Row, Origin]:
    """Through the table, since an upserted row keeps the key of the file that first brought it."""
    history(pipeline, table, last=1)
    found = _rows(pipeline, table, "_row_key = ? LIMIT 1", [key])
    if not found:
        raise PipelineError(f"{table} has no row whose _row_key is {key}.")
    return found[0], origin_of(pipeline, int(found[0]["_file_id"] or 0))


def _rows(pipeline: Pipeline, table: str, condition: str, values: list[int]) -> list[Row]:
    if pipeline.lake.open(table) is None:
        return []
    name = ".".join(f'"{part}"' for part in table.split("."))
    sql = f"SELECT COLUMNS(*)::VARCHAR FROM (FROM {name} WHERE {condition})"
    with connect(pipeline, sql) as connection:
        result = connection.execute(sql, values)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]
