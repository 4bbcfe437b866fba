"""What can be done next about a file, by its state. `retry` and the file's page both go by this."""

from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from event_pipeline.core.intake.offers import UNFIT
from event_pipeline.core.modes import mode_of
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repeats.duplicates import same_bytes, settles
from event_pipeline.core.views.receipts import receipts_for
from event_pipeline.ledger import file_actions, files, tombstones
from event_pipeline.ledger.file_record import IN_MOTION, Cause, FileRecord, State

# `retry` starts the same arrival over, and `repeat` makes a new arrival from the archived bytes.
Kind = Literal["review", "finish", "retry", "repeat", "restore", "unload", "none"]


@dataclass(frozen=True)
class NextStep:
    kind: Kind
    why: str = ""  # it cannot be tried again
    other: int | None = None  # the receipt that stands for it, or that a restore would bring back


def next_step(pipeline: Pipeline, file: FileRecord) -> NextStep:
    with pipeline.ledger.read() as db:
        is_forgotten = file.partner in tombstones.being_forgotten(db)
    if is_forgotten or file.cause in (Cause.FORGOTTEN, Cause.BEING_FORGOTTEN):
        return NextStep("none", "what is forgotten cannot be loaded again.")
    if file.state in IN_MOTION:
        return NextStep("finish")
    if file.state is State.HELD:
        return NextStep("review", f"it waits for a decision. See it with: event-pipeline plan {file.plan_id}")
    if file.state is State.LOADED:
        return NextStep("unload", "it is loaded already.")
    if file.state is State.UNLOADED:
        return _restore(file)
    if file.state in (State.FAILED, State.REJECTED):
        return _after_stop(pipeline, file)
    return _after_another(pipeline, file)


@dataclass(frozen=True)
class Outlook:
    """What later files will do to the rows of one that is restored."""

    later: FileRecord | None  # it keeps them all out
    is_certain: bool  # otherwise that depends on how their rows compare
    merges_by_key: bool


def restore_outlook(pipeline: Pipeline, unloaded: FileRecord) -> Outlook:
    table = unloaded.table_name or ""
    mode = mode_of(pipeline.settings, table)(pipeline.ledger, table)
    return Outlook(mode.later_rival(unloaded), not mode.compares_rows, mode.merges_by_key)


def whole_of(db: sa.Connection, file: FileRecord) -> FileRecord:
    """The file as it arrived, of which this may be a member or sheet."""
    return files.find(db, id=file.arrival)[0]


def _restore(unloaded: FileRecord) -> NextStep:
    why = f"it was unloaded. To load it after all: event-pipeline restore {unloaded.id}"
    return NextStep("restore", why, unloaded.id)


def _after_stop(pipeline: Pipeline, file: FileRecord) -> NextStep:
    if file.fingerprint.startswith(UNFIT):
        return NextStep("none", "its path names no partner or table. Move it, or send it with both.")
    if file.parent_id and not file.content:
        return NextStep("none", "it could not be unpacked, so it has no bytes of its own. It must be sent again.")
    if file.state is State.REJECTED and file.content and file.table_name:
        original = same_bytes(pipeline.ledger, pipeline.settings, file, file.table_name)
        if original and original.state is State.UNLOADED and settles(original, file):
            return _restore(original)
    return NextStep("retry")


def _after_another(pipeline: Pipeline, file: FileRecord) -> NextStep:
    """It is a duplicate, or has been replaced."""
    with pipeline.ledger.read() as db:
        whole = whole_of(db, file)
        other = next(iter(files.find(db, id=file.covered_by or 0)), None)
        repeats = [each.file_id for each in file_actions.of_file(db, file) if each.repeats == whole.id]
    standing = [each for each in receipts_for(pipeline.ledger, repeats) if each.file == file.uri]
    if again := [each for each in standing if each.status == "held" or each.rows_in_table]:
        return NextStep("none", f"it has been taken in again, as receipt {again[-1].id}.", again[-1].id)
    if other and file.state is State.DUPLICATE and settles(other, file) and not other.rows_superseded:
        if other.state is State.UNLOADED:
            return _restore(other)
        return NextStep("none", f"its rows came with receipt {other.id}, which is still loaded.", other.id)
    if not whole.raw_content or pipeline.archive.fault(whole.raw_content, deep=False):
        return NextStep("none", "the archive no longer has it as it came. It must be sent again.", file.covered_by)
    return NextStep("repeat", other=file.covered_by)
