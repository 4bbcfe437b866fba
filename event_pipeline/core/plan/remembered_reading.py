"""Puts into a plan how a reviewer has had its file read."""

from event_pipeline.archive.local import Archive
from event_pipeline.core.read.archived_files import Opened
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.file_questions import REMEMBERED_KINDS
from event_pipeline.plans.plan import Plan
from event_pipeline.plans.readings import (
    SHEET_PREFIX,
    STORED_PREFIX,
    described,
)
from event_pipeline.readers.spreadsheets.workbooks import sheets_to_read
from event_pipeline.schema.formats import FileFormat
from event_pipeline.settings import Settings


def with_reading(archive: Archive, settings: Settings, plan: Plan, file: FileRecord, opened: Opened) -> Plan:
    """It says how a reviewer has had the file read, and keeps that for the partner once it is applied."""
    edited = file.edits.reading if file.edits else {}
    answers = {each.kind: each.choice for each in opened.questions if each.kind not in REMEMBERED_KINDS}
    remembers: dict[str, str | None] = {}
    if "sheet" in edited:
        sheets = sheets_to_read(archive.path(file.content or ""), FileFormat(), settings.limits)
        names = [name.casefold() for name in sheets]
        chosen = edited["sheet"].casefold()
        remembers = {SHEET_PREFIX + name: None for name in names}
        remembers[SHEET_PREFIX + chosen] = "\n".join(name for name in names if name != chosen)
    if (edited or answers) and not plan.is_one_off:
        stored = opened.stored.then(edited, answers, opened.about, opened.reader.headers)
        is_empty = not (stored.fields or stored.answers)
        remembers[STORED_PREFIX + plan.layout] = None if is_empty else stored.model_dump_json(exclude_defaults=True)
    in_force = opened.stored.fields | edited
    notes = [f"Read as a reviewer has set it: {described(in_force)}."] * bool(in_force)
    return plan.replace(reading=edited, remembers=plan.remembers | remembers, notes=(*notes, *plan.notes))
