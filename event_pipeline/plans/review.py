"""Compares the plan that a reviewer saw with the one that their edits lead to."""

from event_pipeline.plans.derivations import consumed_keys
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.plan import Plan, Question
from event_pipeline.schema.changes import AddColumn, Change, CreateTable, DeclareTable, added_columns
from event_pipeline.schema.names import header_key


def changes_anything(plan: Plan, edits: Edits) -> bool:
    # A plan that has no row to load assumes nothing.
    assumed = {question.id: question.choice for question in plan.questions if question.kind != "no_rows"}
    other_answers = any(assumed.get(asked) != answer for asked, answer in edits.answers.items())
    return bool(edits.keys or edits.table or edits.reading or other_answers)


def unanswered(plan: Plan, edits: Edits) -> list[Question]:
    """Those that suggest nothing. One that the edits may make needless is asked again if they do not."""
    needed = [q for q in plan.open_questions if not (q.suggested or q.id in edits.answers or edits.sets_aside(q))]
    if edits.reading or edits.answers.get("no_rows") == "reject":
        return []
    return [question for question in needed if question.kind != "no_rows" or not changes_anything(plan, edits)]


def raises_more(shown: Plan, edited: Plan, edits: Edits, seen: str | None = None) -> bool:
    """Whether the edits lead to a question, or to DDL that the reviewer has neither asked for nor `seen` previewed."""
    if edited.unsure or edited.open_questions:
        return True
    if edited.id == seen:
        return False
    if edited.layout != shown.layout or (edited.table != shown.table and edited.version):
        return edited.needs_approval
    return not all(_is_expected(change, shown, edited, edits) for change in edited.changes)


def is_within(plan: Plan, approved: Plan) -> bool:
    """Whether a plan for a later version of the table asks nothing, and changes only what was approved."""
    if plan.table != approved.table or plan.unsure or plan.open_questions:
        return False
    if plan.preview.quarantined > approved.preview.quarantined:
        return False
    added = {(column.name, column.type) for column in added_columns(approved.changes)}
    return all(
        (change.column.name, change.column.type) in added
        if isinstance(change, AddColumn)
        else change in approved.changes
        for change in plan.changes
    )


def says_the_same(plan: Plan, earlier: Plan) -> bool:
    """Whether a plan differs from an earlier one in nothing that a reviewer decides on, but the table's version."""
    return (
        plan.replace(version=earlier.version).id == earlier.id
        and {each.source: each.type for each in plan.columns} == {each.source: each.type for each in earlier.columns}
        and plan.preview.quarantined <= earlier.preview.quarantined
        and [each.choice for each in plan.questions] == [each.choice for each in earlier.questions]
    )


def _is_expected(change: Change, shown: Plan, edited: Plan, edits: Edits) -> bool:
    if change in shown.changes:
        return True
    if isinstance(change, CreateTable):
        return shown.version == 0 or edits.table is not None
    if isinstance(change, DeclareTable):
        return False
    name = change.column.name if isinstance(change, AddColumn) else change.name
    keys = {entry.key for entry in edited.mapping.entries if entry.column == name}
    answered = {q.header for q in shown.questions if q.header and edits.answers.get(q.id, q.choice) != q.choice}
    if keys & (edits.types.keys() | set(map(header_key, answered))):
        return True
    was_new = {header_key(column.source) for column in shown.columns if column.decision == "new"}
    # A proposed transform that is turned down gives its other headers back.
    used_up = consumed_keys(entry.derived for entry in shown.mapping.entries if entry.derived)
    return isinstance(change, AddColumn) and bool(keys & (edits.keys | was_new | used_up))
