"""Stages the rows of a table that is upserted on key columns.

Staging only gathers each file's keys. Once all are known, the files are read again and the winning rows written.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.convert.keys import Contest, contest, key_schema
from event_pipeline.convert.rows import Rows
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.core.replans import CommitHeld, asked
from event_pipeline.core.write.stager import Staged, Stager, stage_file
from event_pipeline.core.write.table_write import TableWrite
from event_pipeline.core.write.unique_rows import UniqueValues
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import files, registry
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.plans.file_questions import about_absent, absent_key
from event_pipeline.readers.rows import BadRow
from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.types import ColumnType
from event_pipeline.values.arrow import arrow_type
from event_pipeline.values.casts import cast
from event_pipeline.values.spelling import spell


class WouldOverwrite(PipelineError):
    def __init__(self, lines: Sequence[tuple[int, int]]) -> None:
        super().__init__("Rows that are already loaded would be overwritten, so nothing was written.")
        self.lines = lines  # each with its file's id first


class KeyedStager(Stager):
    def __init__(self, pipeline: Pipeline, write: TableWrite) -> None:
        super().__init__(pipeline, write.types, write.outputs)
        self._write, self._table = write, write.table
        settings = pipeline.settings.table(write.table.name)
        self._is_by_partner = settings.key_scope == "partner"
        self._key = [name for name in settings.key if name in write.types]
        self._staged_keys: list[pa.RecordBatch] = []
        self._keys: list[pa.RecordBatch] = []
        self._files: dict[int, FileRecord] = {}
        self._as_released: dict[int, FileRecord] = {}
        self._filled: set[str] = set()
        self._key_types = [write.outputs.commit.arrow_schema.field(name).type for name in self._key] + [pa.string()]
        self._unique = UniqueValues(pipeline.settings, write)

    def stage(self, file: FileRecord, expected_bad: set[int] | None) -> Staged:
        self._as_released[file.id] = file
        self._unique.begin(file, expected_bad)
        return stage_file(self._pipeline, file, self._types, expected_bad, self._gather_keys)

    def keep(self, staged: Staged) -> None:
        self._files[staged.file.id] = staged.file
        self._filled.update(+staged.conversion.filled)
        self._unique.keep()
        self._keys += self._staged_keys
        self._staged_keys = []

    def drop(self) -> None:
        self._staged_keys = []

    def stop(self) -> None:
        self._unique.close()

    def finish(self) -> None:
        with self._pipeline.ledger.read() as db:
            loaded = {file.id: file for file in files.find(db, table_name=self._table.name, state=State.LOADED)}
        # Rows that a removed file had overwritten stand again, so every file that shares its keys is replayed.
        scopes = {self._scope(file.partner) for file in self._write.removed.values()}
        for file in loaded.values():
            if self._scope(file.partner) in scopes and file.id not in self._write.removed:
                self._write.reload(self._write.as_noted(file))
        ranks = {file.id: self._write.mode.rank(file) for file in (*loaded.values(), *self._files.values())}
        live = self._pipeline.lake.open(self._table.name)
        live = live and live.as_stored()
        data_files = live.data_files() if live and set(self._key) <= set(live.arrow_schema.names) else []
        absent = self._absent_columns(loaded)
        incoming, watched = self._incoming(ranks), {*absent, *self._write.only_adds}
        while True:
            result = contest(incoming, self._stored(live, data_files, ranks), len(self._key_types), watched)
            if not self._unique.find_repeats(result):
                break
            # A row that is quarantined overwrites nothing, so the one before it may stand again.
            incoming = self._unique.without_repeats(incoming)
        self._files = self._unique.settled(self._files)
        self._check_only_adds(result)
        self._check_absent(result, absent, loaded)
        self._take_out(result, data_files, loaded)
        for file in self._files.values():
            self._write_winners(file, result.of_file(file.id))

    def _absent_columns(self, loaded: dict[int, FileRecord]) -> dict[int, set[str]]:
        """For each new file, the columns with values that it lacks, and that nobody has said it may empty."""
        sketched = {name for name, sketch in self._table.sketches.items() if sketch.filled}
        with_values = (sketched | self._filled) - self._table.enriched.keys()
        absent = {}
        for file in (file for file in self._files.values() if file.id not in loaded and file.read_spec):
            assert file.read_spec
            if lacking := with_values - file.read_spec.mapping.columns:
                with self._pipeline.ledger.read() as db:
                    remembered = registry.answers_of(db, file.partner)
                answered = {name.removesuffix(".absent") for name, _ in file.read_spec.answers}
                absent[file.id] = {c for c in lacking - answered if absent_key(self._table.name, c) not in remembered}
        return {file_id: columns for file_id, columns in absent.items() if columns}

    def _check_absent(self, result: Contest, absent: dict[int, set[str]], loaded: dict[int, FileRecord]) -> None:
        known, held = loaded | self._files, []
        for file_id, columns in absent.items():
            won = result.overwrites.filter(pc.field("file_id") == file_id)
            losers = {loser: known[loser].read_spec for loser in won["loser"].unique().to_pylist()}
            questions = []
            for column in sorted(columns):
                if filling := [
                    loser for loser, read_spec in losers.items() if read_spec and column in read_spec.mapping.columns
                ]:
                    rows = len(won.filter(pc.field("loser").isin(filling))["line"].unique())
                    questions.append(about_absent(column, rows, self._table.name))
            if questions:
                held.append(asked(self._as_released[file_id], *questions))
        if held:
            raise CommitHeld(held)

    def _check_only_adds(self, result: Contest) -> None:
        rows = result.overwrites.filter(pc.field("was_stored"))
        won = zip(rows["file_id"].to_pylist(), rows["line"].to_pylist(), strict=True)
        if found := sorted(
            {(file_id, line) for file_id, line in won if line in self._write.only_adds.get(file_id, ())}
        ):
            raise WouldOverwrite(found)

    def _gather_keys(self, file: FileRecord, rows: Rows) -> None:
        self._unique.gather(file, rows)
        if count := len(rows.lines):
            same = [pa.repeat(value, count) for value in (self._scope(file.partner), file.id)]
            arrays = [*(rows.columns[name] for name in self._key), *same, rows.lines]
            self._staged_keys.append(pa.record_batch(arrays, schema=key_schema(self._key_types, "file_id", "line")))

    def _scope(self, partner: str) -> str:
        return partner if self._is_by_partner else ""

    def _incoming(self, ranks: dict[int, int]) -> pa.Table:
        keys = pa.Table.from_batches(self._keys, key_schema(self._key_types, "file_id", "line"))
        return keys.append_column("rank", _looked_up(keys["file_id"], ranks))

    def _stored(self, live: Any, data_files: list[Any], ranks: dict[int, int]) -> pa.RecordBatchReader:
        schema = key_schema(self._key_types, "file_id", "rank", "row_key", "data_file")
        standing = ranks | dict.fromkeys(self._write.removed, -1)

        def batches() -> Iterator[pa.RecordBatch]:
            for place, data_file in enumerate(data_files):
                for batch in live.read(data_file, [*self._key, "_partner", "_file_id", "_row_key"]):
                    # Rows that another engine has added belong to no file.
                    batch = batch.filter(pc.is_in(batch["_file_id"], pa.array(list(standing), pa.int64())))
                    keys = [_as_type(batch[name], self._types[name]) for name in self._key]
                    scope = batch["_partner"] if self._is_by_partner else pa.repeat("", len(batch))
                    rest = [batch["_file_id"], _looked_up(batch["_file_id"], standing), batch["_row_key"]]
                    yield pa.record_batch([*keys, scope, *rest, pa.repeat(place, len(batch))], schema=schema)

        return pa.RecordBatchReader.from_batches(schema, batches())

    def _take_out(self, result: Contest, data_files: list[Any], loaded: dict[int, FileRecord]) -> None:
        beaten = result.beaten["row_key"].combine_chunks()
        for place in result.beaten["data_file"].unique().to_pylist():
            self._outputs.commit.rewrite(
                data_files[place], lambda batch: pc.invert(pc.is_in(batch["_row_key"], beaten))
            )
        for file_id, count in Counter(result.beaten["file_id"].to_pylist()).items():
            self._write.note(file_id, rows_superseded=loaded[file_id].rows_superseded + count)

    def _write_winners(self, file: FileRecord, judged: pa.Table) -> None:
        done = 0
        for rows in convert(self._pipeline, file, self._types):
            part = judged.slice(done, len(rows.lines)).combine_chunks()
            done += len(part)
            row_keys, repeated_on = (part[name].combine_chunks() for name in ("row_key", "repeated_on"))
            won = row_keys.is_valid()
            winners = {name: values.filter(won) for name, values in rows.columns.items()}
            bad = sorted([*rows.bad, *_repeated(rows, repeated_on)], key=lambda row: row.line)
            winners["_row_key"] = row_keys.drop_null()
            self._outputs.write(file, replace(rows, columns=winners, lines=rows.lines.filter(won), bad=bad))
        self._outputs.keep()
        repeats = len(judged) - judged["repeated_on"].null_count
        self._write.note(
            file.id,
            rows_loaded=file.rows_loaded - repeats,
            rows_quarantined=file.rows_quarantined + repeats,
            rows_superseded=judged["row_key"].null_count - repeats,
        )


def _as_type(keys: pa.Array, wanted: ColumnType) -> pa.Array:
    """Null for a key that the column's new type cannot hold: its row is being rebuilt or taken out."""
    if keys.type == arrow_type(wanted):
        return keys
    return cast(spell(keys), wanted, ValueFormat(decimal_mark=".")).values


def _repeated(rows: Rows, repeated_on: pa.Array) -> Iterator[BadRow]:
    lines = rows.lines.filter(repeated_on.is_valid())
    raws = rows.chunk.raw(pc.index_in(lines, rows.chunk.lines).to_pylist()) if len(lines) else []
    for line, raw, later in zip(lines.to_pylist(), raws, repeated_on.drop_null().to_pylist(), strict=True):
        reason = f"its key comes again on line {rows.chunk.line_in_file(later)}, which is the row that counts"
        yield BadRow(line, raw, reason, counted=False)


def _looked_up(ids: Any, values: dict[int, int]) -> pa.Array:
    known = np.array(sorted(values), np.int64)
    return pa.array(np.array([values[key] for key in known.tolist()], np.int64)[np.searchsorted(known, ids)])
