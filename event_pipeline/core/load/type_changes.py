"""Rebuilds loaded rows when an approved plan gives their column another type."""

from typing import NamedTuple

from event_pipeline.core.gate import Approved
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.replans import sent_back
from event_pipeline.core.write.table_write import TableWrite
from event_pipeline.ledger import files
from event_pipeline.ledger.file_record import FileRecord, ReplanReason, State
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.file_questions import about_lost_value
from event_pipeline.plans.standing_edits import about_lapsed
from event_pipeline.readers.rows import BadRow
from event_pipeline.schema.changes import RebuildColumn
from event_pipeline.schema.types import TEXT


class Loss(NamedTuple):
    uri: str
    row: BadRow


def rebuild_retyped(pipeline: Pipeline, write: TableWrite, approved: Approved) -> Loss | None:
    """Fill retyped columns again from the archive. Returns the first loaded value that its new type cannot keep."""
    rebuilt = {change.name for change in approved.changes if isinstance(change, RebuildColumn)}
    live = pipeline.lake.open(write.table.name) if rebuilt else None
    rebuilt = {
        name for name in rebuilt if live and any(b[0].null_count < len(b) for b in live.as_stored().batches([name]))
    }
    if not rebuilt:
        return None
    with pipeline.ledger.read() as db:
        loaded = files.find(db, table_name=write.table.name, state=State.LOADED)
    concerned = [
        f for f in loaded if f.read_spec and f.read_spec.mapping.columns & rebuilt and f.id not in write.removed
    ]
    for done, file in enumerate(write.expect(concerned, again=True)):
        pipeline.progress("Rebuilding", done, len(concerned))
        if lost := write.reload(file):
            return Loss(file.uri, lost)
    return None


def as_text_instead(file: FileRecord, approved: Approved, loss: Loss) -> FileRecord:
    """Only text keeps both the loaded values and the new ones. That is another plan, which needs a person's word."""
    rebuilt = {change.name for change in approved.changes if isinstance(change, RebuildColumn)}
    entries = [entry for plan in approved.plans.values() for entry in plan.mapping.entries if entry.column in rebuilt]
    blamed = [entry for entry in entries if entry.column in loss.row.columns] or entries
    lost = f"{loss.uri}, line {loss.row.line}, {loss.row.reason}"
    edits, reason = file.edits or Edits(), f"the new type would lose a loaded value ({lost})"
    types = approved.table.types
    asked = (about_lost_value(e.source, str(e.column), str(types.get(e.column or "")), lost) for e in blamed)
    lapsed = (about_lapsed(e.source, f"The type would lose a value: {lost}.") for e in blamed if e.key in edits.types)
    replan = ReplanReason(reason=reason, questions=(*lapsed, *asked))
    return sent_back(file.replace(edits=edits.then(Edits(types={entry.key: TEXT for entry in blamed}))), replan)
