"""Notices a file that holds all of its partner's last one and more, under a new name. Adding it would double rows."""

from pathlib import Path

from event_pipeline.ledger import files
from event_pipeline.ledger.files import FileRecord, State
from event_pipeline.planning.plan import Question
from event_pipeline.workflow.pipeline import Pipeline

_FEWEST_LINES = 3
_COMPARED_BYTES = 1 << 16


class Cumulative:
    """For one pass of planning. It compares bytes, so it sees only text that has grown at one end."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._last: dict[tuple[str | None, ...], FileRecord | None] = {}

    def question(self, file: FileRecord, compared: int | None) -> Question | None:
        """`compared` is a file that it has been judged against already, as a correction or the next delivery."""
        if self._pipeline.settings.table(file.table_name or "").mode != "auto":
            return None
        last = self._before(file)
        if not (last and last.content and file.content) or last.origin == file.origin or last.size >= file.size:
            return None
        if last.id == compared:
            return None
        if not _contains(self._pipeline.archive.path(file.content), self._pipeline.archive.path(last.content)):
            return None
        text = (
            f"This file repeats all the rows of {last.uri}, and adds more. Approving loads them a second time. If each "
            f"file is meant to replace the last, reject it, set `mode: snapshot` for {file.table_name} "
            "and ingest it again."
        )
        return Question(
            id="cumulative", kind="cumulative", text=text, options=("load",), suggested="load", needs_person=True
        )

    def passed(self, file: FileRecord) -> None:
        self._last[_stream(file)] = file

    def _before(self, file: FileRecord) -> FileRecord | None:
        if _stream(file) not in self._last:
            where = {"table_name": file.table_name, "partner": file.partner, "layout": file.layout}
            with self._pipeline.ledger.read() as db:
                found = files.newest(db, 1, file.id or None, None, state=State.LOADED, **where)
            self._last[_stream(file)] = found[0] if found else None
        return self._last[_stream(file)]


def _stream(file: FileRecord) -> tuple[str | None, ...]:
    return file.table_name, file.partner, file.layout


def _contains(new: Path, old: Path) -> bool:
    """Judged on the start and the end of the old file's rows."""
    with old.open("rb") as before, new.open("rb") as after:
        start = len(before.readline(_COMPARED_BYTES))
        head = before.read(_COMPARED_BYTES)
        size = before.seek(0, 2)
        tail_at = before.seek(max(start, size - _COMPARED_BYTES))
        tail = before.read()

        def is_at(shift: int) -> bool:
            after.seek(start + shift)
            if after.read(len(head)) != head:
                return False
            after.seek(tail_at + shift)
            return after.read(len(tail)) == tail

        return len(head.splitlines()) >= _FEWEST_LINES and (is_at(0) or is_at(after.seek(0, 2) - size))
