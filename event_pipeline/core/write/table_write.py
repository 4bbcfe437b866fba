"""One commit to a table, with its quarantined rows and its effects on the ledger."""

import math
import uuid
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from collections.abc import Mapping as Lookup
from dataclasses import dataclass
from functools import cached_property
from types import TracebackType
from typing import Any, Self

import pyarrow as pa

from event_pipeline.convert.compare.identity import Outline
from event_pipeline.convert.compare.row_sampler import Probe, RowSampler
from event_pipeline.convert.conversion import Conversion, Rows
from event_pipeline.convert.lineage import Lineage
from event_pipeline.core.commit.quarantine import begin_quarantine, quarantined_lines
from event_pipeline.core.commit.recovery import finish
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert_for_load
from event_pipeline.core.repeats.resends import Precedence
from event_pipeline.core.write.outputs import Output
from event_pipeline.errors import PipelineError, UnreadableFile
from event_pipeline.iceberg.commit import Commit
from event_pipeline.iceberg.errors import CommitConflict
from event_pipeline.ledger import commits, registry
from event_pipeline.ledger.commits import Effects, Outcome, Prepared
from event_pipeline.ledger.database import now
from event_pipeline.ledger.files import FileRecord, State
from event_pipeline.plans.row_samples import RowSample
from event_pipeline.plans.state import TableState
from event_pipeline.schema.changes import Change, CreateTable, apply_changes
from event_pipeline.schema.sketch import Sketch, blend
from event_pipeline.values.spelling import sketch_of

SKETCHED_FILES = 8


@dataclass(frozen=True)
class Staged:
    file: FileRecord  # with its counts and outline
    conversion: Conversion
    sample: dict[str, pa.Array]
    newly_bad: str | None  # the first bad row that was not expected to be one
    probe: Probe | None  # where overlaps are looked for


class TableWrite:
    """Use it as a context, while holding `recovery.writing`. Nothing is visible until `commit`."""

    def __init__(self, pipeline: Pipeline, table: TableState, changes: Sequence[Change], is_repair: bool) -> None:
        self._pipeline, self.table, self._changes = pipeline, table, tuple(changes)
        self.columns = apply_changes(table.columns, changes)
        self.types = {column.name: column.type for column in self.columns}
        self.version = table.version + (is_repair or bool(changes))
        self._commit = pipeline.lake.begin(table.name, changes)
        with pipeline.ledger.read() as db:
            if self._commit.base_marker != commits.last_marker(db, table.name):
                raise CommitConflict(f"{table.name} has changed since it was last looked at.")
        self._rows = Output(self._commit.writer)
        self._bad_rows = Output(lambda: self._quarantine.writer())
        self._outcomes: dict[int, dict[str, Any]] = {}
        self.removed: dict[int, FileRecord] = {}
        self._samples: dict[str, list[dict[str, pa.Array]]] = defaultdict(list)
        self._filled: dict[str, Counter[str]] = defaultdict(Counter)
        self._row_counts: Counter[str] = Counter()
        self._row_samples: dict[int, RowSample] = {}
        self._stored_sketches = table.partner_sketches
        self._resketched: set[str] = set()
        self.precedence = Precedence(pipeline, table.name)
        self.only_adds: dict[int, set[int]] = {}  # by file, lines that may not overwrite a loaded row
        self._started = now()
        self._may_have_landed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if not self._may_have_landed:
            self._rows.abort()
            self._bad_rows.abort()
            self._commit.abandon()
            if "_quarantine" in vars(self):
                self._quarantine.abandon()

    def expect(self, files: Sequence[FileRecord], again: bool = False) -> Sequence[FileRecord]:
        """These come next, in this order: to `stage`, or `again` to `reload`. Workers can start on them."""
        return files

    def stage(self, file: FileRecord, expected_bad: set[int] | None = None) -> Staged:
        """Convert the file, then `keep` or `drop` it. A first load stops at a value that needs a plan."""
        file = file.replace(loaded_at=file.loaded_at or self._started)
        lineage = self._lineage(file)
        conversion, outline = convert_for_load(self._pipeline, file, self.types), Outline()
        sample, newly_bad = dict[str, pa.Array](), None
        is_sampled = self._pipeline.settings.table(file.table_name or "").mode == "auto"
        sampler = RowSampler(conversion.mapping, self.types) if is_sampled else None
        for rows in conversion:
            if conversion.replan and expected_bad is None:
                break
            outline.add(rows)
            if sampler:
                sampler.add(rows)
            sample = sample or (rows.columns if len(rows.lines) else {})
            self._emit(lineage, rows)
            if expected_bad is not None and not newly_bad:
                newly_bad = next((f"line {r.line}, {r.reason}" for r in rows.bad if r.line not in expected_bad), None)
            self._pipeline.progress(f"Loading rows of {file.uri}", conversion.read, None)
        counts = {"rows_read": conversion.read, "rows_loaded": conversion.good, "rows_quarantined": conversion.bad}
        counts |= {"rows_omitted": conversion.omitted, "cells_nulled": conversion.nulled}
        file = file.replace(**counts, outline=outline.finish(), rows_digest=None)
        return Staged(file, conversion, sample, newly_bad, sampler.finish() if sampler else None)

    def keep(self, staged: Staged) -> None:
        self._rows.keep()
        self._bad_rows.keep()
        file = staged.file
        kept = (
            "rows_read",
            "rows_loaded",
            "rows_quarantined",
            "rows_omitted",
            "cells_nulled",
            "outline",
            "rows_digest",
            "loaded_at",
            "read_spec",
            "plan_id",
        )
        spent = dict.fromkeys(("reason", "replan", "edits", "earlier"))
        self.note(
            file.id, state=State.LOADED, rows_superseded=0, **spent, **{name: getattr(file, name) for name in kept}
        )
        if staged.probe:
            self._row_samples[file.id] = staged.probe.sample
        self._filled[file.partner].update(staged.conversion.filled)
        self._row_counts[file.partner] += file.rows_loaded
        sampled = {name for sample in self._samples[file.partner] for name in sample}
        if len(self._samples[file.partner]) < SKETCHED_FILES or staged.sample.keys() - sampled:
            self._samples[file.partner].append(staged.sample)

    def drop(self) -> None:
        self._rows.drop()
        self._bad_rows.drop()

    def remove(self, file: FileRecord) -> None:
        """Take out the rows, good and bad, that an earlier commit loaded from this file."""
        self._check_removable(file)
        self.removed[file.id] = file

    def reload(self, file: FileRecord) -> str | None:
        """Replace a loaded file's rows, from the archive and by its read spec. Returns the first that is newly bad."""
        bad_before = quarantined_lines(self._pipeline, self.table.name, [file.id]) if file.rows_quarantined else set()
        try:
            staged = self.stage(file, bad_before)
        except UnreadableFile as error:
            raise PipelineError(f"{self.table.name} is unchanged. {file.uri}: {error}") from None
        self.remove(file)
        self.keep(staged)
        return staged.newly_bad

    def relabel(self, file: FileRecord) -> None:
        """Store a read spec that gives the same rows under other column names."""
        self.note(file.id, read_spec=file.read_spec)

    def keep_sketches(self, of: Collection[tuple[str, str]], fates: Lookup[str, str | None]) -> None:
        """Drop all but these (partner, column) sketches, since the others' rows are rebuilt or gone."""
        self._stored_sketches = {
            (partner, new_name): sketch
            for (partner, name), sketch in self._stored_sketches.items()
            if (new_name := fates.get(name)) and (partner, new_name) in of
        }
        self._resketched = {partner for partner, _ in self.table.partner_sketches}

    def note(self, file_id: int, **changed: Any) -> None:
        """Change the file's record if, and only if, the commit lands."""
        self._outcomes.setdefault(file_id, {"id": file_id}).update(changed)

    def commit(self, plan_ids: Sequence[str]) -> None:
        self._commit.remove_files(self.removed)
        self._commit.add(self._rows.close())
        effects = Effects(
            version=self.version,
            new_schema=self._new_schema(),
            plan_ids=tuple(plan_ids),
            outcomes=tuple(Outcome(**outcome) for outcome in self._outcomes.values()),
            sketches=self._sketches(),
            row_samples=self._row_samples,
            quarantine_removes=tuple(file.id for file in self.removed.values() if file.rows_quarantined),
            quarantine_paths=tuple(data_file.file_path for data_file in self._bad_rows.close()),
        )
        prepared = Prepared(uuid.uuid4().hex, self.table.name, effects)
        with self._pipeline.ledger.write() as db:
            commits.prepare(db, prepared)
        self._may_have_landed = True
        finish(self._pipeline, prepared, self._commit.commit(prepared.marker).snapshot_id)

    def _emit(self, lineage: Lineage, rows: Rows) -> None:
        if len(rows.lines):
            self._rows.write(lineage.rows(rows.columns, rows.lines, self._commit.arrow_schema))
        if rows.bad:
            self._bad_rows.write(lineage.quarantined(rows.bad, self._quarantine.arrow_schema))

    def _lineage(self, file: FileRecord) -> Lineage:
        return Lineage(file.id, file.partner, file.uri, file.plan_id or "", file.loaded_at or self._started)

    def _check_removable(self, file: FileRecord) -> None:
        if file.rows_superseded:
            raise PipelineError(
                f"Later files have overwritten rows of {file.uri} by key, so {self.table.name} can only be rebuilt "
                "with `mode: upsert` and its key in the settings."
            )

    @cached_property
    def _quarantine(self) -> Commit:
        """Only its writers are used here. The rows are committed after the table's own, by `recovery.finish`."""
        return begin_quarantine(self._pipeline, self.table.name)

    def _new_schema(self) -> registry.Schema | None:
        if self.version == self.table.version:
            return None
        with self._pipeline.ledger.read() as db:
            docs = [version.schema.doc for version in registry.history(db, self.table.name, last=1)]
        docs += [change.doc for change in self._changes if isinstance(change, CreateTable)]
        return registry.Schema(columns=self.columns, changes=self._changes, doc=docs[-1])

    def _sketches(self) -> dict[str, dict[str, Sketch]]:
        stored = self._stored_sketches
        result: dict[str, dict[str, Sketch]] = {}
        for partner in self._resketched | self._filled.keys():
            result[partner] = {name: sketch for (owner, name), sketch in stored.items() if owner == partner}
            for name, count in self._filled.get(partner, Counter()).items():
                parts = [sketch_of(sample[name]) for sample in self._samples[partner] if name in sample]
                fresh = blend(parts).replace(rows=self._row_counts[partner], filled=count)
                result[partner][name] = blend([_faded(result[partner].get(name, Sketch()), fresh), fresh])
        return result


def _faded(old: Sketch, fresh: Sketch) -> Sketch:
    """History never swamps the latest files, so that a change which was accepted stops looking like drift."""
    rows = min(old.rows, max(4 * fresh.rows, 100))
    return old.replace(rows=rows, filled=math.ceil(old.filled * rows / old.rows)) if old.rows else old
