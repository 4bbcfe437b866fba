"""Opens an archived file, and keeps one file's faults from reaching the others."""

import logging
from collections.abc import Mapping as Lookup

from event_pipeline.errors import PipelineError, UnreadableFile
from event_pipeline.ledger.files import FileRecord, State
from event_pipeline.loading.conversion import Conversion
from event_pipeline.planning.file_questions import about_reading
from event_pipeline.planning.mapping import layout_of
from event_pipeline.planning.plan import Question
from event_pipeline.reading.opening import open_file
from event_pipeline.reading.rows import Reader
from event_pipeline.schema.formats import FileFormat
from event_pipeline.schema.types import ColumnType
from event_pipeline.workflow.pipeline import Pipeline

# Anything that a file's content can provoke. Faults of storage and of the ledger are not among them: they fail the
# run, which is tried again.
FILE_FAULTS = (UnreadableFile, ValueError, LookupError, ArithmeticError, TypeError, RecursionError, NotImplementedError)


def failed(file: FileRecord, error: Exception) -> FileRecord:
    if isinstance(error, PipelineError):
        return file.but(state=State.FAILED, reason=str(error))
    logging.getLogger(__name__).info("%s could not be processed", file.uri, exc_info=error)
    return file.but(state=State.FAILED, reason=f"it could not be processed ({type(error).__name__}: {error}).")


def open_archived(pipeline: Pipeline, file: FileRecord, file_format: FileFormat) -> Reader:
    assert file.content
    file_format = file_format.but(sheet=file.sheet) if file.sheet else file_format
    return open_file(
        pipeline.archive.path(file.content), file.member or file.origin, file_format, pipeline.settings.limits
    )


def open_with_answers(
    pipeline: Pipeline, file: FileRecord, remembered: Lookup[str, str]
) -> tuple[Reader, FileFormat, list[Question]]:
    """Settle the reader's doubts one by one: by this file's answers, by its partner's, or by a question."""
    file_format = pipeline.settings.file_format(file.feed, file.partner)
    answers = file.edits.answers if file.edits else {}
    questions, met = list[Question](), set[str]()
    while True:
        reader = open_archived(pipeline, file, file_format)
        doubt = next((doubt for doubt in reader.doubts if doubt.kind not in met), None)
        if doubt is None:
            return reader, file_format, questions
        met.add(doubt.kind)
        question = about_reading(doubt)
        if answers.get(doubt.kind) in doubt.options:
            questions.append(question := question.but(answer=answers[doubt.kind]))
        elif remembered.get(doubt.kind) in doubt.options:
            question = question.but(answer=remembered[doubt.kind])
        else:
            questions.append(question)
        file_format = file_format.but(**doubt.options[question.choice].model_dump(exclude_defaults=True))


def convert(pipeline: Pipeline, file: FileRecord, types: Lookup[str, ColumnType]) -> Conversion:
    """The file's rows on its stored terms."""
    assert file.terms
    reader = open_archived(pipeline, file, file.terms.file_format)
    if layout_of(reader.headers) != file.layout:
        raise UnreadableFile("its headers no longer read as they did when it was planned.")
    return Conversion(reader, file.terms, types, pipeline.settings.table(file.table_name or "").key)
