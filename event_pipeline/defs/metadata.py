"""Turns the workflow's views into what the Dagster UI shows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import dagster as dg

from event_pipeline.defs import markdown
from event_pipeline.defs.review import review_link
from event_pipeline.planning.explaining import counted, summary
from event_pipeline.planning.plan import PlannedColumn
from event_pipeline.schema.types import LINEAGE, Column
from event_pipeline.sections.review import ReviewSettings
from event_pipeline.workflow.receipts import Receipt, Status
from event_pipeline.workflow.tables import TableView
from event_pipeline.workflow.views import BatchView, PlanView

Metadata = dict[str, Any]

MOST_PLANS = 5
_USUAL_PAGE = ReviewSettings()
_DECISIONS = {"ask": "unsure", "new": "new", "map": "sure"}
_PRESSING_FIRST = ("failed", "held", "rejected", "duplicate", "loaded")


def with_status(view: BatchView, status: Status) -> list[Receipt]:
    return [receipt for receipt in view.receipts if receipt.status == status]


def of_arrivals(view: BatchView) -> Metadata:
    rows = [(receipt.file, receipt.partner) for receipt in view.receipts]
    listing = markdown.table(("File", "Partner"), rows, "event-pipeline files")
    return {"files": len(rows), "arrivals": dg.MetadataValue.md(listing)}


def of_proposals(view: BatchView) -> Metadata:
    rows = [(each.id, each.plan.table, each.plan.partner, each.status, summary(each.plan)) for each in view.plans]
    listing = markdown.table(("Plan", "Table", "Partner", "Status", "What it does"), rows, "event-pipeline files")
    return {"plans": dg.MetadataValue.md(listing), **_counts(view)}


def of_waiting(view: BatchView, page: ReviewSettings = _USUAL_PAGE) -> Metadata:
    metadata: Metadata = {}
    for each in view.pending[:MOST_PLANS]:
        metadata[f"plan {each.id}"] = dg.MetadataValue.md(_pending_plan(each, page))
    if further := view.pending[MOST_PLANS:]:
        links = [f"- [{each.id}]({page.link(each.id)}) {markdown.text(summary(each.plan))}" for each in further]
        listing = "\n".join(links[: markdown.MOST_ROWS]) + "\n\nAll that wait: `event-pipeline plans`"
        metadata[f"{len(further):,} more plans"] = dg.MetadataValue.md(listing)
    if rejected := with_status(view, "rejected"):
        metadata["rejections"] = of_receipts(rejected)
    return metadata | _counts(view)


def of_approvals(view: BatchView) -> Metadata:
    released = [*view.released, *with_status(view, "loaded")]
    cited = {receipt.plan for receipt in released}
    plans = [each for each in view.plans if each.id in cited]
    rows = [(each.id, each.plan.table, summary(each.plan), _approver(each)) for each in plans]
    # A file of a known layout cites the plan that first mapped it, and brings no DDL of its own.
    own = [each for each in plans if each.status != "applied" or each.created_at >= view.batch.created_at]
    ddl = [line for each in own for line in each.plan.ddl]
    return {
        "approvals": dg.MetadataValue.md(
            markdown.table(("Plan", "Table", "What it does", "Approved by"), rows, "event-pipeline files")
        ),
        "ddl": dg.MetadataValue.md(
            markdown.sql(ddl, "event-pipeline plan ID") if ddl else "The schema stays as it is."
        ),
        "released files": len(released),
    }


def of_load(view: BatchView) -> Metadata:
    loaded = with_status(view, "loaded")
    return {
        "dagster/partition_row_count": sum(receipt.rows.loaded for receipt in loaded),
        "quarantined rows": sum(receipt.rows.quarantined for receipt in loaded),
        "receipts": of_receipts(view.receipts),
        **_counts(view),
    }


def of_receipts(receipts: Sequence[Receipt]) -> dg.MetadataValue[Any]:
    ordered = sorted(receipts, key=lambda receipt: _PRESSING_FIRST.index(receipt.status))
    rows = [(r.file, r.status, r.table, r.rows.loaded, r.rows.quarantined, r.reason) for r in ordered]
    headings = ("File", "Status", "Table", "Loaded", "Quarantined", "Reason")
    return dg.MetadataValue.md(markdown.table(headings, rows, "event-pipeline files"))


def of_table(table: TableView) -> Metadata:
    return {
        **of_columns(table.name, table.columns),
        "dagster/row_count": table.rows,
        # As text: a browser would round a 64-bit number.
        "snapshot": str(table.snapshot_id or "none"),
        "schema version": table.version,
        "metadata location": dg.MetadataValue.path(table.metadata_location),
    }


def of_columns(table: str, columns: Sequence[Column]) -> Metadata:
    described = [dg.TableColumn(c.name, str(c.type), markdown.text(c.doc) or None) for c in (*columns, *LINEAGE)]
    return {"dagster/table_name": table, "dagster/column_schema": dg.TableSchema(described)}


def _counts(view: BatchView) -> Metadata:
    counts: Counter[str] = Counter(receipt.status for receipt in view.receipts)
    counts["held"] -= len(view.released)
    counts["released"] = len(view.released)
    return {f"{status} files": count for status, count in counts.items() if count}


def _approver(view: PlanView) -> str:
    approvals = [decision for decision in view.decisions if decision.verdict == "approved"]
    if not approvals:
        return "none needed"
    return f"{approvals[-1].decided_by}, {approvals[-1].decided_at:%Y-%m-%d %H:%M} UTC"


def _pending_plan(view: PlanView, page: ReviewSettings) -> str:
    plan, rest = view.plan, f"event-pipeline plan {view.id}"
    parts = [
        f"**[Open this plan on the review page]({page.link(view.id)})**, "
        f"or [decide in the Launchpad]({review_link(view.id, plan.open_questions)})",
        f"{counted(len(view.waiting), 'file')} from {markdown.text(plan.partner)}, for {markdown.text(plan.table)}. "
        f"The plan {markdown.text(summary(plan))}.",
        *(f"Note: {markdown.text(note)}" for note in plan.notes[:10]),
    ]
    if plan.open_questions:
        asked = [(q.id, q.text, ", ".join(q.options), q.suggested or "none is safe") for q in plan.open_questions]
        parts += ["#### Questions", markdown.table(("Id", "Question", "Options", "Suggested"), asked, rest)]
    columns = sorted(plan.columns, key=lambda column: list(_DECISIONS).index(column.decision))
    headings = ("Header", "Column", "Type", "Match", "Samples", "Evidence")
    parts += ["#### Mapping", markdown.table(headings, [_mapping_row(column) for column in columns], rest)]
    parts += ["#### DDL", markdown.sql(plan.ddl, rest) if plan.ddl else "None."]
    parts += ["#### Snowflake DDL", markdown.sql(view.snowflake_ddl, rest)] if view.snowflake_ddl else []
    return "\n\n".join(parts)


def _mapping_row(column: PlannedColumn) -> tuple[str, ...]:
    samples = ", ".join(markdown.one_line(sample, 30) for sample in column.samples[:3])
    target = column.target or "(skipped)"
    return column.source, target, column.type, _DECISIONS[column.decision], samples, "; ".join(column.evidence)
