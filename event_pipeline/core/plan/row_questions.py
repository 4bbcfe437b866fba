"""Asks about a file of which no row, or too few, would load."""

from event_pipeline.convert.trial import Trial
from event_pipeline.plans import file_questions
from event_pipeline.plans.field_questions import about_required
from event_pipeline.plans.plan import Plan, Question
from event_pipeline.schema.types import TableTypes
from event_pipeline.settings import Settings


def about_rows(settings: Settings, plan: Plan, types: TableTypes, rows: int, trial: Trial) -> Question | None:
    if plan.fields and (required := about_required(plan, types)):
        return required
    if rows and (unfilled := [name for name in settings.table(plan.table).key if name not in plan.mapping.columns]):
        return file_questions.about_missing_key(unfilled[0], plan.table)
    if not rows and plan.changes:
        return file_questions.about_header_alone()
    if trial.has_only_bad_rows:
        return file_questions.about_no_rows(trial.conversion.bad, trial.reasons)
    is_asked = any(question.kind == "strays" and question.choice != "text" for question in plan.questions)
    bad = trial.conversion.counted
    if is_asked or not settings.quarantine.is_exceeded(bad, rows):
        return None
    return file_questions.about_bad_rows(bad, rows, trial.reasons)
