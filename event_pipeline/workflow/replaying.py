"""Gives quarantined rows another try, from the archive."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.errors import PipelineError
from event_pipeline.ledger import files
from event_pipeline.ledger.files import FileRecord, State
from event_pipeline.loading.conversion import Rows
from event_pipeline.loading.identity import rows_digest
from event_pipeline.planning.mapping import Fix
from event_pipeline.schema.names import header_key
from event_pipeline.workflow.keyed_write import begin_write
from event_pipeline.workflow.opening import FILE_FAULTS, convert, failed
from event_pipeline.workflow.pipeline import Pipeline
from event_pipeline.workflow.quarantine import quarantined_lines
from event_pipeline.workflow.receipts import Receipt, receipts_for
from event_pipeline.workflow.recovery import writing
from event_pipeline.workflow.table_write import TableWrite
from event_pipeline.workflow.tables import history


def replay(
    pipeline: Pipeline, table: str, fixes: Sequence[Fix] = (), partner: str | None = None, search: str | None = None
) -> list[tuple[Receipt, int]]:
    """Read with today's file formats and these fixes. Returns each file's receipt, and how many rows it gained.

    It only ever adds rows, which is why it needs no plan.
    """
    history(pipeline, table, last=1)
    with writing(pipeline, table), begin_write(pipeline, pipeline.table_state(table)) as write:
        with pipeline.ledger.read() as db:
            loaded = files.find(db, table_name=table, state=State.LOADED)
        chosen = [f for f in loaded if f.rows_quarantined and partner in (None, f.partner) and (search or "") in f.uri]
        sources = {header_key(header) for file in chosen if file.terms for header in file.terms.mapping.by_header}
        if chosen and (unknown := [fix.source for fix in fixes if header_key(fix.source) not in sources]):
            raise PipelineError(f'No file with quarantined rows has a header "{unknown[0]}".')
        for file in chosen:
            try:
                _replay_file(pipeline, write, file, fixes)
            except FILE_FAULTS as error:
                raise PipelineError(f"{file.uri}: {failed(file, error).reason} Nothing was replayed.") from None
        if write.removed:
            write.commit([])
    before = {file.id: file.rows_loaded for file in chosen}
    return [(receipt, receipt.rows.loaded - before[receipt.id]) for receipt in receipts_for(pipeline, before)]


def _replay_file(pipeline: Pipeline, write: TableWrite, file: FileRecord, fixes: Sequence[Fix]) -> None:
    assert file.terms
    set_now = pipeline.settings.file_format(file.feed, file.partner).model_dump(
        exclude_defaults=True, exclude={"sheet"}
    )
    terms = file.terms.but(file_format=file.terms.file_format.but(**set_now), fixes=(*file.terms.fixes, *fixes))
    mended, bad_before = file.but(terms=terms), quarantined_lines(pipeline, write.table.name, [file.id])
    old, new = convert(pipeline, file, write.types), convert(pipeline, mended, write.types)
    if rows_digest(_without(iter(old), bad_before)) != rows_digest(_without(iter(new), bad_before)):
        raise PipelineError(
            f"{file.uri}: this would also change rows that are already loaded, so nothing was replayed. "
            "Narrow the fix to the header and value at fault: --fix HEADER OLD NEW."
        )
    if new.good > file.rows_loaded:
        write.reload(mended)


def _without(conversion: Iterator[Rows], lines: set[int]) -> Iterator[Rows]:
    unwanted = pa.array(sorted(lines), pa.int64())
    for rows in conversion:
        keep = pc.invert(pc.is_in(rows.lines, unwanted))
        columns = {name: values.filter(keep) for name, values in rows.columns.items()}
        yield Rows(columns, rows.lines.filter(keep), [], rows.chunk)
