"""What each alert says. Questions and reasons quote cells, so they go under `details` and nowhere else."""

import shlex
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from event_pipeline.core.failures.retries import OUR_BUG
from event_pipeline.integrations.alerts.message import Message, one_line
from event_pipeline.integrations.alerts.settings import Event
from event_pipeline.ledger.commits import Outcome
from event_pipeline.ledger.file_record import Cause, FileRecord
from event_pipeline.plans.plan import Plan, Question
from event_pipeline.plans.summaries import counted, summary
from event_pipeline.privacy.names import HiddenNames
from event_pipeline.privacy.questions import topic_of
from event_pipeline.schema.ddl import describe_changes
from event_pipeline.settings.review import ReviewSettings

LISTED = 8
_NAME = 80

_DIGESTS: dict[Event, tuple[str, str]] = {
    "plan_waiting": ("{count:,} plans wait for a decision", "event-pipeline plans"),
    "plan_overdue": ("{count:,} plans have waited too long", "event-pipeline plans"),
    "batch_loaded": ("{files:,} files loaded: {rows:,} rows, {quarantined:,} quarantined", "event-pipeline files"),
    "file_failed": ("{files:,} files failed", "event-pipeline files --status failed"),
    "file_late": ("{count:,} partners' files are late", "event-pipeline files"),
    "check_failed": ("{count:,} checks failed", "event-pipeline alerts"),
}


def plan_waits(
    plan: Plan, hidden: HiddenNames, files: int, review: ReviewSettings, since: datetime | None = None
) -> Message:
    """With `since`, it is a reminder."""
    about = f"{_name(plan.partner)} to " * bool(plan.partner) + ", ".join(plan.shown_tables)
    what = f"{'Repair' if plan.repair else 'Plan'} {plan.id} {'still waits' if since else 'waits'}"
    lines = [f"It {hidden.within(summary(plan))}."]
    lines += [hidden.within(plan.repair.warning)] if plan.repair and plan.repair.warning else []
    lines += [f"{counted(files, 'file')} held until it is decided."] if files else []
    lines += [f"It has waited since {_datetime(since)}."] if since else []
    named, in_full = _named(plan, hidden), _named(plan, HiddenNames())
    lines += [*named, *_some([_asks(question, hidden) for question in plan.open_questions])]
    withheld = [line for line in in_full if line not in named]
    steps = [f"See it: event-pipeline plan {plan.id}"]
    if all(question.suggested for question in plan.open_questions):
        steps.append(f"Approve it: event-pipeline approve {plan.id}")
    return Message(
        title=f"{what}: {about}",
        lines=tuple(lines),
        details=(*withheld, *_some([question.text for question in plan.open_questions])),
        steps=tuple(steps),
        link=review.link(plan.id),
    )


def loaded(table: str, found: Sequence[tuple[FileRecord, Outcome]], review: ReviewSettings) -> Message:
    rows = sum(outcome.rows_loaded for _, outcome in found)
    bad = sum(outcome.rows_quarantined for _, outcome in found)
    partner = _name(found[0][0].partner)
    each = [f"{_file(file)}: {counted(outcome.rows_loaded, 'row')}" for file, outcome in found]
    return Message(
        title=f"{counted(len(found), 'file')} from {partner} loaded into {table}: {counted(rows, 'row')}",
        lines=(f"Rows: {rows + bad:,} read, {rows:,} loaded, {bad:,} quarantined.", *_some(each)),
        steps=(f"See the bad rows: event-pipeline quarantine {table}",) if bad else (),
        link=review.files_link(),
        counts={"files": len(found), "rows": rows, "quarantined": bad},
    )


def failed(found: Sequence[FileRecord], review: ReviewSettings) -> Message:
    partner = found[0].partner
    only = f" --partner {shlex.quote(partner)}" if _name(partner) == partner else ""
    return Message(
        title=f"{counted(len(found), 'file')} from {_name(partner)} failed",
        lines=tuple(_some([f"{_file(file)}: {_fault(file)}." for file in found])),
        details=tuple(f"{_file(file)}: {file.reason}" for file in found[:LISTED]),
        steps=(f"See why: event-pipeline files --status failed{only}",),
        link=review.files_link(),
        counts={"files": len(found)},
    )


def stopped(table: str, first: FileRecord, waiting: int, review: ReviewSettings) -> Message:
    return Message(
        title=f"{table} is stopped, with {counted(waiting, 'file')} waiting",
        lines=("Something else has changed the table, and nothing loads into it until a person has acted.",),
        details=(f"{_file(first)}: {first.reason}",),
        steps=("See why, and what to do: event-pipeline files --status held",),
        link=review.files_link(),
    )


def late(partner: str, hours: float, since: datetime, has_sent: bool, review: ReviewSettings) -> Message:
    last = "The last one arrived at" if has_sent else "None has arrived since it was first expected, at"
    return Message(
        title=f"A file from {_name(partner)} is late",
        lines=(f"One is expected at least every {hours:g} h. {last} {_datetime(since)}.",),
        steps=("Check that its source is reachable, then ask the partner.",),
        link=review.files_link(),
    )


def digest(event: Event, messages: Sequence[Message], review: ReviewSettings) -> Message:
    totals: Counter[str] = Counter(count=len(messages))
    for message in messages:
        totals.update(message.counts)
    title, command = _DIGESTS[event]
    return Message(
        title=title.format_map(totals),
        lines=tuple(_some([". ".join((message.title, *message.lines[:1])) for message in messages], 15)),
        details=tuple(_some([detail for message in messages for detail in message.details])),
        steps=(f"See them all: {command}",),
        link=review.address if event.startswith("plan") else review.files_link(),
    )


def _named(plan: Plan, hidden: HiddenNames) -> list[str]:
    changes = [one_line(hidden.within(line), 2 * _NAME) for line in describe_changes(hidden.changes(plan.changes))]
    otherwise = "left out" if plan.fields else "new"
    unsure = [
        f"Unsure: {_name(hidden.header(each.source))} may be {hidden.name(each.target or otherwise)}"
        for each in plan.unsure
    ]
    return [*_some(changes), *_some(unsure)]


def _asks(question: Question, hidden: HiddenNames) -> str:
    about = f" about {_name(hidden.header(question.header))}" if question.header else ""
    return f"Question{about}: {topic_of(question)}."


def _fault(file: FileRecord) -> str:
    if file.cause is Cause.PGP_KEY:
        return "the PGP keys in the settings do not fit it, and it will be tried again when they change"
    if file.retry_at:
        obstacle = "its table could not take it" if file.content else "its source could not be reached"
        cause = OUR_BUG if file.cause is Cause.OUR_BUG else obstacle
        return f"{cause}, and it will be tried again"
    return "it could not be read or loaded" if file.raw_content else "it could not be fetched or opened"


def _file(file: FileRecord) -> str:
    return _name(file.origin.rpartition("/")[2]) + "".join(f"#{_name(p)}" for p in (file.member, file.sheet) if p)


def _name(text: str) -> str:
    return one_line(text, _NAME)


def _datetime(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M} UTC"


def _some(lines: Sequence[str], most: int = LISTED) -> list[str]:
    return [*lines[:most], f"and {len(lines) - most:,} more"] if len(lines) > most else list(lines)
