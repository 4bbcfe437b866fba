"""Changes a partner's stored mappings, and rebuilds the rows that they loaded."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.remapper import Remapper
from event_pipeline.core.repair.work import Request, Work, file_notes, loaded_files, mapping_of
from event_pipeline.core.repeats.late_rows import once_unfiltered
from event_pipeline.core.repeats.orphans import duplicates_of
from event_pipeline.errors import PipelineError
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.derivations import Derivation, leaves_rows_out
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.state import TableState
from event_pipeline.plans.summaries import counted
from event_pipeline.schema.names import column_name


class Remap(Request):
    kind: ClassVar[str] = "remap"
    partner: str
    edits: Edits

    def edited(self, edits: Edits) -> "Remap":
        return self.replace(edits=self.edits.then(edits))

    def work(self, pipeline: Pipeline, table: TableState) -> Work:
        if self.edits.table:
            raise PipelineError("A remap stays in its table. To move a file, unload it and ingest it again.")
        remapper = Remapper(pipeline, table)
        edits = self.edits.replace(answers={_question_id(asked): given for asked, given in self.edits.answers.items()})
        remapper.apply(self.partner, edits)
        if unused := sorted(edits.answers.keys() - {question.id for question in remapper.questions}):
            raise self._not_asked(unused[0], loaded_files(pipeline.ledger, table, partner=self.partner))
        if not remapper.mappings and not remapper.changed and remapper.table.columns == table.columns:
            raise PipelineError(
                f"That is how {self.partner}'s files are mapped already, so there is nothing to repair."
            )
        summary = f"remaps {self.partner}'s headers and rebuilds the rows of {counted(len(remapper.changed), 'file')}"
        work = remapper.work(self, summary, partner=self.partner)
        loaded = loaded_files(pipeline.ledger, table, partner=self.partner)
        plan = work.plan.replace(notes=_about_duplicates(pipeline.ledger, loaded, work.reload))
        return replace(work, plan=plan, reload=once_unfiltered(pipeline, remapper.table.types, loaded, work.reload))

    def _not_asked(self, question_id: str, loaded: Sequence[FileRecord]) -> PipelineError:
        headers = dict.fromkeys(entry.source for file in loaded for entry in mapping_of(file).entries)
        topic = question_id.partition(".")[0]
        if not headers or topic in map(column_name, headers):
            return PipelineError(f'"{question_id}" is not an open question for {self.partner}: their values settle it.')
        return PipelineError(f'{self.partner}\'s files have no header "{topic}". They have: {", ".join(headers)}.')


def _about_duplicates(ledger: Ledger, loaded: Sequence[FileRecord], changed: Sequence[FileRecord]) -> tuple[str, ...]:
    """A file was called a duplicate on the rows that a filter let through, and may differ in the others."""

    def filters(file: FileRecord) -> list[Derivation]:
        return [each for each in mapping_of(file).derived.values() if leaves_rows_out(each)]

    before = {file.id: filters(file) for file in loaded}
    with ledger.read() as db:
        copies = duplicates_of(db, [file for file in changed if before[file.id] not in ([], filters(file))])
    step = "it was a duplicate under the old filter. To compare all its rows, ingest it by name afterwards"
    return file_notes((copy, step) for original, copy in copies if copy.content != original.content)


def _question_id(asked: str) -> str:
    """No plan shows these ids beforehand, so the header may be written as the file has it."""
    header, dot, kind = asked.partition(".")
    return column_name(header) + dot + kind
