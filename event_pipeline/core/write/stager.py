"""Converts files and holds their rows for one commit. Other stagers merge by key, or hand the work to a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from event_pipeline.convert.compare.identity import Outline
from event_pipeline.convert.compare.row_sampler import Probe, RowSampler
from event_pipeline.convert.conversion import Conversion
from event_pipeline.convert.rows import Rows
from event_pipeline.core.modes import mode_of
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert_for_load
from event_pipeline.core.write.outputs import Outputs
from event_pipeline.drift.amounts import Amounts
from event_pipeline.ledger.file_record import Breaches, FileRecord, Totals
from event_pipeline.plans.mapping import Mapping
from event_pipeline.readers.rows import BadRow
from event_pipeline.schema.types import TableTypes


@dataclass(frozen=True)
class Staged:
    file: FileRecord  # with its counts and outline
    conversion: Conversion
    sample: dict[str, pa.Array]
    newly_bad: BadRow | None  # the first bad row that was not expected to be one
    probe: Probe | None  # where overlaps are looked for


class Stager:
    """Each file is staged, and then kept or dropped before the next."""

    def __init__(self, pipeline: Pipeline, types: TableTypes, outputs: Outputs) -> None:
        self._pipeline, self._types, self._outputs = pipeline, types, outputs

    def expect(self, files: Sequence[FileRecord], again: bool) -> None:
        """These come next, in this order. With `again` they are loaded files that are being rebuilt."""

    def stage(self, file: FileRecord, expected_bad: set[int] | None) -> Staged:
        return stage_file(self._pipeline, file, self._types, expected_bad, self._outputs.write)

    def keep(self, staged: Staged) -> None:
        self._outputs.keep()

    def drop(self) -> None:
        self._outputs.drop()

    def finish(self) -> None:
        """No more files come. What was kept must be in the outputs when this returns."""

    def stop(self) -> None:
        """The commit is over, one way or the other."""


def stage_file(
    pipeline: Pipeline,
    file: FileRecord,
    types: TableTypes,
    expected_bad: set[int] | None,
    emit: Callable[[FileRecord, Rows], None],
) -> Staged:
    """`expected_bad` is None for a first load, which stops at a value that needs a plan."""
    conversion, outline, amounts = convert_for_load(pipeline, file, types), Outline(), Amounts()
    sample, newly_bad = dict[str, pa.Array](), None
    is_sampled = mode_of(pipeline.settings, file.table_name or "").compares_rows
    sampler = RowSampler(conversion.mapping, types) if is_sampled else None
    for rows in conversion:
        if conversion.replan and expected_bad is None:
            break
        outline.add(rows)
        amounts.add((rows.with_omitted or rows).columns)
        if sampler:
            sampler.add(rows)
        sample = sample or (rows.columns if len(rows.lines) else {})
        emit(file, rows)
        if expected_bad is not None and not newly_bad:
            found = (row for row in rows.bad if row.line not in expected_bad)
            newly_bad = next((replace(row, line=rows.chunk.line_in_file(row.line)) for row in found), None)
        pipeline.progress(f"Loading rows of {file.uri}", conversion.read, None)
    file = file.replace(
        rows_read=conversion.read,
        rows_loaded=conversion.good,
        rows_quarantined=conversion.bad,
        rows_omitted=conversion.omitted,
        rows_filtered=conversion.filtered,
        cells_nulled=conversion.nulled,
        breaches=Breaches.of(conversion.breaches),
        totals=_by_header(amounts, conversion.mapping),
        outline=outline.finish(),
        rows_digest=None,
    )
    return Staged(file, conversion, sample, newly_bad, sampler.finish() if sampler else None)


def _by_header(amounts: Amounts, mapping: Mapping) -> Totals | None:
    totals = amounts.finish()
    found = tuple((entry.key, *totals[entry.column]) for entry in mapping.entries if entry.column in totals)
    return Totals(amounts=found) if found else None
