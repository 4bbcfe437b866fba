"""The forms that start a repair. Each only makes a plan, which is then decided like any other."""

from fastapi import APIRouter, Response
from pydantic import ValidationError

from event_pipeline.core.repair.columns import Merge, Rename, Retire
from event_pipeline.core.repair.declare import Declare, declared_by_intent
from event_pipeline.core.repair.proposals import draft_repair, propose_repair
from event_pipeline.core.repair.remap import Remap
from event_pipeline.core.repair.remapper import current_mapping
from event_pipeline.core.repair.rollback import Rollback
from event_pipeline.core.repair.work import Request
from event_pipeline.core.views import tables
from event_pipeline.errors import PipelineError
from event_pipeline.plans.edits import Edits
from event_pipeline.web.avro_diffs import planned_diff
from event_pipeline.web.guard import Form
from event_pipeline.web.mapping_form import Fields, edits_from, mapping_rows, menu_for
from event_pipeline.web.visits import Visit, Visiting, go_to

router = APIRouter()

_ONE_FORM: dict[str, type[Request]] = {each.kind: each for each in (Rename, Merge, Retire, Rollback)}


@router.get("/tables/{name}/remap")
def remap_form(visit: Visiting, name: str, partner: str) -> Response:
    return _remap(visit, name, partner, {})


@router.post("/tables/{name}/remap")
def remap(visit: Visiting, name: str, partner: str, form: Form) -> Response:
    return _remap(visit, name, partner, form)


@router.post("/tables/{name}/declare")
def declare(visit: Visiting, name: str) -> Response:
    tables.history(visit.pipeline.ledger, name, last=1)
    request = Declare(declaration=declared_by_intent(visit.pipeline.table_state(name)))
    return go_to(f"/plans/{propose_repair(visit.pipeline, name, request)}")


@router.post("/tables/{name}/repairs/{kind}")
def repair(visit: Visiting, name: str, kind: str, form: Form) -> Response:
    try:
        request = _ONE_FORM[kind].model_validate({key: value.strip() for key, value in form.items() if key != "csrf"})
    except (KeyError, ValidationError):
        raise PipelineError("This form is incomplete. Go back and fill it in.") from None
    return go_to(f"/plans/{propose_repair(visit.pipeline, name, request)}")


def _remap(visit: Visit, name: str, partner: str, form: Fields) -> Response:
    pipeline = visit.pipeline
    tables.history(pipeline.ledger, name, last=1)
    table = pipeline.table_state(name)
    current = current_mapping(table, partner)
    edits, draft, problem = Edits(), None, None
    if form and form.get("version") != str(table.version):
        # Its untouched fields would undo somebody else's change.
        raise PipelineError(f"{name} has changed since this form was opened. Open it again from the table's page.")
    try:
        edits = edits_from(current, form)
        if edits != Edits() and "propose" in form:
            return go_to(f"/plans/{propose_repair(pipeline, name, Remap(partner=partner, edits=edits))}")
        if edits != Edits():
            draft = draft_repair(pipeline, name, Remap(partner=partner, edits=edits))
        elif "propose" in form:
            raise PipelineError("Change something first.")
    except PipelineError as error:
        problem = error
    return visit.show(
        "remap.html",
        422 if problem else 200,
        table=table,
        partner=partner,
        plan=draft,
        form=form,
        problem=problem,
        rows=mapping_rows(current, draft or current, edits, table, form),
        menu=menu_for(current, table),
        diff=planned_diff(table, draft) if draft else [],
        filled_now=current.mapping.by_header,
    )
