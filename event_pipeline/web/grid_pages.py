"""The page on which a table's waiting plans are corrected and approved together."""

import re
from dataclasses import dataclass, field
from textwrap import shorten
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Response

from event_pipeline.core.approve.several import NoneApproved, approve_several
from event_pipeline.core.views import tables
from event_pipeline.core.views.outcomes import FileOutcome, file_outcomes
from event_pipeline.core.views.plans import PlanView, plans_of_files
from event_pipeline.core.views.sittings import sitting_of
from event_pipeline.errors import PipelineError
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.state import TableState
from event_pipeline.plans.summaries import counted
from event_pipeline.plans.wording import explained
from event_pipeline.schema.names import check_table_name
from event_pipeline.web.grid import MAX_ROWS, Grid, grid_of, one_screen
from event_pipeline.web.grid_form import (
    corrections_in,
    edits_of,
    is_routine,
    open_questions,
    question_field,
    shared_questions,
)
from event_pipeline.web.guard import Form
from event_pipeline.web.mapping_form import Fields
from event_pipeline.web.plan_queue import why_barred
from event_pipeline.web.plan_renewals import renewed
from event_pipeline.web.visits import LARGEST_ID, Visit, Visiting, go_to

router = APIRouter()

# The first file of the first plan to show.
Start = Annotated[int, Query(ge=0, le=LARGEST_ID)]

_MAX_RENEWALS = 3
_CHANGED = "This plan has changed since you opened the page. Look at it, and tick it again."


@dataclass
class _Sheet:
    """The grid, with what the form says of each row. Those go by row key."""

    table: TableState
    grid: Grid
    start: int
    further: list[int]  # the first file of each plan that does not fit on the screen
    ticked: set[str] = field(default_factory=set)
    edits: dict[str, Edits] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    lost: int = 0  # ticked plans that have changed, or no longer wait
    gone: list[FileOutcome] = field(default_factory=list)  # of ticked or corrected plans that no longer wait


@router.get("/tables/{name}/plans")
def grid_page(visit: Visiting, name: str, start: Start = 0, decided: str = "") -> Response:
    # Asked first: a load that ends while the page is put together must still refresh it.
    is_loading = bool(decided) and visit.site.loads.is_running(decided)
    sitting = sitting_of(visit.pipeline.ledger, decided, is_loading) if decided else None
    failure = visit.site.loads.failure_of(sitting.outcome) if sitting else None
    sheet = _sheet(visit, name, start, {}, is_loading)
    if sitting:  # what is left was passed over, or has more to decide
        sheet.ticked.clear()
    return _page(visit, sheet, {}, sitting=sitting, failure=failure)


@router.post("/tables/{name}/plans")
def corrected(visit: Visiting, name: str, form: Form, start: Start = 0) -> Response:
    return _page(visit, _sheet(visit, name, start, form), form)


@router.post("/tables/{name}/plans/approve")
def approve(visit: Visiting, name: str, form: Form, start: Start = 0) -> Response:
    sheet = _sheet(visit, name, start, form)
    rows = [row for row in sheet.grid.rows if row.key in sheet.ticked]
    for row in rows:
        for question in open_questions(row, sheet.edits[row.key])[:1] if row.key in sheet.edits else ():
            asks = shorten(explained(question).asks, 90, placeholder="…")
            sheet.problems[row.key] = f"Answer its question below, or untick it: {asks}"
    try:
        if sheet.lost:
            raise PipelineError(
                f"Nothing was approved: {counted(sheet.lost, 'ticked plan')} changed or got decided meanwhile."
            )
        if not rows:
            raise PipelineError("Tick the plans to approve.")
        if sheet.ticked & sheet.problems.keys():
            raise NoneApproved({})
        edits = {row.view.id: sheet.edits[row.key] for row in rows}
        # Before the table exists, the others have yet to be matched to it.
        left_out = [row.view.id for row in sheet.grid.rows if row.key not in sheet.ticked and sheet.table.version]
        by = visit.decider(form)
        decided = approve_several(visit.pipeline, edits, by, is_signed_in=bool(visit.name), left_out=left_out)
    except NoneApproved as error:
        sheet.problems |= {row.key: error.problems[row.view.id] for row in rows if row.view.id in error.problems}
        return _page(visit, sheet, form, 422, problem="Nothing was approved. Mend or untick the plans marked in red.")
    except PipelineError as error:
        return _page(visit, sheet, form, 409 if sheet.lost else 422, problem=error)
    visit.site.loads.start(decided.plan_id, decided)
    return go_to(f"/tables/{name}/plans?{urlencode({'decided': decided.plan_id})}")


def _screenful(visit: Visit, name: str, start: int, is_loading: bool) -> tuple[list[PlanView], list[int]]:
    """Current plans only, and the first file of each further one. A load would outdate again what is planned now."""
    pipeline = visit.pipeline
    for tries_left in reversed(range(_MAX_RENEWALS + 1)):
        views, firsts = plans_of_files(pipeline.ledger, pipeline.settings, name, start, MAX_ROWS)
        shown = one_screen(views)
        # Files that are set free make room for other plans.
        if is_loading or not tries_left or not renewed(visit, shown):
            break
    return [view for view in shown if not view.is_outdated], firsts[len(shown) :]


def _sheet(visit: Visit, name: str, start: int, form: Fields, is_loading: bool = False) -> _Sheet:
    pipeline = visit.pipeline
    shown, further = _screenful(visit, check_table_name(name), start, is_loading)
    table = pipeline.table_state(check_table_name(name))
    corrections = corrections_in(form)
    sheet = _Sheet(table, grid_of(shown, table, corrections), start, further)
    for row in sheet.grid.rows:
        is_as_seen = form.get(f"seen-{row.key}") == row.stamp
        if (is_as_seen and f"pick-{row.key}" in form) if form else is_routine(row):
            sheet.ticked.add(row.key)
        if not is_as_seen and f"seen-{row.key}" in form:
            sheet.problems[row.key] = _CHANGED
        try:
            sheet.edits[row.key] = edits_of(row, table, form)
        except PipelineError as error:
            sheet.problems[row.key] = str(error)
    if not (form or table.version):
        sheet.ticked &= set(sorted(sheet.ticked, key=int)[:1])
    picked = {each.removeprefix("pick-") for each in form if each.startswith("pick-")}
    sheet.lost = len(picked - sheet.ticked)
    keys = picked | {cell.partition("-")[0] for cell in corrections}
    absent = [int(key) for key in keys - {row.key for row in sheet.grid.rows} if re.fullmatch(r"[0-9]{1,18}", key)]
    sheet.gone = [each for each in file_outcomes(pipeline.ledger, absent) if each.fate != "waiting"] if absent else []
    return sheet


def _page(visit: Visit, sheet: _Sheet, form: Fields, status: int = 200, **values: object) -> Response:
    return visit.show(
        "grid.html",
        status,
        sheet=sheet,
        form=form,
        questions=shared_questions(sheet.grid.rows, form),
        question_field=question_field,
        barred=why_barred(visit, *(row.view.plan for row in sheet.grid.rows)),
        is_known=sheet.table.name in tables.table_names(visit.pipeline.ledger),
        **values,
    )
