"""What new rules or types mean for the rows that are loaded. A table never holds a row that breaks its rules."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import numpy as np

from event_pipeline.convert.compare.overlap import scratch_database
from event_pipeline.convert.rows import Rows, among
from event_pipeline.convert.unique_values import RepeatFinder
from event_pipeline.core.commit.quarantine import QuarantinedLines
from event_pipeline.core.modes import mode_of
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.core.read.earlier_specs import fates_after
from event_pipeline.core.repair.work import Work, loaded_files, mapping_of
from event_pipeline.core.repeats.late_rows import once_allowed
from event_pipeline.core.write.unique_rows import MEMORY, stored_lines
from event_pipeline.errors import PipelineError, UnreadableFile
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.omissions import Lines
from event_pipeline.plans.state import TableState
from event_pipeline.plans.summaries import counted
from event_pipeline.schema.changes import AddColumn, RebuildColumn, SetRules, apply_changes
from event_pipeline.schema.types import TableTypes
from event_pipeline.values.arrow import arrow_type

_EARLIER_ROWS = "Where a row that leaves had overwritten another by key, that one stands again if it keeps the rules."


def with_rule_changes(pipeline: Pipeline, table: TableState, work: Work) -> Work:
    """The work, with each further file whose rows its rules change. Its plan counts the rows that would leave."""
    changes, types = work.plan.changes, TableTypes(apply_changes(table.columns, work.plan.changes))
    ruled = {change.name for change in changes if isinstance(change, SetRules | RebuildColumn)}
    ruled |= {change.column.name for change in changes if isinstance(change, AddColumn)}
    is_every_file = any(rules.required for name, rules in types.rules.items() if name in ruled) or any(
        change.old.required for change in changes if isinstance(change, SetRules)
    )
    reload, leaving = {file.id: file for file in work.reload}, {file.id for file, _ in work.remove}
    known = {file.id: file for file in (*loaded_files(pipeline.ledger, table), *work.relabel, *work.reload)}
    concerned = [
        file
        for file in known.values()
        if file.id not in leaving and (is_every_file or file.id in reload or mapping_of(file).destinations & ruled)
    ]
    assert work.plan.repair
    if work.plan.repair.is_correction and any(
        isinstance(c, SetRules) and c.old.unique != c.new.unique for c in changes
    ):
        concerned = [file.replace(read_spec=file.read_spec and file.read_spec.without_repeats()) for file in concerned]
    tally = _tally(pipeline, table, types, concerned) if ruled and concerned else _Tally()
    made = {change.column.name for change in changes if isinstance(change, AddColumn)}
    made |= {change.name for change in changes if isinstance(change, RebuildColumn)}
    reload |= {file.id: file for file in concerned if file.id in tally.files or mapping_of(file).destinations & made}
    # A rule that goes has broken rows no more, though another may keep them out.
    fates = fates_after(table.types, changes)
    reload |= {f.id: f for f in concerned if f.breaches and any(fates.get(c) in ruled for c, _, _ in f.breaches.counts)}
    repair = work.plan.repair.replace(summary=work.plan.repair.summary + tally.summary, breaking=tally.leaving)
    is_keyed = mode_of(pipeline.settings, table.name).merges_by_key
    earlier = [_EARLIER_ROWS] * bool(is_keyed and tally.leaving)
    plan = work.plan.replace(repair=repair, notes=(*tally.notes(), *earlier, *work.plan.notes))
    relabel = [file for file in work.relabel if file.id not in reload]
    again = list(reload.values())
    if tally.returning and repair.is_correction:
        again = once_allowed(pipeline, types, [file for file in known.values() if file.id not in leaving], again)
    return replace(work, plan=plan, reload=again, relabel=relabel)


@dataclass
class _Tally:
    files: set[int] = field(default_factory=set)  # whose bad rows would be others
    leaving: int = 0
    returning: int = 0
    causes: dict[str, Counter[str]] = field(default_factory=dict)  # the rows that leave, by partner and then cause

    def leave(self, file: FileRecord, rows: int, causes: Counter[str]) -> None:
        if rows:
            self.files.add(file.id)
            self.leaving += rows
            self.causes.setdefault(file.partner, Counter()).update(causes)

    @property
    def summary(self) -> str:
        said = f"; it quarantines {counted(self.leaving, 'loaded row')} that would break it" * bool(self.leaving)
        return said + f"; it tries {counted(self.returning, 'quarantined row')} again" * bool(self.returning)

    def notes(self) -> list[str]:
        """Each starts with its partner, by which it is found when they are forgotten."""
        return [
            f"{partner}, {cause}: broken by {counted(count, 'loaded row')}."
            for partner, causes in sorted(self.causes.items())
            for cause, count in sorted(causes.items())
        ]


def _tally(pipeline: Pipeline, table: TableState, types: TableTypes, concerned: Sequence[FileRecord]) -> _Tally:
    tally, by_id = _Tally(), {file.id: file for file in concerned}
    quarantined = QuarantinedLines(pipeline.lake, table.name, concerned)
    with ExitStack() as stack:
        kinds = {name: arrow_type(types[name]) for name in types.unique}
        finder = RepeatFinder(stack.enter_context(scratch_database(MEMORY)), kinds, types.unique) if kinds else None
        for done, file in enumerate(concerned):
            pipeline.progress("Checking loaded rows", done, len(concerned))
            try:
                _try(pipeline, table, types, file, quarantined.of(file), tally, finder)
            except UnreadableFile as error:
                raise PipelineError(f"{file.uri}: {error}") from None
        if finder:
            finder.compare_with(by_id, ())
            finder.find()
            for file_id, column, lines in finder.repeats():
                tally.leave(by_id[file_id], len(lines), Counter({f"the rule Unique of {column}": len(lines)}))
    return tally


def _try(
    pipeline: Pipeline,
    table: TableState,
    types: TableTypes,
    file: FileRecord,
    was_bad: set[int],
    tally: _Tally,
    finder: RepeatFinder | None,
) -> None:
    bad_lines, stored = np.array(sorted(was_bad), np.int64), _stored_lines(pipeline, table, file)

    def is_loaded(rows: Rows, lines: Lines) -> np.ndarray:
        is_good = ~among(bad_lines, lines)
        return is_good if stored is None else is_good & among(stored, lines // rows.chunk.per_line)

    for rows in convert(pipeline, file, types):
        is_leaving = is_loaded(rows, np.array([row.line for row in rows.bad], np.int64))
        leaving = [row for row, leaves in zip(rows.bad, is_leaving, strict=True) if leaves]
        causes = Counter(f"the rule {rule} of {column}" for row in leaving for column, rule in row.breaches)
        causes.update(f"the type of {column}" for row in leaving for column in row.columns)
        tally.leave(file, len(leaving), causes)
        returning = int(among(bad_lines, rows.lines.to_numpy()).sum())
        if returning or any(row.line not in was_bad for row in rows.bad):
            tally.files.add(file.id)
        tally.returning += returning if file.breaches else 0
        if finder and (stays := is_loaded(rows, rows.lines.to_numpy())).any():
            columns = {name: values.filter(stays) for name, values in rows.columns.items() if name in types.unique}
            lines = rows.lines.filter(stays)
            finder.add(columns, file.partner, (file.id, file.id, file.arrival), lines, np.zeros(len(lines), bool))


def _stored_lines(pipeline: Pipeline, table: TableState, file: FileRecord) -> Lines | None:
    """None unless later files have overwritten some of its rows."""
    live = pipeline.lake.open(table.name) if file.rows_superseded else None
    return stored_lines(live, file) if live else None
