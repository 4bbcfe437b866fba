"""Checks every row of each released file. This, and not the plan's trial, has the last word on what enters a table."""

from collections.abc import Sequence
from dataclasses import replace

from event_pipeline.convert import admission
from event_pipeline.core.failures.retries import failed
from event_pipeline.core.load.volumes import Volumes
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.untried import trial_objection
from event_pipeline.core.repeats.duplicates import Duplicates, as_duplicate
from event_pipeline.core.repeats.orphans import Leaver, duplicates_left, reinstated
from event_pipeline.core.repeats.overlaps.effects import Effect
from event_pipeline.core.repeats.overlaps.resolver import Overlaps
from event_pipeline.core.replans import CommitHeld, asked, sent_back
from event_pipeline.core.write.stager import Staged
from event_pipeline.core.write.table_write import TableWrite
from event_pipeline.ledger import files, transitions
from event_pipeline.ledger.file_record import FileRecord, ReplanReason, State
from event_pipeline.plans.plan import Question


class _NextCommit(Exception):
    """The file changes rows that this commit has already written, so it and those after it wait for the next."""


class Admission:
    def __init__(self, pipeline: Pipeline, write: TableWrite, group: Sequence[FileRecord]) -> None:
        self._pipeline, self._write, self._group = pipeline, write, group
        self._duplicates = Duplicates(pipeline, write.table.name, write.version, write.types)
        self._overlaps = Overlaps(pipeline, write.table.name, write.types)
        self._mode = write.mode
        self._cut: dict[int, FileRecord] = {}  # loaded files that give up rows, with their new read specs
        self.kept: list[FileRecord] = []
        self.set_aside: list[FileRecord] = []

    def run(self) -> None:
        """Raises CommitHeld."""
        for done, file in enumerate(self._write.expect(self._mode.line_up(self._group))):
            self._pipeline.progress("Loading", done, len(self._group))
            try:
                objection = self._mode.objection(file) or self._load(file)
            except _NextCommit:
                self._write.drop()
                break
            if objection:
                self._write.drop()
                self.set_aside.append(objection)
        if held := self._mode.held_back(self._group, self.set_aside):
            raise CommitHeld(held)
        volumes = Volumes(self._pipeline, self._write.table)
        if held := volumes.held_back(self._group, self.kept, self.set_aside, self._cut.values()):
            raise CommitHeld(held)
        self._replace([Leaver(old, new) for old, new in self._mode.replaced()])
        for file_id in self._duplicates.digests.keys() - {file.id for file in self.set_aside}:
            self._write.note(file_id, rows_digest=self._duplicates.digests[file_id])

    def _load(self, file: FileRecord) -> FileRecord | None:
        try:
            staged = self._write.stage(self._with_standing_omissions(file))
            is_untried = bool(file.read_spec and file.read_spec.is_untried)
            if is_untried:
                file, staged = _as_tried(file), replace(staged, file=_as_tried(staged.file))
            if objection := self._objection(file, staged, is_untried):
                return objection
            overlap = self._overlap(staged)
            if isinstance(overlap, Question):
                return asked(file, overlap)
            if overlap:
                self._write.drop()
                staged = self._write.stage(overlap.file)
        except _NextCommit:
            raise
        except Exception as error:
            return failed(file, error)
        self._write.keep(staged)
        self._duplicates.add(staged.file)
        self._overlaps.add(staged.file, staged.probe)
        self._mode.keep(staged.file)
        self.kept.append(staged.file)
        for earlier in overlap.cut if overlap else ():
            self._overlaps.add(earlier)
            self._cut[earlier.id] = earlier
        return None

    def _with_standing_omissions(self, file: FileRecord) -> FileRecord:
        """A file that is restored leaves rows out only for files that are still there."""
        if not (file.read_spec and file.read_spec.omissions):
            return file
        with self._pipeline.ledger.read() as db:
            others = files.among(db, "id", {each.by for each in file.read_spec.omissions}, state=State.LOADED)
        standing = {other.id for other in others} - {old.id for old, _ in self._mode.replaced()}
        omissions = tuple(omission for omission in file.read_spec.omissions if omission.by in standing)
        return file.replace(read_spec=file.read_spec.replace(omissions=omissions))

    def _objection(self, file: FileRecord, staged: Staged, is_untried: bool) -> FileRecord | None:
        """What becomes of the file instead, if it may not load."""
        assert file.read_spec
        seen = staged.conversion
        if cause := admission.objection(seen, file.read_spec, self._write.table, self._pipeline.settings.quarantine):
            return sent_back(file, ReplanReason(reason=cause))
        if is_untried and (cause := trial_objection(self._write.table, file, seen, staged.sample)):
            return sent_back(file, ReplanReason(reason=cause))
        original = self._duplicates.find(staged.file) if seen.read else None
        if original and original.partner == file.partner:
            self._mode.repeated(original, file)
            return as_duplicate(file, original)
        if original and not file.read_spec.accepts_duplicate:
            return sent_back(file, ReplanReason(reason=f"its rows came with {original.uri}", original=original.id))
        return None

    def _overlap(self, staged: Staged) -> Effect | Question | None:
        file = staged.file
        assert file.read_spec
        if staged.probe is None:
            return None
        leaving = {old.id for old, _ in self._mode.replaced()}
        if file.read_spec.corrects_previous and file.read_spec.previous_version:
            if self._cut or any(each.rows_omitted for each in self.kept):
                raise _NextCommit
            leaving.add(file.read_spec.previous_version)
        found = self._overlaps.resolve(file, staged.probe, leaving)
        # Which rows a correction gives back to other files is known only once it has been committed.
        cut = {earlier.id for earlier in found.cut} if isinstance(found, Effect) else set()
        if found and (self._mode.replaced() or any(each.id in cut for each in self.kept)):
            raise _NextCommit
        return found

    def _replace(self, leavers: Sequence[Leaver]) -> None:
        for leaver in leavers:
            old, new = leaver.file, leaver.successor
            assert new
            self._write.remove(old)
            later = "a later file of its name" if new.uri == old.uri else new.uri
            reason = f"its rows have been replaced by those of {later}."
            self._write.note(old.id, **transitions.REPLACE.changes(old, reason=reason, covered_by=new.id))
        for file_id, changed in duplicates_left(self._pipeline.ledger, self._pipeline.settings, leavers):
            self._write.note(file_id, **changed, version=self._write.table.version)
        given_back = reinstated(self._pipeline, self._write.types, leavers, self._cut)
        for file in (self._cut | {file.id: file for file in given_back}).values():
            self._write.reload(file)


def _as_tried(file: FileRecord) -> FileRecord:
    return file.replace(read_spec=file.read_spec and file.read_spec.replace(is_untried=False))
