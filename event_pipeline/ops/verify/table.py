"""Compares one table and its quarantine with the ledger. It changes nothing, and needs the table's lock held."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from pyiceberg.manifest import DataFile

from event_pipeline.convert.compare.overlap import scratch_database
from event_pipeline.core.commit.other_engines import files_with_changed_values, unlisted_fields
from event_pipeline.core.modes import mode_of
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError
from event_pipeline.frozen import Frozen
from event_pipeline.iceberg import upkeep
from event_pipeline.iceberg.catalog import Lake
from event_pipeline.iceberg.data_files import FILE_ID
from event_pipeline.iceberg.fields import column_of
from event_pipeline.iceberg.restoration import restored
from event_pipeline.iceberg.table import LakeTable
from event_pipeline.iceberg.times import as_shown
from event_pipeline.ledger import commits, files
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.plans.state import TableState
from event_pipeline.plans.summaries import counted
from event_pipeline.schema.changes import AddColumn, Change, DropColumn, RebuildColumn
from event_pipeline.schema.ddl import diff_columns
from event_pipeline.schema.names import quarantine_table
from event_pipeline.schema.rules import Rules
from event_pipeline.schema.types import LINEAGE

REPAIR = "Run `event-pipeline verify --repair`."
ROW_KEY = "_row_key"
_UNDO_ROWS = f"Another engine has written here. To undo what it did to this file's rows: {REPAIR.lower()}"
_MENDING = {
    "renamed": "It renames the column back, with its values. `event-pipeline rename` can then rename it for good.",
    "dropped": "It fills the column again from the archive. `event-pipeline retire` can then drop it for good.",
    "retyped": "It gives the column its approved type again.",
    "required": "It lets the column be null again.",
}


class Finding(Frozen):
    kind: str
    table: str | None = None
    cause: str
    next_step: str = REPAIR
    is_fault: bool = True  # otherwise it is a note, such as of work that a running pipeline gets to by itself


@dataclass
class Survey:
    """What is wrong, and what would make the table as the ledger has it."""

    table: TableState
    loaded: dict[int, FileRecord]
    findings: list[Finding] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    miscounted: set[int] = field(default_factory=set)  # loaded files, to be loaded again
    untrusted: set[int] = field(default_factory=set)  # files whose stored rows must go, whatever their number
    unreadable: list[str] = field(default_factory=list)  # tables that can only be made afresh
    altered: list[str] = field(default_factory=list)  # tables whose columns are to be put back
    damaged: dict[str, list[DataFile]] = field(default_factory=dict)  # by table
    changed_by_others: set[int] = field(default_factory=set)  # loaded files whose rows another engine has changed
    emptied: dict[str, set[str]] = field(default_factory=dict)  # by table, columns to be filled from the archive
    is_quarantine_behind: bool = False
    is_out_of_step: bool = False
    loses_data: bool = False  # mending would remove something that the archive cannot give back
    is_beyond_repair: bool = False

    def add(self, kind: str, cause: str, next_step: str = REPAIR) -> None:
        self.findings.append(Finding(kind=kind, table=self.table.name, cause=cause, next_step=next_step))

    def add_lossy(self, kind: str, cause: str, safe_way: str, loss: str) -> None:
        self.loses_data = True
        self.add(kind, cause, f"{safe_way}, or {loss}: event-pipeline verify {self.table.name} --repair --trust-ledger")

    def add_hopeless(self, kind: str, cause: str, next_step: str) -> None:
        self.is_beyond_repair = True
        self.add(kind, cause, next_step)


def survey(pipeline: Pipeline, name: str, deep: bool) -> Survey:
    with pipeline.ledger.read() as db:
        loaded = {file.id: file for file in files.find(db, table_name=name, state=State.LOADED)}
    found = Survey(pipeline.table_state(name), loaded)
    live, quarantine = (_opened(pipeline.lake, found, each) for each in (name, quarantine_table(name)))
    if name not in found.unreadable and not _check_marker(pipeline.ledger, pipeline.lake, found, live):
        return found
    live, quarantine = (each and _as_restored(pipeline.ledger, found, each) for each in (live, quarantine))
    if live:
        _check_schema(found, live)
    if live and (begun := live.files_to_rebuild & loaded.keys()):
        found.untrusted |= begun
        found.add("unfinished", f"A repair of {name} stopped before it had rebuilt {counted(len(begun), 'file')}.")
    if quarantine and quarantine.is_rolled_back:
        found.is_quarantine_behind = True
        found.add("behind", f"Another engine rolled {quarantine.name} back to an earlier snapshot.")
    good, bad = (_count_rows(found, each, deep) if each else Counter[Any]() for each in (live, quarantine))
    if found.is_out_of_step and not found.loses_data:
        found.untrusted |= (good.keys() | bad.keys()) - loaded.keys() - {None}
    elif found.is_out_of_step:
        found.untrusted |= (good.keys() | bad.keys()) - {None}
    else:
        _check_unknown_rows(pipeline.ledger, found, good + bad)
    for file in loaded.values():
        expected = file.rows_loaded - file.rows_superseded, file.rows_quarantined
        if (good[file.id], bad[file.id]) == expected:
            continue
        found.miscounted.add(file.id)
        if bad[file.id] and not file.rows_quarantined:
            found.untrusted.add(file.id)
        if any(each and each.foreign_write for each in (live, quarantine)):
            found.changed_by_others.add(file.id)
        if not found.is_out_of_step:
            found.add(
                "rows",
                f"{file.uri} should have {counted(expected[0], 'row')} in {name} and {expected[1]:,} in quarantine, "
                f"but has {good[file.id]:,} and {bad[file.id]:,}.",
                _UNDO_ROWS if file.id in found.changed_by_others else REPAIR,
            )
    if live and not (found.untrusted or found.damaged) and (shared := _files_sharing_keys(live) - found.miscounted):
        found.miscounted |= shared
        found.add("row_keys", f"Rows of {counted(len(shared), 'file')} in {name} share a {ROW_KEY}.")
    if live and live.foreign_write and not (found.loses_data or found.damaged):
        _check_updates(pipeline, found, live)
    return found


def _opened(lake: Lake, found: Survey, name: str) -> LakeTable | None:
    try:
        if live := lake.open(name):
            live.data_files()
    except FileNotFoundError as error:
        found.unreadable.append(name)
        found.is_out_of_step = True
        cause = f"{name} cannot be read, since part of its metadata is missing ({error})."
        found.add_lossy("metadata", cause, "Restore the warehouse", "rebuild the table without its history")
        return None
    return live


def _check_marker(ledger: Ledger, lake: Lake, found: Survey, live: LakeTable | None) -> bool:
    """False if rows cannot be compared yet, or at all."""
    name, marker = found.table.name, live.marker if live else None
    with ledger.read() as db:
        landed, expected = commits.unfinished(db, name, marker), commits.last_marker(db, name)
        is_in_doubt, changed = name in commits.tables_in_doubt(db), commits.files_changed_since(db, name, marker)
    if landed:
        found.add("commit", f"A commit has landed in {name}, but its writer stopped before the ledger knew.")
        return False
    if live and not marker:
        cause = f"{name} was not made by this pipeline."
        found.add_hopeless("foreign", cause, "Check storage.catalog in the settings, or rename that table.")
        return False
    if marker == expected:
        if is_in_doubt:
            found.add("commit", f"A commit to {name} was begun, and has not landed.")
        return True
    found.is_out_of_step = True
    if not live:
        place, step = lake.unborn(name), f"If storage.catalog is right: {REPAIR.lower()}"
        if place and (moved := upkeep.neighbours(LakeTable(place))):
            step = (
                f"{moved[0]} is in its folder. If that is this table renamed, rename it back with the other engine. "
                f"To leave it, and make {name} again from the archive: {REPAIR.lower()}"
            )
        found.add("missing_table", f"{name} is not in the catalog.", step)
    elif changed is not None:
        found.untrusted |= changed
        cause = "was rolled back by another engine, and is" if live.is_rolled_back else "is"
        found.add("behind", f"{name} {cause} behind the ledger, which has later commits.")
    else:
        cause = f"{name} is ahead of the ledger: it has commits that the ledger does not know."
        found.add_lossy("ahead", cause, "Restore a later ledger", "take out what those commits loaded")
    return bool(found.table.version)


def _as_restored(ledger: Ledger, found: Survey, live: LakeTable) -> LakeTable | None:
    """With our columns as we left them. None if its rows can no longer be told apart."""
    live = live.as_if(unlisted_fields(ledger, live))
    if left := live.columns_to_refill:
        _note_emptied(found, live.name, left)
        found.add(
            "unfilled",
            f'Earlier rows of {live.name} have no values in "{min(left)}", which another engine had dropped.',
            f"To fill it from the archive, which also undoes that engine's changes to those rows: {REPAIR.lower()}",
        )
    if not (alterations := live.alterations):
        return live
    dropped = {each.path[0] for each in alterations if each.kind == "dropped"}
    if keys := dropped & {FILE_ID, ROW_KEY}:
        found.unreadable.append(live.name)
        found.is_out_of_step = True
        cause = f'Another engine dropped the lineage column "{min(keys)}" of {live.name}.'
        found.add_lossy("schema", cause, "Restore the warehouse", "rebuild the table with only what the archive has")
        return None
    found.altered.append(live.name)
    mended, set_aside = restored(live)
    for each in alterations:
        found.add("schema", f"In {live.name}, another engine {each}.", f"{REPAIR} {_MENDING[each.kind]}")
    for name in set_aside:
        found.add(
            "schema",
            f"In {live.name}, another engine's column has the name of one of ours.",
            f'{REPAIR} It keeps that column as "{name}".',
        )
    _note_emptied(found, live.name, dropped)
    return mended


def _note_emptied(found: Survey, table: str, dropped: set[str]) -> None:
    found.emptied.setdefault(table, set()).update(dropped)
    for file in found.loaded.values():
        filled = file.read_spec.mapping.destinations if file.read_spec else set()
        if table != found.table.name:
            is_emptied = bool(dropped and file.rows_quarantined)
        else:
            is_emptied = any(name in filled or name not in found.table.types for name in dropped)
        found.untrusted.update([file.id] if is_emptied else ())


def _check_updates(pipeline: Pipeline, found: Survey, live: LakeTable) -> None:
    """Loading a file again also overwrites the values that another engine has given its rows."""
    again = [file for file in found.loaded.values() if file.id in found.miscounted | found.untrusted]
    if not again or found.changes or found.is_out_of_step or live.files_to_rebuild:
        return
    if mode_of(pipeline.settings, live.name).merges_by_key:
        again = list(found.loaded.values())
    emptied = found.emptied.get(live.name, set())
    with suppress(PipelineError):  # the repair says what is wrong with the archive
        for file_id in sorted(files_with_changed_values(pipeline, live, again, excluding=emptied)):
            found.changed_by_others.add(file_id)
            cause = f"Another engine has changed values in rows of {found.loaded[file_id].uri}, which must be rebuilt."
            found.add_lossy("updated_rows", cause, "Change them back with that engine", "give those changes up")


def _check_schema(found: Survey, live: LakeTable) -> None:
    name, lineage = found.table.name, {column.name for column in LINEAGE}
    own = as_shown(live.own_schema, live.text_times)
    stored = [column_of(each) for each in own.fields if each.name not in lineage]
    found.changes = diff_columns(stored, [column.replace(rules=Rules()) for column in found.table.columns])
    added = {change.column.name for change in found.changes if isinstance(change, AddColumn)}
    emptied = added | {change.name for change in found.changes if isinstance(change, RebuildColumn)}
    found.untrusted |= {
        f.id for f in found.loaded.values() if f.read_spec and f.read_spec.mapping.destinations & emptied
    }
    for change in () if found.is_out_of_step else found.changes:
        if isinstance(change, AddColumn):
            found.add("schema", f'{name} lacks the column "{change.column.name}" of version {found.table.version}.')
        elif isinstance(change, DropColumn):
            cause = f'{name} has a column "{change.name}" that the ledger does not know.'
            found.add_lossy("schema", cause, "Restore a later ledger", "drop the column")
        else:
            found.add("schema", f'The column "{getattr(change, "name", "")}" of {name} has not the approved type.')


def _count_rows(found: Survey, live: LakeTable, deep: bool) -> Counter[Any]:
    """By file id. A data file that cannot be read counts for nothing."""
    counts: Counter[Any] = Counter()
    live = live.as_stored()
    for data_file in live.data_files():
        own: Counter[Any] = Counter()
        try:
            is_whole = len(live.iceberg.io.new_input(data_file.file_path)) == data_file.file_size_in_bytes
            for batch in live.read(data_file, None if deep else [FILE_ID]) if is_whole else ():
                own.update({each["values"]: each["counts"] for each in batch[FILE_ID].value_counts().to_pylist()})
            fault = None if is_whole else "damaged"
        except FileNotFoundError:
            fault = "missing"
        except (pa.ArrowInvalid, OSError) as error:
            # Parquet reports bad pages as an OSError with no number. A failing store would not give the bytes at all.
            if isinstance(error, OSError):
                _read_through(live, data_file.file_path)
            fault = "damaged"
        if fault:
            found.damaged.setdefault(live.name, []).append(data_file)
            found.add("data_file", f"A data file of {live.name} is {fault}: {data_file.file_path}")
        else:
            counts += own
    return counts


def _read_through(live: LakeTable, path: str) -> None:
    with live.iceberg.io.new_input(path).open() as stream:
        while stream.read(2**20):
            pass


def _check_unknown_rows(ledger: Ledger, found: Survey, counts: Counter[Any]) -> None:
    name, unknown_ids = found.table.name, counts.keys() - found.loaded.keys() - {None}
    with ledger.read() as db:
        known = {file.id: file for file in files.among(db, "id", unknown_ids, table_name=name)}
    found.untrusted |= unknown_ids
    for file in known.values():
        found.add("stray_rows", f"{name} has {counted(counts[file.id], 'row')} of {file.uri}, which is {file.state}.")
    if unknown := sum(counts[file_id] for file_id in unknown_ids - known.keys()):
        cause = f"{name} has {counted(unknown, 'row')} of files that the ledger does not hold."
        found.add_lossy("stray_rows", cause, "Move them to another table", "delete them")


def _files_sharing_keys(live: LakeTable) -> set[int]:
    schema = pa.schema([live.arrow_schema.field(name) for name in (ROW_KEY, FILE_ID)])
    with scratch_database() as db:
        db.register("stored", pa.RecordBatchReader.from_batches(schema, live.batches(schema.names)))
        ours = f"(FROM stored WHERE {FILE_ID} IS NOT NULL)"
        sql = f"SELECT DISTINCT min({FILE_ID}), max({FILE_ID}) FROM {ours} GROUP BY {ROW_KEY} HAVING count(*) > 1"
        return {file_id for pair in db.execute(sql).fetchall() for file_id in pair}
