"""Checks a reviewer's edits of how files are read against the files that wait."""

from collections.abc import Sequence

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import open_as_told
from event_pipeline.core.read.previews import sampled
from event_pipeline.errors import PipelineError, UnreadableFile
from event_pipeline.ledger import files, registry
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.mapping import layout_of
from event_pipeline.plans.readings import Reading, names_lines
from event_pipeline.readers.excluded_rows import Rule
from event_pipeline.readers.rows import Reader


def on_chosen_sheet(
    ledger: Ledger, waiting: Sequence[FileRecord], sheet: str | None
) -> tuple[list[FileRecord], list[FileRecord]]:
    """The files to read, and the other sheets of their workbooks that are still held."""
    if sheet is None:
        return list(waiting), []
    chosen, others = dict[int, FileRecord](), dict[int, FileRecord]()
    for file in waiting:
        if not file.sheet:
            raise PipelineError(f"{file.uri} is no workbook, so it has no sheet to choose.")
        with ledger.read() as db:
            parts = files.find(db, origin=file.origin, parent_id=file.parent_id) if file.parent_id else [file]
        sheets = [part for part in parts if (part.content, part.member) == (file.content, file.member)]
        own = next((part for part in sheets if (part.sheet or "").casefold() == sheet.casefold()), None)
        if own and own.plan_id != file.plan_id:
            advice = f"Choose it there: event-pipeline plan {own.plan_id}" if own.state is State.HELD else ""
            advice = advice or f"It is {own.state.value}, so reject this plan if its sheet is not wanted."
            raise PipelineError(f'The sheet "{own.sheet}" has a plan of its own. {advice}')
        if own is None:
            own = next((part for part in sheets if part.id in chosen), file)
            own = own.replace(sheet=sheet, uri=own.uri.removesuffix(f"#{own.sheet}") + f"#{sheet}" * (len(sheets) > 1))
        chosen.setdefault(own.id, own)
        others |= {part.id: part for part in sheets if part.id != own.id and part.state is State.HELD}
    return list(chosen.values()), list(others.values())


def check_reading(pipeline: Pipeline, waiting: Sequence[FileRecord], reading: Reading) -> None:
    if names_lines(reading) and len(waiting) > 1:
        raise PipelineError(
            f"{len(waiting):,} files wait on this plan, and a line number holds for one. "
            "Name the rows to leave out by their first cell instead."
        )
    unmet = {Rule(text).reason: text for text in reading.get("leave_out", ())}
    for file in sampled(waiting):
        reader = _reader(pipeline, file, reading)
        for chunk in reader.chunks() if unmet else ():
            for row in chunk.bad:
                unmet.pop(row.reason, None)
            if not unmet:
                break
    for text in unmet.values():
        raise PipelineError(
            f'"{text}" leaves out no row. Give a line below the header, or the whole of a row\'s first filled cell, '
            "or its start followed by *."
        )


def changes_headers(pipeline: Pipeline, file: FileRecord, reading: Reading) -> bool:
    if not reading:
        return False
    headers = _reader(pipeline, file, reading).headers
    return layout_of(headers) != file.layout and not (file.read_spec and file.read_spec.mapping.unpivots(headers))


def _reader(pipeline: Pipeline, file: FileRecord, reading: Reading) -> Reader:
    with pipeline.ledger.read() as db:
        remembered = registry.answers_of(db, file.partner)
    try:
        edited = file.replace(edits=(file.edits or Edits()).then(Edits(reading=reading)))
        return open_as_told(pipeline, edited, remembered).reader
    except UnreadableFile as fault:
        # The file is not at fault, so its sender need not be asked for anything.
        raise PipelineError(f"{file.uri} cannot be read that way: {str(fault).partition(' Ask ')[0]}") from None
