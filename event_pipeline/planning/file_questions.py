"""Questions about a file as a whole."""

from collections.abc import Sequence

from event_pipeline.matching.columns import Match
from event_pipeline.planning.column_types import PARTNER_KINDS
from event_pipeline.planning.plan import Plan, Question
from event_pipeline.reading.rows import Doubt

FILE_QUESTION_IDS = (
    "rollback",
    "cumulative",
    "table",
    "bad_rows",
    "duplicate",
    "resend",
    "empty",
    "encoding",
    "header_row",
    "delimiter",
    "record_path",
)
REMEMBERED_KINDS = (*PARTNER_KINDS, "encoding", "resend")


def about_reading(doubt: Doubt) -> Question:
    options = tuple(doubt.options)
    return Question(
        id=doubt.kind, kind=doubt.kind, text=doubt.text, options=options, suggested=options[0], needs_person=True
    )


def about_table(table: str, match: Match, is_named: bool, belongs_share: float) -> Question | None:
    if not match.related:
        text = f"This file does not seem to belong to {table}: {match.share:.0%} of the columns match."
    elif not is_named and match.coverage < belongs_share:
        text = f"This file fits {table} best, but fills only {match.coverage:.0%} of its columns."
    else:
        return None
    text += " Approving loads it there all the same."
    return Question(id="table", kind="table", text=text, options=("load",), suggested="load", needs_person=True)


def about_bad_rows(bad: int, read: int, reasons: Sequence[str]) -> Question:
    example = f" ({reasons[0]})" if reasons else ""
    return Question(
        id="bad_rows",
        kind="bad_rows",
        text=f"{bad:,} of {read:,} rows are bad{example}. Approving loads the good rows and quarantines the rest.",
        options=("load_good",),
        suggested="load_good",
        needs_person=True,
        about_file=True,
    )


def about_missing_key(column: str, table: str) -> Question:
    text = (
        f"No header fills {column}, which the settings give as the key of {table}. Approving as it is quarantines "
        f"every row. Name the header with --map HEADER={column}, or put the setting right."
    )
    return about_bad_rows(0, 0, ()).but(text=text)


def about_empty_snapshot(table: str, partner: str) -> Question:
    text = f"This file has no good rows. As {partner}'s latest snapshot, it would take all their rows out of {table}."
    return Question(
        id="empty", kind="empty", text=text, options=("load",), suggested="load", needs_person=True, about_file=True
    )


def about_rollback() -> Question:
    text = "This was loaded before, and a rollback took it out. Approving loads it as this plan shows."
    return Question(id="rollback", kind="rollback", text=text, options=("load",), suggested="load", needs_person=True)


def about_twin(uri: str, partner: str, is_loaded: bool) -> Question:
    text = (
        f"The same rows are already in the table, from {uri} (partner {partner})."
        if is_loaded
        else f"This is the same as {uri}, whose rows have been replaced or unloaded."
    )
    text += " `load` adds them; `skip` records this file as a duplicate."
    return Question(id="duplicate", kind="duplicate", text=text, options=("load", "skip"), about_file=True)


def with_questions(plan: Plan, questions: Sequence[Question], file_id: int) -> Plan:
    asked = (*questions, *plan.questions)
    answers: dict[str, set[str | None]] = {}
    for question in asked:
        if question.kind in REMEMBERED_KINDS and not question.choice.endswith("_once"):
            contradicted = question.kind in PARTNER_KINDS and question.about_file
            answers.setdefault(question.kind, set()).add(None if contradicted else question.choice)
    return plan.but(
        questions=asked,
        file_id=file_id if any(question.about_file for question in asked) else None,
        remembers={kind: given.pop() if len(given) == 1 else None for kind, given in answers.items()},
    )
