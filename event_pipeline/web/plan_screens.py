"""Puts a plan's page together: as it waits, with a reviewer's edits, or as it was decided."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from fastapi import Response

from event_pipeline.core.approve.approvers import NotAllowed
from event_pipeline.core.read.for_review import follow_erasures
from event_pipeline.core.views import lineage, tables
from event_pipeline.core.views.outcomes import PlanOutcome, file_outcomes, plan_outcome
from event_pipeline.core.views.plans import PlanView, plan_view
from event_pipeline.core.views.successors import predecessors
from event_pipeline.errors import PipelineError
from event_pipeline.ledger.plans import Decision
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.plan import Plan
from event_pipeline.plans.state import TableState
from event_pipeline.web.avro_diffs import applied_diff, planned_diff
from event_pipeline.web.mapping_form import Fields, mapping_rows, menu_for
from event_pipeline.web.pictures import drawn_once
from event_pipeline.web.plan_queue import Queue, why_barred
from event_pipeline.web.question_form import questions_asked
from event_pipeline.web.typed_edits import TypedEdit
from event_pipeline.web.visits import Visit

LISTED = 10


class Unfilled(PipelineError):
    """A decision needs a field that is empty."""

    def __init__(self, message: str, field: str) -> None:
        super().__init__(message)
        self.field = field


@dataclass(frozen=True)
class Previewed:
    form: Fields = field(default_factory=dict)
    edits: Edits | None = None  # None where they are refused
    edited: Plan | None = None  # None also where they make the file a duplicate
    problem: PipelineError | None = None
    is_partial: bool = False  # it has seen only some of the rows that approving would go by


@dataclass(frozen=True)
class Carried:
    """What a reviewer brings along from a plan that was replaced under their hands."""

    plan_id: str
    edits: list[TypedEdit]
    decisions: list[Decision]  # taken on it meanwhile


def view_of(visit: Visit, plan_id: str) -> PlanView:
    return plan_view(visit.pipeline.ledger, visit.pipeline.settings, plan_id)


def outcome_of(visit: Visit, plan_id: str) -> PlanOutcome:
    return plan_outcome(visit.pipeline.ledger, plan_id, visit.site.loads.is_busy)


def waiting_page(
    visit: Visit, view: PlanView, previewed: Previewed | None = None, carried: Carried | None = None, after: str = ""
) -> Response:
    """`after` is the plan that the reviewer has just decided."""
    follow_erasures(visit.pipeline)
    with visit.pipeline.ledger.read() as db:
        # A page that answers a form has its edits already.
        replaces = [] if previewed else predecessors(db, view.id)
    previewed = previewed or Previewed(edits=Edits(), edited=view.plan)
    plan, shown, form = view.plan, previewed.edited or view.plan, previewed.form
    edits, is_refused = previewed.edits or Edits(), previewed.edits is None
    table, is_reread = visit.pipeline.table_state(shown.table), shown.layout != plan.layout
    refusal = 403 if isinstance(previewed.problem, NotAllowed) else 422
    queue = Queue(visit)
    return visit.show(
        "plan.html",
        409 if carried else refusal if previewed.problem else 200,
        plan=shown,
        form=form,
        problem=previewed.problem,
        barred=why_barred(visit, shown),
        carried=carried,
        replaces=replaces,
        rows=mapping_rows(shown, shown, Edits(), table, {})
        if is_reread
        else mapping_rows(plan, shown, edits, table, form, is_refused, drawn_once(visit.pipeline)),
        asked=questions_asked(plan, shown, edits, form, previewed.is_partial),
        is_partial=previewed.is_partial,
        is_editable=not is_reread and (not plan.repair or plan.repair.kind in ("remap", "declare")),
        is_reread=is_reread,
        is_outdated=is_refused,
        is_duplicate=not is_refused and previewed.edited is None,
        diff=planned_diff(table, shown) if table.version == shown.version else [],
        receipts=view.waiting,
        place=queue.place_of(view),
        others_of_table=queue.others_of_table(plan.table, view.id),
        **_why_again(visit, view),
        **_common(visit, view, table, after),
    )


def decided_page(
    visit: Visit, view: PlanView, typed: list[TypedEdit] | None = None, after: str = "", goes_on: bool = False
) -> Response:
    """`typed` is what came too late. With `goes_on`, the page leads to the next plan once the load has ended."""
    pipeline, outcome, queue = visit.pipeline, outcome_of(visit, view.id), Queue(visit)
    plan, table = outcome.plan, pipeline.table_state(outcome.plan.table)
    return visit.show(
        "plan.html",
        200 if typed is None else 409,
        plan=plan,
        form={},
        outcome=outcome,
        typed=typed,
        goes_on=goes_on,
        rows=mapping_rows(plan, plan, Edits(), table, {}),
        asked=questions_asked(plan, plan, Edits(), {}),
        diff=applied_diff(pipeline.ledger, plan_view(pipeline.ledger, pipeline.settings, outcome.plan_id)),
        receipts=lineage.files_of_plan(pipeline.ledger, outcome.plan_id, LISTED + 1),
        loaded_rows=_loaded_rows(visit, outcome),
        place=queue.place_of(view),
        following=queue.after(outcome),
        others_of_table=queue.others_of_table(view.plan.table, outcome.waits_on),
        **_common(visit, view, table, after),
    )


def _common(visit: Visit, view: PlanView, table: TableState, after: str) -> dict[str, Any]:
    last = None
    with suppress(PipelineError):  # an address may outlive its plan, whose partner has been forgotten
        last = outcome_of(visit, after) if after else None
    return {
        "view": view,
        "table": table,
        "menu": menu_for(view.plan, table),
        "last": last,
        "listed": LISTED,
        "table_names": tables.table_names(visit.pipeline.ledger),
        "filled_now": {entry.source: entry.column for entry in table.entries_of(view.plan.partner, "").values()},
    }


def _why_again(visit: Visit, view: PlanView) -> dict[str, Any]:
    """What has been decided once, and waits all the same."""
    if view.plan.repair:
        outcome = outcome_of(visit, view.id)
        return {"outcome": outcome} if outcome.fate == "failed" else {}
    waiting = file_outcomes(visit.pipeline.ledger, [receipt.id for receipt in view.waiting[:LISTED]])
    return {"returned": [each for each in waiting if each.why and each.waits_on]}


def _loaded_rows(visit: Visit, outcome: PlanOutcome) -> list[lineage.Row]:
    loaded = [each.receipt for each in outcome.files if each.fate == "loaded" and each.receipt.plan == outcome.plan_id]
    return lineage.rows_of_file(visit.pipeline, loaded[-1].table or "", loaded[-1].id, LISTED) if loaded else []
