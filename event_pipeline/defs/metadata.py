"""Turns the core's views into what the Dagster UI shows. Text that may hold a cell passes the screen."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import dagster as dg

from event_pipeline.core.views.plans import BatchView, PlanView
from event_pipeline.core.views.receipts import Receipt, Status
from event_pipeline.core.views.tables import TableView
from event_pipeline.defs import markdown, outcomes
from event_pipeline.defs.launchpad import LAUNCHPAD, review_link
from event_pipeline.defs.screen import Screen
from event_pipeline.plans.plan import Plan, PlannedColumn
from event_pipeline.plans.summaries import OUTDATED, counted, summary
from event_pipeline.privacy.messages import GAP
from event_pipeline.privacy.names import HiddenNames
from event_pipeline.privacy.questions import without_cells
from event_pipeline.schema.types import LINEAGE, Column

Metadata = dict[str, Any]

MAX_PLANS = 5
_HIDDEN = "hidden here, as it may quote cells"
_DECISIONS = {"ask": "unsure", "new": "new", "map": "sure", "other": "other"}
_PRESSING_FIRST = ("failed", "held", "rejected", "duplicate", "loaded")


def with_status(view: BatchView, status: Status) -> list[Receipt]:
    return [receipt for receipt in view.receipts if receipt.status == status]


def of_arrivals(view: BatchView) -> Metadata:
    rows = [(receipt.file, receipt.partner) for receipt in view.receipts]
    listing = markdown.table(("File", "Partner"), rows, "event-pipeline files")
    return {**_whose(view), "files": len(rows), "arrivals": dg.MetadataValue.md(listing)}


def of_proposals(view: BatchView, screen: Screen, launchpad: str = LAUNCHPAD) -> Metadata:
    rows = [
        (each.id, each.plan.table, each.plan.partner, each.status, plan_summary(each.plan, screen, each.is_outdated))
        for each in view.plans(view.plan_ids[: markdown.MAX_ROWS])
    ]
    headings = ("Plan", "Table", "Partner", "Status", "What it does")
    return {
        **of_outcome(view, screen),
        "plans": dg.MetadataValue.md(markdown.table(headings, rows, "event-pipeline files", len(view.plan_ids))),
        **of_pending(view.plans(view.pending_ids[:MAX_PLANS]), screen, launchpad),
    }


def of_pending(views: Sequence[PlanView], screen: Screen, launchpad: str) -> Metadata:
    """The labels are numbered, since the UI sorts them. What an outdated plan says is not shown."""
    views = [each for each in views if not each.is_outdated]
    return {
        f"plan {number}: {_subject(each)}": dg.MetadataValue.md(_pending_plan(each, screen, launchpad))
        for number, each in enumerate(views[:MAX_PLANS], 1)
    }


def file_name(uri: str) -> str:
    return markdown.one_line(PurePosixPath(uri).name, 60)


def _subject(view: PlanView) -> str:
    first = [file_name(min(receipt.file for receipt in view.waiting))] if view.waiting else []
    return f"{', '.join([markdown.one_line(view.plan.partner, 60), *first])} ({view.id})"


def of_outcome(view: BatchView, screen: Screen) -> Metadata:
    links = {f"review {each}": screen.settings.review.link(each) for each in view.pending_ids[:MAX_PLANS]}
    return {
        "outcome": outcomes.in_words(view.receipts),
        **_whose(view),
        **{label: dg.MetadataValue.url(link) for label, link in links.items()},
        "receipts": of_receipts(view.receipts, screen),
        **_counts(view),
    }


def how_to_open(screen: Screen) -> list[str]:
    """A paragraph to go with links to the review page, unless it is known to be there."""
    if screen.settings.review.is_known_to_run:
        return []
    home = markdown.text(screen.settings.home)
    return [f"The links need the review page. To start it, run `event-pipeline review` for the home {home}."]


def of_approvals(view: BatchView, screen: Screen) -> Metadata:
    released = [*view.released, *with_status(view, "loaded")]
    cited = list(dict.fromkeys(receipt.plan for receipt in released if receipt.plan))
    plans = view.plans(cited[: markdown.MAX_ROWS])
    rows = [(each.id, each.plan.table, plan_summary(each.plan, screen), _approver(each)) for each in plans]
    # A file of a known layout cites the plan that first mapped it, and brings no DDL of its own.
    own = [each for each in plans if each.status != "applied" or each.created_at >= view.batch.created_at]
    ddl = [line for each in own for line in screen.ddl(each.plan.ddl, screen.names(each.plan))]
    if unread := len(cited) - len(plans):
        ddl.append(f"-- Not shown: any DDL of {counted(unread, 'further plan')}.")
    return {
        "approvals": dg.MetadataValue.md(
            markdown.table(("Plan", "Table", "What it does", "Approved by"), rows, "event-pipeline files", len(cited))
        ),
        "ddl": dg.MetadataValue.md(
            markdown.sql(ddl, "event-pipeline plan ID") if ddl else "The schema stays as it is."
        ),
        "released files": len(released),
    }


def of_load(view: BatchView, screen: Screen) -> Metadata:
    loaded = with_status(view, "loaded")
    filtered = sum(receipt.rows.filtered for receipt in loaded)
    return {
        "dagster/partition_row_count": sum(receipt.rows.loaded for receipt in loaded),
        "quarantined rows": sum(receipt.rows.quarantined for receipt in loaded),
        **({"filtered rows": filtered} if filtered else {}),
        **of_outcome(view, screen),
    }


def of_receipts(receipts: Sequence[Receipt], screen: Screen) -> dg.MetadataValue[Any]:
    ordered = sorted(receipts, key=lambda receipt: _PRESSING_FIRST.index(receipt.status))
    reasons = {r.id: _linked_reason(r, screen) for r in ordered[: markdown.MAX_ROWS]}
    filters = any(r.rows.filtered for r in receipts)
    rows = [
        (r.file, r.status, r.table, r.rows.loaded, r.rows.quarantined, *[r.rows.filtered] * filters, reasons.get(r.id))
        for r in ordered
    ]
    headings = ("File", "Status", "Table", "Loaded", "Quarantined", *["Filtered"] * filters, "Reason")
    listing = markdown.table(headings, rows, "event-pipeline files")
    link = f"[See the reasons in full on the review page]({screen.settings.review.files_link()})"
    parts = [listing, link, *how_to_open(screen)] if any(r.reason for r in receipts) else [listing]
    return dg.MetadataValue.md("\n\n".join(parts))


def reason(receipt: Receipt, screen: Screen) -> str:
    if receipt.status == "held" and receipt.plan and not screen.shows_values:
        return f"it waits on plan {receipt.plan}."
    tables = [receipt.table] if receipt.table else []
    said = screen.message(receipt.reason, [receipt.file, receipt.partner], tables) if receipt.reason else ""
    # What is left of a person's own words would only mislead.
    is_lost = GAP in said and (receipt.label == "rejected" or not any(map(str.isalpha, said)))
    return _HIDDEN if is_lost and not screen.shows_values else said


def _linked_reason(receipt: Receipt, screen: Screen) -> str:
    said = reason(receipt, screen)
    return markdown.link(said, screen.settings.review.file_link(receipt.id)) if said == _HIDDEN else said


def of_table(table: TableView, screen: Screen) -> Metadata:
    return {
        **of_columns(table.name, table.columns, screen),
        "dagster/row_count": table.rows,
        # As text: a browser would round a 64-bit number.
        "snapshot": str(table.snapshot_id or "none"),
        "schema version": table.version,
        "metadata location": dg.MetadataValue.path(table.metadata_location),
    }


def of_columns(table: str, columns: Sequence[Column], screen: Screen) -> Metadata:
    shown = screen.columns(table, columns)
    described = [dg.TableColumn(c.name, str(c.type), markdown.text(c.doc) or None) for c in (*shown, *LINEAGE)]
    return {"dagster/table_name": table, "dagster/column_schema": dg.TableSchema(described)}


def _whose(view: BatchView) -> Metadata:
    return {"partner": outcomes.partners(receipt.partner for receipt in view.receipts)}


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


def plan_summary(plan: Plan, screen: Screen, is_outdated: bool = False) -> str:
    """Only a repair's summary names columns."""
    return screen.names(plan).within(summary(plan)) if plan.repair else summary(plan) + OUTDATED * is_outdated


def _pending_plan(view: PlanView, screen: Screen, launchpad: str) -> str:
    plan, rest = view.plan, f"event-pipeline plan {view.id}"
    hidden, in_full = screen.names(plan), screen.shows_values
    questions = [each if in_full else without_cells(each, hidden) for each in plan.open_questions]
    links = [
        f"**[Open this plan on the review page]({screen.settings.review.link(view.id)})**, "
        f"or [decide in the Launchpad]({review_link(view.id, questions, launchpad)})",
        *how_to_open(screen),
    ]
    parts = [
        f"{counted(len(view.waiting), 'file')} from {markdown.text(plan.partner)}, for {markdown.text(plan.table)}. "
        f"The plan {markdown.text(plan_summary(plan, screen))}.",
        *([] if in_full else ["Samples, evidence and the questions' own words are on the review page."]),
        *(f"Note: {markdown.text(screen.message(note, tables=plan.tables))}" for note in plan.notes[:10]),
    ]
    if questions:
        asked = [(q.id, q.text, ", ".join(q.options), q.suggested or "none is safe") for q in questions]
        parts += ["#### Questions", markdown.table(("Id", "Question", "Options", "Suggested"), asked, rest)]
    columns = sorted(plan.columns, key=lambda column: list(_DECISIONS).index(column.decision))
    headings = ("Header", "Column", "Type", "Match", *(("Samples", "Evidence") if in_full else ()))
    rows = [(*_mapping_row(column, hidden), *(_values(column) if in_full else ())) for column in columns]
    parts += ["#### Mapping", markdown.table(headings, rows, rest)]
    if not plan.repair and (
        unfilled := [hidden.name(name) for name in plan.fields if name not in plan.mapping.columns]
    ):
        parts.append(f"Nothing fills: {markdown.text(', '.join(unfilled))}.")
    if plan.preview.filtered:
        parts.append(f"Transforms leave out {counted(plan.preview.filtered, 'row')} of those tried.")
    parts += ["#### DDL", markdown.sql(screen.ddl(plan.ddl, hidden), rest) if plan.ddl else "None."]
    for impact in view.impacts():
        if impact.statements:
            parts += [f"#### {impact.heading}", markdown.sql(screen.ddl(impact.statements, hidden), rest)]
    # The UI opens a long text at its end, where its Close button is.
    return "\n\n".join([*links, *parts, *links])


def _mapping_row(column: PlannedColumn, hidden: HiddenNames) -> tuple[str, ...]:
    target = hidden.name(column.target or "") or ("(no field)" if column.decision == "other" else "(skipped)")
    return hidden.header(column.source), target, hidden.within(column.type), _DECISIONS[column.decision]


def _values(column: PlannedColumn) -> tuple[str, str]:
    return ", ".join(markdown.one_line(sample, 30) for sample in column.samples[:3]), "; ".join(column.evidence)
