"""Makes a table as the ledger has it, from the archive. All of that was approved, so it needs no plan."""

import json
import uuid
from collections import deque
from dataclasses import replace

from event_pipeline.core import gate
from event_pipeline.core.commit.other_engines import unlisted_fields
from event_pipeline.core.commit.quarantine import begin_quarantine
from event_pipeline.core.commit.recovery import catch_up, finish, recover
from event_pipeline.core.modes import mode_of
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.core.write.choice import begin_write
from event_pipeline.errors import PipelineError, UnreadableFile
from event_pipeline.iceberg.catalog import Lake
from event_pipeline.iceberg.commit import Commit
from event_pipeline.iceberg.errors import OutOfStep
from event_pipeline.iceberg.marks import TO_REBUILD, TO_REFILL
from event_pipeline.iceberg.restoration import restore, set_properties
from event_pipeline.ledger import commits, registry
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.ops.verify.table import Survey
from event_pipeline.schema.changes import CreateTable
from event_pipeline.schema.names import quarantine_table


def mend(pipeline: Pipeline, found: Survey) -> None:
    """With the table's lock held. If it is cut short, the next survey finds what is left, and it goes on from there."""
    table = found.table
    if not table.version:
        for name in (quarantine_table(table.name), table.name):
            if name in found.unreadable or pipeline.lake.open(name):
                pipeline.lake.drop(name)
        recover(pipeline.ledger, pipeline.lake, table.name)
        return
    again = [file for file in found.loaded.values() if file.id in found.miscounted or file.id in found.untrusted]
    is_keyed = mode_of(pipeline.settings, table.name).merges_by_key
    rebuilt = list(found.loaded.values()) if is_keyed and again else again
    for file in rebuilt:
        _check_readable(pipeline, found, file)
        if file.rows_superseded and not is_keyed:
            raise PipelineError(f"Later files have overwritten rows of {file.uri}. Set `mode: upsert` and its key.")
    _prepare(pipeline.ledger, pipeline.lake, found, [file.id for file in rebuilt])
    recover(pipeline.ledger, pipeline.lake, table.name)
    if again:
        with begin_write(pipeline, gate.for_rows_only(table)) as write:
            for done, file in enumerate(again):
                pipeline.progress("Rebuilding", done, len(again))
                write.reload(file)
            write.commit()
    for live in filter(None, map(pipeline.lake.open, (table.name, quarantine_table(table.name)))):
        if live.files_to_rebuild or live.columns_to_refill:
            set_properties(live, {TO_REBUILD: "[]", TO_REFILL: "[]"})


def unstop(pipeline: Pipeline, found: Survey) -> bool:
    """Undo only what stopped the table, if a full mending would also undo another engine's changes to rows."""
    if not found.changed_by_others or found.unreadable:
        return False
    live = pipeline.lake.open(found.table.name)
    if found.is_out_of_step:
        if found.loses_data or not (live and live.is_rolled_back):
            return False
        # The files of the commits that were rolled back are untrusted, and so are rebuilt.
        mend(pipeline, replace(found, miscounted=found.miscounted - found.changed_by_others))
        return True
    for each in filter(None, map(pipeline.lake.open, found.altered)):
        properties = unlisted_fields(pipeline.ledger, each) | {TO_REFILL: json.dumps(sorted(found.emptied[each.name]))}
        restore(each.as_if(properties), properties)
    return bool(found.altered)


def finish_landed(ledger: Ledger, lake: Lake, name: str) -> None:
    """Where the commit's quarantined rows cannot be added, it is finished without them, and `mend` makes them again."""
    try:
        catch_up(ledger, lake, name)
    except (FileNotFoundError, OutOfStep):
        live = lake.open(name)
        with ledger.read() as db:
            landed = commits.unfinished(db, name, live.marker if live else None)
        if live and landed:
            effects = landed.effects.replace(quarantine_paths=(), quarantine_removes=())
            finish(ledger, lake, replace(landed, effects=effects), live.snapshot_id)


def _check_readable(pipeline: Pipeline, found: Survey, file: FileRecord) -> None:
    """No row is taken out until it is known that it can be put back."""
    if fault := pipeline.archive.fault(file.content or "", deep=True):
        raise PipelineError(f"The archive's copy of {file.uri} is {fault}. Restore it from a backup.")
    try:
        deque(convert(pipeline, file, found.table.types), maxlen=0)
    except UnreadableFile as error:
        raise PipelineError(f"{file.uri}: {error}") from None


def _prepare(ledger: Ledger, lake: Lake, found: Survey, rebuilt: list[int]) -> None:
    """Give the table and its quarantine the ledger's columns and marker, and take out rows that do not belong.

    Those to be rebuilt stay until then, so that other engines' columns keep their values.
    """
    name, quarantine = found.table.name, quarantine_table(found.table.name)
    with ledger.read() as db:
        marker, [latest] = commits.last_marker(db, name), registry.history(db, name, last=1)
    assert marker
    for unreadable in found.unreadable:
        lake.drop(unreadable)
    to_rebuild = {TO_REBUILD: json.dumps(rebuilt)} if rebuilt else {}
    for each in filter(None, map(lake.open, (name, quarantine))):
        properties = unlisted_fields(ledger, each) | (to_rebuild if each.name == name else {})
        if each.name in found.altered:
            restore(each.as_if(properties), properties)
        elif properties:
            set_properties(each, properties)

    # A rebuild replaces a file's quarantined rows only if the ledger knows of some.
    unwanted = found.untrusted - {file.id for file in found.loaded.values() if file.rows_quarantined}
    if (live := lake.open(quarantine)) and (
        unwanted or quarantine in found.damaged or found.is_quarantine_behind or not live.is_descent_known
    ):
        _take_out(begin_quarantine(lake, name), found, unwanted).commit(uuid.uuid4().hex)
    live, unwanted = lake.open(name), found.untrusted - found.loaded.keys()
    if not live:
        commit = lake.begin(name, [CreateTable(columns=latest.schema.columns, doc=latest.schema.doc)])
        commit.properties |= to_rebuild
        commit.commit(marker)
    elif found.is_out_of_step or found.changes or unwanted or name in found.damaged or not live.is_descent_known:
        _take_out(lake.begin(name, found.changes), found, unwanted).commit(marker)


def _take_out(commit: Commit, found: Survey, file_ids: set[int]) -> Commit:
    for data_file in found.damaged.get(commit.base.name, ()):
        commit.discard(data_file)
    commit.remove_files(file_ids)
    return commit
