"""Reads files with quarantined rows again, with fixes and today's file formats."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from event_pipeline.convert.compare.identity import rows_digest
from event_pipeline.convert.rows import without_lines
from event_pipeline.core.commit.quarantine import QuarantinedLines
from event_pipeline.core.modes import mode_of
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.core.read.hashed_files import RowComparison
from event_pipeline.core.repair.work import Request, Work, file_notes, loaded_files, mapping_of
from event_pipeline.errors import PipelineError, UnreadableFile
from event_pipeline.ledger import files, tables
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.plans.mapping import Fix
from event_pipeline.plans.readings import applied
from event_pipeline.plans.state import TableState
from event_pipeline.plans.summaries import counted
from event_pipeline.schema.names import header_key

_NAMED_LINES = 10
_OVERWRITES = "would take the place of what is loaded now"
_MAY_DOUBLE = "would be added, though an export that overlaps it may have brought the same, put right"


class Replay(Request):
    """It needs a plan only where a mended row may overwrite or double a loaded one."""

    kind: ClassVar[str] = "replay"
    fixes: tuple[Fix, ...] = ()
    partner: str | None = None
    search: str | None = None
    file_id: int | None = Field(None, exclude_if=lambda file_id: file_id is None)  # older plans keep their ids
    at_risk: tuple[tuple[int, int], ...] = ()  # the file and line of each such row

    def work(self, pipeline: Pipeline, table: TableState) -> Work:
        mended = {file.id: file for file, _ in self.mended(pipeline, table)}
        in_file = RowComparison(pipeline, table.types).line_in_file
        lines = {key: [in_file(file, n) for each, n in self.at_risk if each == key] for key, file in mended.items()}
        if not any(lines.values()):
            raise PipelineError("Those rows are no longer in the quarantine.")
        is_keyed = mode_of(pipeline.settings, table.name).merges_by_key
        risk = _OVERWRITES if is_keyed else _MAY_DOUBLE
        notes = file_notes(
            (mended[file_id], f"once mended, {_named(own)} {risk}") for file_id, own in lines.items() if own
        )
        rows = counted(len(self.at_risk), "loaded row")
        summary = f"loads mended rows, which {f'overwrite {rows} by key' if is_keyed else f'may double {rows}'}"
        return Work(self.plan(table, summary, partner=self.partner or "", notes=notes), reload=list(mended.values()))

    def chosen(self, pipeline: Pipeline, table: TableState) -> list[FileRecord]:
        loaded = (file for file in loaded_files(pipeline.ledger, table) if self.partner in (None, file.partner))
        loaded = (file for file in loaded if self.file_id in (None, file.id))
        chosen = [file for file in loaded if file.rows_quarantined and (self.search or "") in file.uri]
        sources = {header_key(header) for file in chosen for header in mapping_of(file).by_header}
        if chosen and (unknown := [fix.source for fix in self.fixes if header_key(fix.source) not in sources]):
            raise PipelineError(f'No file with quarantined rows has a header "{unknown[0]}".')
        return chosen

    def mended(self, pipeline: Pipeline, table: TableState) -> Iterator[tuple[FileRecord, set[int]]]:
        """Each file that gains rows, with its new read spec, with the lines that it has in quarantine now."""
        chosen = self.chosen(pipeline, table)
        quarantined = QuarantinedLines(pipeline.lake, table.name, chosen)
        for file in chosen:
            assert file.read_spec
            settings = pipeline.settings.file_format(file.feed, file.partner)
            file_format = applied(
                file.read_spec.file_format, settings.model_dump(exclude_defaults=True, exclude={"sheet"})
            )
            read_spec = file.read_spec.without_repeats()
            mended = file.replace(
                read_spec=read_spec.replace(file_format=file_format, fixes=(*read_spec.fixes, *self.fixes))
            )
            bad = quarantined.of(file)
            lines = np.array(sorted(bad), np.int64)
            try:
                old, new = (convert(pipeline, each, table.types) for each in (file, mended))
                digests = {rows_digest(without_lines(rows, lines) for rows in each) for each in (old, new)}
            except UnreadableFile as error:
                raise PipelineError(f"{file.uri}: {error} Nothing was replayed.") from None
            if len(digests) > 1:
                raise PipelineError(
                    f"{file.uri}: this would also change rows that are already loaded, so nothing was replayed. "
                    "Narrow the fix to a header and value that only bad rows have (`--fix HEADER OLD NEW`)."
                )
            if new.good > old.good:
                yield mended, bad


def perhaps_sent_since(pipeline: Pipeline, table: TableState, file: FileRecord, bad_lines: set[int]) -> list[int]:
    """The mended lines that an overlapping export has, or whose dates a later one covers without the same bad row."""
    assert file.read_spec
    with pipeline.ledger.read() as db:
        own: dict[str, Any] = {"table_name": table.name, "partner": file.partner, "state": State.LOADED}
        others = files.find(db, tables.files.c.rows_omitted > 0, **own)
        others = [each for each in others if each.read_spec and any(o.by == file.id for o in each.read_spec.omissions)]
        others += files.among(db, "id", {omission.by for omission in file.read_spec.omissions}, **own)
    comparison, found = RowComparison(pipeline, table.types), set[int]()
    for other in others:
        if not (other.read_spec and (basis := comparison.basis(file, other))):
            continue
        before, after = (
            comparison.rows(file.replace(read_spec=t), basis) for t in (file.read_spec.as_delivered(), file.read_spec)
        )
        gained = after.where(after.is_good & np.isin(after.lines, list(bad_lines)))
        found.update(gained.lines[np.isin(gained.hashes, comparison.rows(other, basis).hashes)].tolist())
        if other.arrival > file.arrival:
            theirs = comparison.rows(other.replace(read_spec=other.read_spec.as_delivered()), basis)
            is_at_risk = ~np.isin(gained.lines, before.lines[np.isin(before.hashes, theirs.hashes)])
            for column in theirs.times.keys() & gained.times.keys():
                is_at_risk &= gained.within(column, theirs.span(column))
            found.update(gained.lines[is_at_risk].tolist())
    return sorted(found)


def _named(lines: list[int]) -> str:
    named = ", ".join(map(str, lines[:_NAMED_LINES])) + " and more" * (len(lines) > _NAMED_LINES)
    return f"{'lines' if len(lines) > 1 else 'line'} {named}"
