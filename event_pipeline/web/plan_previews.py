"""Answers a plan's form with its page again: previewed, or with the plan that has since taken its place."""

from dataclasses import replace

from fastapi import Response

from event_pipeline.core.approve import decisions
from event_pipeline.core.approve.decisions import NotPending
from event_pipeline.core.read.earlier_specs import column_fates
from event_pipeline.core.views.outcomes import plan_outcome
from event_pipeline.core.views.plans import PlanView
from event_pipeline.core.views.successors import waiting_successor
from event_pipeline.errors import EditError, PipelineError
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.edits import Edits, check_answers, parse_edits
from event_pipeline.plans.plan import Plan
from event_pipeline.web.mapping_form import Fields, edits_from, field_id, reading_from
from event_pipeline.web.plan_screens import Carried, Previewed, decided_page, view_of, waiting_page
from event_pipeline.web.typed_edits import TypedEdit, fields_of, judged_against, typed_edits
from event_pipeline.web.visits import Visit


def edits_in(visit: Visit, plan: Plan, waiting: list[FileRecord], form: Fields) -> Edits:
    """The form's other fields are about the plan's headers, so they lapse if the file is read to have others."""
    reading = reading_from(form)
    if reading and decisions.gives_other_headers(visit.pipeline, waiting, reading):
        return parse_edits(plan, table=form.get("table", "").strip(), reading=reading)
    return edits_from(plan, form)


def preview_page(visit: Visit, plan_id: str, form: Fields, refusal: PipelineError | None = None) -> Response:
    """`refusal` says why a decision was not recorded."""
    previewed = _preview(visit, plan_id, form)
    # A preview is what finds out that a plan is out of date, so the plan is read afterwards.
    view = view_of(visit, plan_id)
    if view.status != "pending":
        return _too_late(visit, view, form)
    return waiting_page(visit, view, replace(previewed, problem=previewed.problem or refusal))


def _preview(visit: Visit, plan_id: str, form: Fields) -> Previewed:
    """From a sample of the rows, unless the form asks for all."""
    try:
        stored, waiting = decisions.pending(visit.pipeline, plan_id)
    except PipelineError as error:
        return Previewed(form, problem=error)
    with visit.site.previews.reading(visit.whose(stored.id), is_whole="whole" in form) as reading:
        try:
            check_answers(stored.plan, edits := edits_in(visit, stored.plan, waiting, form))
            edited = decisions.edited_plan(visit.pipeline, stored.plan, waiting, edits)
            edited = edited and reading.as_counted(edited, stored.plan)
        except PipelineError as error:
            return Previewed(form, problem=error, is_partial=reading.is_partial)
    return Previewed(form, edits, edited, is_partial=reading.is_partial)


def _too_late(visit: Visit, old: PlanView, form: Fields) -> Response:
    with visit.pipeline.ledger.read() as db:
        successor = waiting_successor(db, old.id)
        typed = typed_edits(old.plan, form, column_fates(db, old.plan.table, old.plan.version))
    if not successor:
        return decided_page(visit, old, typed=typed)
    new = view_of(visit, successor)
    carried, previewed = _carried_over(visit, old.plan, new.plan, typed, form)
    if isinstance(previewed.problem, NotPending) and view_of(visit, new.id).status != "pending":
        return _too_late(visit, old, form)
    meanwhile = [each for each in plan_outcome(visit.pipeline.ledger, old.id).decisions if each.verdict != "rejected"]
    return waiting_page(visit, new, previewed, carried=Carried(old.id, carried, meanwhile))


def _carried_over(
    visit: Visit, old: Plan, new: Plan, typed: list[TypedEdit], form: Fields
) -> tuple[list[TypedEdit], Previewed]:
    """Each edit that the new plan refuses is set aside in turn. A slip of the reviewer's own stays in its field."""
    typed, name = [judged_against(edit, old, new) for edit in typed], {"by": form["by"]} if "by" in form else {}
    while True:
        previewed = _preview(visit, new.id, fields_of(typed) | name)
        fault = previewed.problem
        if previewed.is_partial and fault:  # no edit is set aside on a sample's word
            previewed = _preview(visit, new.id, fields_of(typed) | name | {"whole": "1"})
            fault = previewed.problem
        if not isinstance(fault, EditError) or not _is_readable(new, previewed.form):
            return typed, previewed
        blamed = [e for e in typed if e.header and not e.lapsed and field_id(e.header) == field_id(fault.header)]
        if not blamed:
            return typed, previewed
        typed = [replace(edit, lapsed=str(fault)) if edit in blamed else edit for edit in typed]


def _is_readable(plan: Plan, form: Fields) -> bool:
    try:
        edits_from(plan, form)
    except PipelineError:
        return False
    return True
