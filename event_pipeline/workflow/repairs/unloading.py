"""Takes one file's rows out of its table."""

from pathlib import Path
from typing import ClassVar

from event_pipeline.errors import PipelineError
from event_pipeline.ledger import batches, files
from event_pipeline.ledger.files import FileRecord, State
from event_pipeline.planning.explaining import counted
from event_pipeline.planning.state import TableState
from event_pipeline.sources.connecting import absolute
from event_pipeline.workflow.pipeline import Pipeline
from event_pipeline.workflow.repairs.work import Request, Work, loaded_files


class Unload(Request):
    """Its bytes stay in the archive, and their hash keeps it from loading again."""

    kind: ClassVar[str] = "unload"
    file_ids: tuple[int, ...]

    def work(self, pipeline: Pipeline, table: TableState) -> Work:
        found = loaded_files(pipeline, table, id=self.file_ids)
        if not found:
            raise PipelineError("That file's rows are no longer in the table.")
        rows = sum(file.rows_loaded - file.rows_superseded for file in found)
        summary = f"takes the {counted(rows, 'row')} of {found[0].uri if len(found) == 1 else found[0].origin} out"
        gone = {"state": State.UNLOADED, "reason": "its rows were unloaded.", "rows_loaded": 0, "rows_quarantined": 0}
        return Work(self.plan(table, summary, partner=found[0].partner), remove=[(file, gone) for file in found])


def files_called(pipeline: Pipeline, name: str, state: State, table: str | None = None) -> list[FileRecord]:
    """By a receipt's id, its path or URI, or the end of that. An archive's name gives all its members."""
    where = {"state": state} | ({"table_name": table} if table else {})
    with pipeline.ledger.read() as db:
        number = name.removeprefix("#")
        found = files.find(db, id=int(number), **where) if number.isdecimal() and len(number) < 10 else []  # type: ignore[arg-type]
        place = name if "://" in name else absolute(name, Path.cwd())
        found = found or files.find(db, origin=place, **where) or files.ending_in(db, name, **where)  # type: ignore[arg-type]
    if not found:
        raise PipelineError(f'No {state} file is called "{name}". `event-pipeline files` lists them.')
    if len({(file.arrival, file.table_name) for file in found}) > 1:
        choices = "\n".join(f"  #{file.id} {file.uri} in {file.table_name}" for file in found[-10:])
        raise PipelineError(f'More than one file is called "{name}". Give its number:\n{choices}')
    return found


def restore(pipeline: Pipeline, name: str) -> list[FileRecord]:
    """Let an unloaded file be planned again."""
    found = files_called(pipeline, name, State.UNLOADED)
    with pipeline.ledger.write() as db:
        blank = dict.fromkeys(("reason", "decision_id", "terms", "edits", "snag", "loaded_at"))
        batches.touch(db, {file.batch for file in found})
        return files.save(db, [file.but(state=State.ARCHIVED, rows_superseded=0, **blank) for file in found])
