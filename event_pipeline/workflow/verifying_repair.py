"""Makes a table as the ledger has it, from the archive. All of that was approved, so it needs no plan."""

import uuid
from collections import deque
from dataclasses import replace

from event_pipeline.errors import PipelineError
from event_pipeline.ledger import commits, registry
from event_pipeline.ledger.files import FileRecord
from event_pipeline.schema.changes import CreateTable
from event_pipeline.schema.names import quarantine_table
from event_pipeline.workflow.keyed_write import begin_write
from event_pipeline.workflow.opening import FILE_FAULTS, convert, failed
from event_pipeline.workflow.pipeline import Pipeline
from event_pipeline.workflow.quarantine import begin_quarantine
from event_pipeline.workflow.recovery import finish, recover
from event_pipeline.workflow.verifying_archive import blob_fault
from event_pipeline.workflow.verifying_table import Survey


def mend(pipeline: Pipeline, found: Survey) -> None:
    """With the table's lock held. If it is cut short, the next survey finds rows missing, and it goes on from there."""
    table = found.table
    if not table.version:
        for name in (quarantine_table(table.name), table.name):
            if name in found.unreadable or pipeline.lake.open(name):
                pipeline.lake.drop(name)
        recover(pipeline, table.name)
        return
    again = [file for file in found.loaded.values() if file.id in found.miscounted or file.id in found.untrusted]
    is_keyed = pipeline.settings.table(table.name).mode == "upsert"
    for file in found.loaded.values() if is_keyed and again else again:
        _check_readable(pipeline, found, file)
        if file.rows_superseded and not is_keyed:
            raise PipelineError(f"Later files have overwritten rows of {file.uri}. Set `mode: upsert` and its key.")
    if found.is_out_of_step or found.changes or found.untrusted:
        _clear(pipeline, found)
    recover(pipeline, table.name)
    if again:
        with begin_write(pipeline, table) as write:
            for done, file in enumerate(again):
                pipeline.progress("Rebuilding", done, len(again))
                write.reload(file)
            write.commit([])


def finish_landed(pipeline: Pipeline, name: str) -> None:
    """Where the commit's quarantine files are lost, it is finished without them, and `mend` makes them again."""
    try:
        recover(pipeline, name)
    except FileNotFoundError:
        live = pipeline.lake.open(name)
        with pipeline.ledger.read() as db:
            landed = commits.unfinished(db, name, live.marker if live else None)
        if live and landed:
            finish(pipeline, replace(landed, effects=landed.effects.but(quarantine_paths=())), live.snapshot_id)


def _check_readable(pipeline: Pipeline, found: Survey, file: FileRecord) -> None:
    """No row is taken out until it is known that it can be put back."""
    if fault := blob_fault(pipeline, file.content or "", deep=True):
        raise PipelineError(f"The archive's copy of {file.uri} is {fault}. Restore it from a backup.")
    try:
        deque(convert(pipeline, file, found.table.types), maxlen=0)
    except FILE_FAULTS as error:
        raise PipelineError(f"{file.uri}: {failed(file, error).reason}") from None


def _clear(pipeline: Pipeline, found: Survey) -> None:
    """Take out the rows that cannot stay, and give the table the ledger's schema and marker."""
    name = found.table.name
    with pipeline.ledger.read() as db:
        marker, [latest] = commits.last_marker(db, name), registry.history(db, name, last=1)
    assert marker
    for unreadable in found.unreadable:
        pipeline.lake.drop(unreadable)
    if found.untrusted and pipeline.lake.open(quarantine_table(name)):
        quarantine = begin_quarantine(pipeline, name)
        quarantine.remove_files(found.untrusted)
        quarantine.commit(uuid.uuid4().hex)
    creation = CreateTable(columns=latest.schema.columns, doc=latest.schema.doc)
    commit = pipeline.lake.begin(name, found.changes if pipeline.lake.open(name) else [creation])
    commit.remove_files(found.untrusted)
    commit.commit(marker)
