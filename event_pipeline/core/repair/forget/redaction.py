"""Takes out of a plan whatever it may have quoted from a partner that is being forgotten."""

from typing import TypeVar

from event_pipeline.core.repair.mapping_import import Import
from event_pipeline.matching.columns import ColumnMatch
from event_pipeline.plans.mapping import Mapping
from event_pipeline.plans.plan import Plan, Preview, Question

ERASED = "Erased, since it may have quoted a partner that has been forgotten."
# Their text compares a file with what the table held.
_COMPARING = ("drift", "duplicate", "unit", "values")

Matched = TypeVar("Matched", bound=ColumnMatch)


def redacted(plan: Plan, partner: str) -> Plan:
    """Nothing records whose values were quoted, so all go. None of this is part of a plan's id."""
    if plan.repair and plan.repair.kind == "forget":
        return plan
    plan = plan.replace(
        notes=tuple(note for note in plan.notes if not (plan.repair and note.startswith(f"{partner}, "))),
        columns=tuple(_without_evidence(column).replace(column_samples=()) for column in plan.columns),
        questions=tuple(map(_without_text, plan.questions)),
    )
    if plan.suggestion:
        match = plan.suggestion.match
        blank = match.replace(columns=tuple(map(_without_evidence, match.columns)), notes=())
        notes = tuple(note for note in plan.notes if note not in match.notes)
        plan = plan.replace(suggestion=plan.suggestion.replace(match=blank), notes=notes)
    return _without_rows(plan, partner) if plan.repair and not plan.partner else plan


def _without_evidence(column: Matched) -> Matched:
    return column.replace(evidence=(ERASED,)) if column.evidence else column


def _without_text(question: Question) -> Question:
    return question.replace(text=ERASED) if question.kind in _COMPARING else question


def _without_rows(plan: Plan, partner: str) -> Plan:
    """A repair of a whole table shows anyone's rows. If it held the partner's mappings, only its stored id is left."""
    repair = plan.repair
    assert repair
    others = tuple(each for each in repair.mappings if each.partner != partner)
    if others != repair.mappings:
        plan = plan.replace(mapping=Mapping(entries=()), columns=(), questions=())
    request = repair.request
    if repair.kind == Import.kind:
        request = Import.model_validate(request).without(partner).model_dump(mode="json")
    answers = tuple(pair for pair in repair.forgets_answers if pair[0] != partner)
    return plan.replace(
        repair=repair.replace(mappings=others, request=request, forgets_answers=answers),
        columns=tuple(column.replace(samples=()) for column in plan.columns),
        sketches={},
        preview=Preview(rows=plan.preview.rows, quarantined=plan.preview.quarantined),
    )
