"""Keeps the rule `Unique`, which needs the table and all of a commit's files.

Staging only gathers the values. The lines that repeat one go into their file's read spec, so it keeps its rows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.convert.compare.overlap import scratch_database
from event_pipeline.convert.keys import Contest
from event_pipeline.convert.rows import Rows
from event_pipeline.convert.unique_values import RepeatFinder
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert_for_load
from event_pipeline.core.replans import CommitHeld, asked
from event_pipeline.core.write.stager import Staged, Stager, stage_file
from event_pipeline.core.write.table_write import TableWrite
from event_pipeline.ledger.file_record import Breaches, FileRecord, State
from event_pipeline.plans.field_questions import about_repeats
from event_pipeline.plans.omissions import Lines, Omission
from event_pipeline.settings import Settings
from event_pipeline.values.arrow import arrow_type

if TYPE_CHECKING:
    from event_pipeline.iceberg.table import LakeTable

MEMORY = "256MB"


class UniqueValues:
    """For one commit. In a table with no such rule it does nothing."""

    def __init__(self, settings: Settings, write: TableWrite) -> None:
        self._settings, self._write, self._stack = settings, write, ExitStack()
        self._attempts: list[FileRecord] = []  # each file as it came to be staged
        self._kept: dict[int, int] = {}  # each file's attempt
        self._bad_before: Lines | None = None
        self._stood_before: Lines | None = None
        self._is_compared = False

    def begin(self, file: FileRecord, expected_bad: set[int] | None) -> None:
        self._attempts.append(file)
        self._bad_before = None if expected_bad is None else np.fromiter(expected_bad, np.int64)
        was_partial = expected_bad is not None and (file.rows_filtered or file.rows_omitted or file.rows_superseded)
        is_needed = was_partial and self._write.types.unique
        self._stood_before = stored_lines(self._write.outputs.commit.base, file) if is_needed else None

    def gather(self, file: FileRecord, rows: Rows) -> None:
        if self._write.types.unique and (count := len(rows.lines)):
            is_new = np.ones(count, bool) if self._bad_before is None else np.isin(rows.lines, self._bad_before)
            if self._stood_before is not None:
                is_new |= ~np.isin(rows.lines.to_numpy() // rows.chunk.per_line, self._stood_before)
            self._finder.add(
                rows.columns, file.partner, (len(self._attempts), file.id, file.arrival), rows.lines, is_new
            )

    def keep(self) -> None:
        self._kept[self._attempts[-1].id] = len(self._attempts)

    def find_repeats(self, contest: Contest | None = None) -> bool:
        if "_finder" not in vars(self):
            return False
        if not self._is_compared:
            self._finder.compare_with(self._kept.values(), self._standing())
            self._is_compared = True
        return self._finder.find(contest)

    def without_repeats(self, rows: pa.Table) -> pa.Table:
        return self._finder.without_repeats(rows)

    def settled(self, staged: dict[int, FileRecord]) -> dict[int, FileRecord]:
        """The files with their repeats quarantined. Raises CommitHeld where a new one has too many."""
        repeats: dict[int, dict[str, Lines]] = defaultdict(dict)
        for file_id, column, lines in self._finder.repeats() if self._is_compared else ():
            repeats[file_id][column] = lines
        settled = {file_id: _with_repeats(staged[file_id], own) for file_id, own in repeats.items()}
        if held := [each for key, own in repeats.items() if (each := self._held(staged[key], settled[key], own))]:
            raise CommitHeld(held)
        for file in settled.values():
            counts = {"rows_loaded": file.rows_loaded, "rows_quarantined": file.rows_quarantined}
            self._write.note(file.id, read_spec=file.read_spec, breaches=file.breaches, **counts)
        return staged | settled

    def close(self) -> None:
        self._stack.close()

    @cached_property
    def _finder(self) -> RepeatFinder:
        types = self._write.types
        db = self._stack.enter_context(scratch_database(MEMORY))
        return RepeatFinder(db, {name: arrow_type(types[name]) for name in types.unique}, types.unique)

    def _standing(self) -> Iterator[pa.RecordBatch]:
        leaving = pa.array(self._write.removed, pa.int64())
        names = [*self._write.types.unique, "_partner", "_file_id", "_row_key"]
        for batch in self._write.outputs.commit.stored(names):
            yield batch.filter(pc.invert(pc.is_in(batch["_file_id"], leaving))) if len(leaving) else batch

    def _held(self, staged: FileRecord, settled: FileRecord, repeats: dict[str, Lines]) -> FileRecord | None:
        released = self._attempts[self._kept[staged.id] - 1]
        assert released.read_spec
        if released.state is not State.RELEASED or "unique" in dict(released.read_spec.answers):
            return None
        count, rows = staged.rows_loaded - settled.rows_loaded, staged.rows_loaded + staged.rows_quarantined
        bad = count if released.read_spec.accepts_bad_rows else settled.rows_quarantined
        if settled.rows_loaded and not self._settings.quarantine.is_exceeded(bad, rows):
            return None
        return asked(released, about_repeats(count, rows, repeats, self._write.table.name))


class UniqueStager(Stager):
    def __init__(self, pipeline: Pipeline, write: TableWrite) -> None:
        super().__init__(pipeline, write.types, write.outputs)
        self._unique = UniqueValues(pipeline.settings, write)
        self._files: dict[int, FileRecord] = {}

    def stage(self, file: FileRecord, expected_bad: set[int] | None) -> Staged:
        self._unique.begin(file, expected_bad)
        return stage_file(self._pipeline, file, self._types, expected_bad, self._unique.gather)

    def keep(self, staged: Staged) -> None:
        self._unique.keep()
        self._files[staged.file.id] = staged.file

    def finish(self) -> None:
        self._unique.find_repeats()
        settled = self._unique.settled(self._files)
        self._unique.close()
        for file in settled.values():
            for rows in convert_for_load(self._pipeline, file, self._types):
                self._outputs.write(file, rows)
            self._outputs.keep()

    def stop(self) -> None:
        self._unique.close()


def stored_lines(live: "LakeTable", file: FileRecord) -> Lines:
    """The lines of the file that have a row in the table, rising."""
    return np.sort(pa.chunked_array([batch[0] for batch in live.batches(["_line"], [file.id])], pa.int64()).to_numpy())


def _with_repeats(file: FileRecord, repeats: dict[str, Lines]) -> FileRecord:
    assert file.read_spec
    keys = {entry.column: entry.key for entry in file.read_spec.mapping.entries}
    omissions = (Omission.of_repeats(keys[column], lines) for column, lines in repeats.items())
    breaches = Counter({(column, rule): n for column, rule, n in (file.breaches.counts if file.breaches else ())})
    breaches.update({(column, "Unique"): len(lines) for column, lines in repeats.items()})
    count = sum(map(len, repeats.values()))
    return file.replace(
        read_spec=file.read_spec.replace(omissions=(*file.read_spec.omissions, *omissions)),
        rows_loaded=file.rows_loaded - count,
        rows_quarantined=file.rows_quarantined + count,
        breaches=Breaches.of(breaches),
    )
