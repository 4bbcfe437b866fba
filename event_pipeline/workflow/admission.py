"""Checks every row of each released file. This, and not the plan's trial, has the last word on what enters a table."""

from collections.abc import Sequence

from event_pipeline.ledger.files import FileRecord, Snag, State
from event_pipeline.workflow.opening import FILE_FAULTS, failed
from event_pipeline.workflow.pipeline import Pipeline
from event_pipeline.workflow.table_write import Staged, TableWrite
from event_pipeline.workflow.twins import Twins, as_duplicate


class Admission:
    def __init__(self, pipeline: Pipeline, write: TableWrite, group: Sequence[FileRecord]) -> None:
        self._pipeline, self._write, self._group = pipeline, write, group
        self._twins = Twins(pipeline, write.table.name, write.version, write.types)
        self._precedence = write.precedence
        self.kept: list[FileRecord] = []
        self.set_aside: list[FileRecord] = []

    def run(self) -> None:
        for done, file in enumerate(self._write.expect(self._precedence.line_up(self._group))):
            self._pipeline.progress("Loading", done, len(self._group))
            if objection := self._precedence.objection(file) or self._load(file):
                self._write.drop()
                self.set_aside.append(objection)
        for old, new in self._precedence.replaced():
            self._write.remove(old)
            later = "a later file of its name" if new.uri == old.uri else new.uri
            reason = f"its rows have been replaced by those of {later}."
            self._write.note(old.id, state=State.REPLACED, reason=reason, twin_id=new.id)
        for file_id in self._twins.digests.keys() - {file.id for file in self.set_aside}:
            self._write.note(file_id, rows_digest=self._twins.digests[file_id])

    def _load(self, file: FileRecord) -> FileRecord | None:
        try:
            staged = self._write.stage(file)
            if objection := self._objection(file, staged):
                return objection
        except FILE_FAULTS as error:
            return failed(file, error)
        self._write.keep(staged)
        self._twins.add(staged.file)
        self._precedence.keep(staged.file)
        self.kept.append(staged.file)
        return None

    def _objection(self, file: FileRecord, staged: Staged) -> FileRecord | None:
        """What becomes of the file instead, if it may not load."""
        assert file.terms
        seen = staged.conversion
        if seen.snag:
            return sent_back(file, Snag(reason=seen.snag))
        if not file.terms.accepts_bad_rows and self._pipeline.settings.quarantine.is_exceeded(seen.counted, seen.read):
            return sent_back(file, Snag(reason=f"{seen.counted:,} of its {seen.read:,} rows are bad"))
        if not file.terms.is_profiled and any(seen.filled[column] for column in self._write.table.unfilled):
            return sent_back(file, Snag(reason="it brings a column's first values"))
        twin = self._twins.find(staged.file) if seen.read else None
        if twin and twin.partner == file.partner:
            self._precedence.repeated(twin, file)
            return as_duplicate(file, twin)
        if twin and not file.terms.accepts_twin:
            return sent_back(file, Snag(reason=f"its rows came with {twin.uri}", twin=twin.id))
        return None


def sent_back(file: FileRecord, snag: Snag) -> FileRecord:
    if file.snag == snag:
        return file.but(state=State.FAILED, reason=f"no plan fits it: {snag.reason}.")
    return file.but(state=State.ARCHIVED, snag=snag)
