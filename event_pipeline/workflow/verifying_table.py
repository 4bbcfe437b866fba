"""Compares one table and its quarantine with the ledger. It changes nothing, and needs the table's lock held."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from event_pipeline.frozen import Frozen
from event_pipeline.lake.data_files import FILE_ID
from event_pipeline.lake.fields import column_of
from event_pipeline.lake.table import LakeTable
from event_pipeline.ledger import commits, files
from event_pipeline.ledger.files import FileRecord, State
from event_pipeline.loading.overlap import scratch_database
from event_pipeline.planning.explaining import counted
from event_pipeline.planning.state import TableState
from event_pipeline.schema.changes import AddColumn, Change, DropColumn, RebuildColumn
from event_pipeline.schema.ddl import diff_columns
from event_pipeline.schema.names import quarantine_table
from event_pipeline.schema.types import LINEAGE
from event_pipeline.workflow.pipeline import Pipeline

REPAIR = "Run `event-pipeline verify --repair`."
ROW_KEY = "_row_key"


class Finding(Frozen):
    kind: str
    table: str | None = None
    cause: str
    next_step: str = REPAIR
    is_fault: bool = True  # otherwise it is work that a running pipeline gets to by itself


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
    live, quarantine = (_opened(pipeline, found, each) for each in (name, quarantine_table(name)))
    if name not in found.unreadable and not _check_marker(pipeline, found, live):
        return found
    if live:
        _check_schema(found, live)
    if found.is_beyond_repair:
        return found
    good, bad = (_count_rows(found, each, deep) if each else Counter[Any]() for each in (live, quarantine))
    if found.is_out_of_step and not found.loses_data:
        found.untrusted |= (good.keys() | bad.keys()) - loaded.keys() - {None}
    elif found.is_out_of_step:
        found.untrusted |= (good.keys() | bad.keys()) - {None}
    else:
        _check_strays(pipeline, found, good + bad)
    for file in loaded.values():
        expected = file.rows_loaded - file.rows_superseded, file.rows_quarantined
        if (good[file.id], bad[file.id]) == expected:
            continue
        found.miscounted.add(file.id)
        if bad[file.id] and not file.rows_quarantined:
            found.untrusted.add(file.id)
        if not found.is_out_of_step:
            found.add(
                "rows",
                f"{file.uri} should have {counted(expected[0], 'row')} in {name} and {expected[1]:,} in quarantine, "
                f"but has {good[file.id]:,} and {bad[file.id]:,}.",
            )
    if live and not found.untrusted and (shared := _files_sharing_keys(live) - found.miscounted):
        found.miscounted |= shared
        found.add("row_keys", f"Rows of {counted(len(shared), 'file')} in {name} share a {ROW_KEY}.")
    return found


def _opened(pipeline: Pipeline, found: Survey, name: str) -> LakeTable | None:
    try:
        if live := pipeline.lake.open(name):
            live.data_files()
    except FileNotFoundError as error:
        found.unreadable.append(name)
        found.is_out_of_step = True
        cause = f"{name} cannot be read, since part of its metadata is missing ({error})."
        found.add_lossy("metadata", cause, "Restore the warehouse", "rebuild the table without its history")
        return None
    return live


def _check_marker(pipeline: Pipeline, found: Survey, live: LakeTable | None) -> bool:
    """False if rows cannot be compared yet, or at all."""
    name, marker = found.table.name, live.marker if live else None
    with pipeline.ledger.read() as db:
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
        found.add("missing_table", f"{name} is not in the catalog.", f"If storage.catalog is right: {REPAIR.lower()}")
    elif changed is not None:
        found.untrusted |= changed
        found.add("behind", f"{name} is behind the ledger, which has later commits.")
    else:
        cause = f"{name} is ahead of the ledger: it has commits that the ledger does not know."
        found.add_lossy("ahead", cause, "Restore a later ledger", "take out what those commits loaded")
    return bool(found.table.version)


def _check_schema(found: Survey, live: LakeTable) -> None:
    name, lineage = found.table.name, {column.name for column in LINEAGE}
    if gone := lineage - set(live.arrow_schema.names):
        cause = f"{name} has lost the lineage column {min(gone)}."
        found.add_hopeless("schema", cause, f"Drop the table from the catalog. Then: {REPAIR.lower()}")
        return
    stored = [column_of(each) for each in live.iceberg.schema().fields if each.name not in lineage]
    found.changes = diff_columns(stored, found.table.columns)
    added = {change.column.name for change in found.changes if isinstance(change, AddColumn)}
    emptied = added | {change.name for change in found.changes if isinstance(change, RebuildColumn)}
    found.untrusted |= {f.id for f in found.loaded.values() if f.terms and f.terms.mapping.columns & emptied}
    for change in () if found.is_out_of_step else found.changes:
        if isinstance(change, AddColumn):
            found.add("schema", f'{name} lacks the column "{change.column.name}" of version {found.table.version}.')
        elif isinstance(change, DropColumn):
            cause = f'{name} has a column "{change.name}" that no plan added.'
            found.add_lossy("schema", cause, "Undo that with the tool that did it", "drop the column")
        else:
            found.add("schema", f'The column "{getattr(change, "name", "")}" of {name} has not the approved type.')


def _count_rows(found: Survey, live: LakeTable, deep: bool) -> Counter[Any]:
    """By file id. A data file that cannot be read counts for nothing."""
    counts: Counter[Any] = Counter()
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
            found.untrusted.update(_file_ids_within(live, data_file))
            found.add("data_file", f"A data file of {live.name} is {fault}: {data_file.file_path}")
        else:
            counts += own
    return counts


def _read_through(live: LakeTable, path: str) -> None:
    with live.iceberg.io.new_input(path).open() as stream:
        while stream.read(2**20):
            pass


def _file_ids_within(live: LakeTable, data_file: Any) -> range:
    """With all of these named, a commit can take the data file out unread."""
    column = live.iceberg.schema().find_field(FILE_ID).field_id
    sides = (data_file.lower_bounds or {}, data_file.upper_bounds or {})
    if not all(column in side for side in sides):
        return range(0)
    low, high = (int.from_bytes(side[column], "little", signed=True) for side in sides)
    return range(low, high + 1)


def _check_strays(pipeline: Pipeline, found: Survey, counts: Counter[Any]) -> None:
    name, strays = found.table.name, counts.keys() - found.loaded.keys() - {None}
    with pipeline.ledger.read() as db:
        known = {file.id: file for file in files.among(db, "id", strays, table_name=name)}
    found.untrusted |= strays
    for file in known.values():
        found.add("stray_rows", f"{name} has {counted(counts[file.id], 'row')} of {file.uri}, which is {file.state}.")
    if unknown := sum(counts[file_id] for file_id in strays - known.keys()):
        cause = f"{name} has {counted(unknown, 'row')} of files that the ledger does not hold."
        found.add_lossy("stray_rows", cause, "Move them to another table", "delete them")
    if counts[None]:
        cause = f"{name} has {counted(counts[None], 'row')} with no {FILE_ID}, from another tool."
        found.add("stray_rows", cause, "Move or delete them with that tool.")


def _files_sharing_keys(live: LakeTable) -> set[int]:
    schema = pa.schema([live.arrow_schema.field(name) for name in (ROW_KEY, FILE_ID)])
    with scratch_database() as db:
        db.register("stored", pa.RecordBatchReader.from_batches(schema, live.batches(schema.names)))
        sql = f"SELECT DISTINCT min({FILE_ID}), max({FILE_ID}) FROM stored GROUP BY {ROW_KEY} HAVING count(*) > 1"
        return {file_id for pair in db.execute(sql).fetchall() for file_id in pair if file_id is not None}
