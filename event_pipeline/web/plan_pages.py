"""A plan's routes: opening it, deciding it, and where the reviewer goes next."""

from functools import partial
from urllib.parse import urlencode

from fastapi import APIRouter, Response

from event_pipeline.core.approve import decisions
from event_pipeline.core.approve.decisions import Decided
from event_pipeline.core.read.for_review import prepare_previews
from event_pipeline.core.repair.work import loaded_files
from event_pipeline.core.views import lineage
from event_pipeline.core.views.plans import PlanView
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import files
from event_pipeline.ledger.file_record import State
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.plan import Plan
from event_pipeline.plans.review import unanswered
from event_pipeline.schema.changes import apply_changes
from event_pipeline.schema.types import TableTypes
from event_pipeline.web.guard import Form
from event_pipeline.web.mapping_form import Fields, check_rows_agree, may_show_otherwise, reading_from
from event_pipeline.web.plan_previews import edits_in, preview_page
from event_pipeline.web.plan_queue import Queue
from event_pipeline.web.plan_renewals import renewed
from event_pipeline.web.plan_screens import Unfilled, decided_page, outcome_of, view_of, waiting_page
from event_pipeline.web.question_form import questions_asked
from event_pipeline.web.visits import Visit, Visiting, go_to

router = APIRouter()


class _NotAsSampled(PipelineError):
    """All the rows lead to another plan than the one that a sample of them showed."""


@router.get("/plans/{plan_id}")
def plan_page(visit: Visiting, plan_id: str, after: str = "", decided: bool = False) -> Response:
    """`after` is the plan that was decided last. `decided` says that this one was, and its load is awaited."""
    view = view_of(visit, plan_id)
    if decided and not visit.site.loads.is_running(view.id):
        return _onward(visit, view.id)
    if current := renewed(visit, [view]).get(view.id):
        if current != view.id:
            return go_to(f"/plans/{current}" + f"?{urlencode({'after': after})}" * bool(after))
        view = view_of(visit, current)
    if view.status == "pending":
        return waiting_page(visit, view, after=after)
    return decided_page(visit, view, after=after, goes_on=decided)


@router.post("/plans/{plan_id}")
def preview(visit: Visiting, plan_id: str, form: Form) -> Response:
    return preview_page(visit, plan_id, form)


@router.post("/plans/{plan_id}/prepare", status_code=204)
def prepare(visit: Visiting, plan_id: str) -> None:
    """The page asks for this once it is shown, so that the first preview is as quick as the rest."""
    pipeline, view = visit.pipeline, view_of(visit, plan_id)
    table = pipeline.table_state(view.plan.table)
    if view.plan.repair:
        shown, types = loaded_files(pipeline.ledger, table, partner=view.plan.partner), table.types
    elif table.version == view.plan.version:
        with pipeline.ledger.read() as db:
            shown = files.find(db, plan_id=view.id, state=State.HELD, limit=1)
        types = TableTypes(apply_changes(table.columns, view.plan.changes))
    else:
        return
    with visit.site.previews.reading(visit.whose(view.id)):
        prepare_previews(pipeline, shown, types)


@router.post("/plans/{plan_id}/approve")
def approve(visit: Visiting, plan_id: str, form: Form) -> Response:
    view = view_of(visit, plan_id)
    visit.site.previews.stop(visit.whose(view.id))
    if view.status != "pending":  # the form's fields are this plan's, so the reviewer is shown them on the next
        return preview_page(visit, view.id, form)
    try:
        edits, by = _complete_edits(visit, view, form), _decider(visit, form)
        check = partial(_check_as_shown, view, edits, form)
        decided = decisions.approve(
            visit.pipeline, view.id, edits, by, is_signed_in=bool(visit.name), seen=form.get("seen"), check=check
        )
    except _NotAsSampled as error:
        return preview_page(visit, view.id, form | {"whole": "1"}, error)
    except PipelineError as error:
        return preview_page(visit, view.id, form, error)
    return _carry_out(visit, decided)


@router.post("/plans/{plan_id}/reject")
def reject(visit: Visiting, plan_id: str, form: Form) -> Response:
    if view_of(visit, plan_id).status != "pending":
        return preview_page(visit, plan_id, form)
    try:
        if not (reason := form.get("reason", "").strip()):
            raise Unfilled("A rejection needs a reason.", "reason")
        decided = decisions.reject(
            visit.pipeline, plan_id, reason, _decider(visit, form), is_signed_in=bool(visit.name)
        )
    except PipelineError as error:
        return preview_page(visit, plan_id, form, error)
    return _carry_out(visit, decided)


@router.post("/plans/{plan_id}/discard")
def discard(visit: Visiting, plan_id: str) -> Response:
    """A link would not do, since the browser keeps a form's edits until the form has led somewhere."""
    return go_to(f"/plans/{view_of(visit, plan_id).id}")


@router.post("/plans/{plan_id}/resume")
def resume(visit: Visiting, plan_id: str) -> Response:
    """Finishes what was approved. It decides nothing."""
    view, loads = view_of(visit, plan_id), visit.site.loads
    outcome = outcome_of(visit, view.id)
    unfinished = [each.receipt for each in outcome.files if each.fate in ("interrupted", "loading", "stopped")]
    receipts = {each.id: each for each in (*unfinished, *lineage.released_on(visit.pipeline.ledger, view.id))}
    batches = list(dict.fromkeys(each.batch for each in receipts.values()))
    if not loads.is_running(view.id):
        loads.start(view.id, Decided(view.id, list(receipts), batches, is_repair=bool(view.plan.repair)))
    # Its approval may have passed on to a later plan.
    return go_to(f"/plans/{view.id if loads.is_running(view.id) else outcome_of(visit, view.id).plan_id}")


def _decider(visit: Visit, form: dict[str, str]) -> str:
    try:
        return visit.decider(form)
    except PipelineError as error:
        raise Unfilled(str(error), "by") from None


def _complete_edits(visit: Visit, view: PlanView, form: Fields) -> Edits:
    plan = view.plan
    if plan.repair and plan.repair.warning and not form.get("understood"):
        raise Unfilled("Tick the box to say that you have read the warning.", "understood")
    edits = edits_in(visit, plan, decisions.pending(visit.pipeline, view.id)[1] if reading_from(form) else [], form)
    needed = {question.id for question in unanswered(plan, edits)}
    for asked in questions_asked(plan, plan, edits, form):
        if asked.question.id in needed:
            raise Unfilled(f"Answer this first: {asked.words.asks}", f"{asked.field}-1")
    return edits


def _check_as_shown(view: PlanView, edits: Edits, form: Fields, edited: Plan) -> None:
    if may_show_otherwise(edits, form):
        check_rows_agree(view.plan, edited, form)
    if "partial" in form and edited.id not in (form.get("seen", edited.id), view.id):
        raise _NotAsSampled(
            "Nothing was approved yet: the last preview came from a sample, and this one, from all the rows, differs. "
            "Check it, and approve again."
        )


def _carry_out(visit: Visit, decided: Decided) -> Response:
    visit.site.loads.start(decided.plan_id, decided)
    if visit.site.loads.is_running(decided.plan_id):
        return go_to(f"/plans/{decided.plan_id}?decided=1")
    return _onward(visit, decided.plan_id)


def _onward(visit: Visit, plan_id: str) -> Response:
    """To the next plan if all went well. Otherwise the reviewer stays with the files, wherever those are now."""
    outcome = outcome_of(visit, plan_id)
    if outcome.went_well and not visit.site.loads.failure_of(outcome):
        following = Queue(visit).after(outcome)
    else:
        following = outcome.waits_on
    return go_to(f"/plans/{following}?after={plan_id}" if following else f"/plans/{outcome.plan_id}")
