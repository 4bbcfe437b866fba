"""The forms that start a repair. Each only makes a plan, which is then decided like any other."""

from collections.abc import Callable

from fastapi import APIRouter, Response
from pydantic import ValidationError

from event_pipeline.core.read.for_review import follow_erasures, prepare_previews
from event_pipeline.core.repair.columns import Merge, Rename, Retire
from event_pipeline.core.repair.declare import Declare, declared_by_intent
from event_pipeline.core.repair.forget.request import Forget
from event_pipeline.core.repair.proposals import draft_repair, propose_repair
from event_pipeline.core.repair.remap import Remap
from event_pipeline.core.repair.remapper import current_mapping
from event_pipeline.core.repair.rollback import Rollback
from event_pipeline.core.repair.work import Request, loaded_files
from event_pipeline.core.views import tables
from event_pipeline.errors import PipelineError
from event_pipeline.ledger.database import Ledger
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.state import TableState
from event_pipeline.web.avro_diffs import planned_diff
from event_pipeline.web.guard import Form
from event_pipeline.web.mapping_form import Fields, edits_from, mapping_rows, menu_for
from event_pipeline.web.pictures import drawn_once
from event_pipeline.web.table_pages import Refused, show_table
from event_pipeline.web.visits import Visit, Visiting, go_to

router = APIRouter()

_ONE_FORM: dict[str, type[Request]] = {each.kind: each for each in (Rename, Merge, Retire, Rollback)}


@router.get("/tables/{name}/remap")
def remap_form(visit: Visiting, name: str, partner: str) -> Response:
    return _remap(visit, name, partner, {})


@router.post("/tables/{name}/remap")
def remap(visit: Visiting, name: str, partner: str, form: Form) -> Response:
    return _remap(visit, name, partner, form)


@router.post("/tables/{name}/remap/prepare", status_code=204)
def prepare(visit: Visiting, name: str, partner: str) -> None:
    table = visit.pipeline.table_state(name)
    with visit.site.previews.reading(visit.whose((name, partner))):
        prepare_previews(visit.pipeline, loaded_files(visit.pipeline.ledger, table, partner=partner), table.types)


@router.post("/tables/{name}/declare")
def declare(visit: Visiting, name: str) -> Response:
    def request() -> Request:
        return Declare(declaration=declared_by_intent(visit.pipeline.table_state(name)))

    return _propose(visit, name, Declare.kind, {}, request)


@router.post("/tables/{name}/repairs/{kind}")
def repair(visit: Visiting, name: str, kind: str, form: Form) -> Response:
    def request() -> Request:
        try:
            return _ONE_FORM[kind].model_validate({key: value.strip() for key, value in form.items() if key != "csrf"})
        except (KeyError, ValidationError):
            raise PipelineError("Fill in each field of the form.") from None

    return _propose(visit, name, kind, form, request)


@router.post("/partners/forget")
def forget(visit: Visiting, name: str) -> Response:
    return go_to(f"/plans/{propose_repair(visit.pipeline, '', Forget(partner=name))}")


def _propose(visit: Visit, name: str, kind: str, form: Fields, request: Callable[[], Request]) -> Response:
    tables.history(visit.pipeline.ledger, name, last=1)
    try:
        return go_to(f"/plans/{propose_repair(visit.pipeline, name, request())}")
    except PipelineError as error:
        return show_table(visit, name, Refused(kind, form, str(error)))


def _carried_over(ledger: Ledger, table: TableState, partner: str, form: Fields) -> Fields:
    """A form from an earlier version, without its untouched menus, which would undo what has changed since."""
    version = next((number for number in range(table.version) if str(number) == form.get("version")), 0)
    then = tables.with_mappings_of(ledger, table, version)
    if not any(stored.partner == partner for stored in then.mappings):
        return {}
    shown = current_mapping(then, partner)
    untouched = {(f"to-{row.id}", row.to.value) for row in mapping_rows(shown, shown, Edits(), then, {})}
    return {field: value for field, value in form.items() if (field, value) not in untouched and field != "propose"}


def _remap(visit: Visit, name: str, partner: str, form: Fields) -> Response:
    pipeline = visit.pipeline
    follow_erasures(pipeline)
    tables.history(pipeline.ledger, name, last=1)
    table = pipeline.table_state(name)
    try:
        current = current_mapping(table, partner)
    except PipelineError as error:
        return show_table(visit, name, Refused(Remap.kind, {}, str(error)))
    edits, draft, problem, reading = Edits(), None, None, None
    previews, whose = visit.site.previews, visit.whose((name, partner))
    if is_stale := bool(form) and form.get("version") != str(table.version):
        form = _carried_over(pipeline.ledger, table, partner, form)
    try:
        edits = edits_from(current, form)
        if edits != Edits() and "propose" in form:
            previews.stop(whose)
            return go_to(f"/plans/{propose_repair(pipeline, name, Remap(partner=partner, edits=edits))}")
        if edits != Edits():
            with previews.reading(whose, is_whole="whole" in form) as reading:
                draft = draft_repair(pipeline, name, Remap(partner=partner, edits=edits))
        elif "propose" in form:
            raise PipelineError("Change something first.")
    except PipelineError as error:
        problem = error
    return visit.show(
        "remap.html",
        422 if problem else 409 if is_stale else 200,
        table=table,
        partner=partner,
        plan=draft,
        form=form,
        problem=problem,
        is_stale=is_stale,
        is_partial=bool(reading and reading.is_partial),
        rows=mapping_rows(current, draft or current, edits, table, form, bool(problem), drawn_once(pipeline)),
        menu=menu_for(current, table),
        diff=planned_diff(table, draft) if draft else [],
        filled_now=current.mapping.by_header,
    )
