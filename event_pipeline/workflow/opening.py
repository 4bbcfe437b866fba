"""Opens an archived file, and keeps one file's faults from reaching the others."""

from collections.abc import Callable
from collections.abc import Mapping as Lookup
from dataclasses import replace

from event_pipeline.errors import UnreadableFile
from event_pipeline.ledger.files import FileRecord
from event_pipeline.loading.conversion import Conversion
from event_pipeline.loading.trial import Trial
from event_pipeline.planning.file_questions import about_reading
from event_pipeline.planning.mapping import layout_of
from event_pipeline.planning.plan import Question
from event_pipeline.planning.profiles import FileProfile
from event_pipeline.reading.opening import open_file
from event_pipeline.reading.rows import Reader
from event_pipeline.schema.formats import EDITION, FileFormat
from event_pipeline.schema.types import ColumnType
from event_pipeline.workflow.kept import kept_by
from event_pipeline.workflow.pipeline import Pipeline

_ARRAY_BYTES, _COLUMN_BYTES, _MOST_QUARTER_BYTES = 2 << 10, 16 << 10, 16 << 20


def open_archived(pipeline: Pipeline, file: FileRecord, file_format: FileFormat) -> Reader:
    assert file.content
    if file_format.reader:
        from event_pipeline.workflow.processor_reading import open_by_reader

        return open_by_reader(pipeline, file, file_format)
    file_format = file_format.but(sheet=file.sheet) if file.sheet else file_format
    return open_file(
        pipeline.archive.path(file.content), file.member or file.origin, file_format, pipeline.settings.limits
    )


def open_with_answers(
    pipeline: Pipeline, file: FileRecord, remembered: Lookup[str, str]
) -> tuple[Reader, FileFormat, list[Question]]:
    """Settle the reader's doubts one by one: by this file's answers, by its partner's, or by a question."""
    file_format = pipeline.settings.file_format(file.feed, file.partner).but(edition=EDITION)
    if any(given.feed == file.feed for given in pipeline.settings.processors.values()):
        from event_pipeline.workflow.processor_reading import with_reader

        file_format = with_reader(pipeline, file, file_format)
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
        file_format = file_format.then(doubt.options[question.choice])


def profile_of(
    pipeline: Pipeline,
    file: FileRecord,
    reader: Reader,
    file_format: FileFormat,
    profiler: Callable[[FileRecord, Reader, FileFormat], FileProfile],
) -> FileProfile:
    """A profile depends on no table, so it serves again when the file is planned again."""
    shelf, key = kept_by(pipeline).profiles, (file.content, file.sheet, file.member, file.origin, file.uri, file_format)
    if profile := shelf.get(key):
        return replace(profile, reader=reader)
    pipeline.progress(f"Profiling {file.uri}", 0, None)
    profile = profiler(file, reader, file_format)
    # A column's sample and tallies, and up to a count for each row's quarter of an hour.
    sizes = (_COLUMN_BYTES + sum(map(len, column.sketch.values)) for column in profile.columns.values())
    shelf.put(key, profile, sum(sizes) + min(8 * profile.rows * len(profile.columns), _MOST_QUARTER_BYTES))
    return profile


def keep_for_load(pipeline: Pipeline, file: FileRecord, trial: Trial) -> None:
    if rows := trial.whole:
        arrays = [*rows.chunk.cells.columns, *rows.columns.values()]
        size = sum(_ARRAY_BYTES + array.get_total_buffer_size() for array in arrays) + 2 * file.size
        kept_by(pipeline).trials.put((file.id, file.content), trial.conversion.again(rows), size)


def convert_for_load(pipeline: Pipeline, file: FileRecord, types: Lookup[str, ColumnType]) -> Conversion:
    """`convert`, without doing again what a trial on the very same terms has just done to every row."""
    assert file.terms and file.content
    tried = kept_by(pipeline).trials.get((file.id, file.content))
    if tried and tried.is_on(file.terms, types, pipeline.settings.table(file.table_name or "").key):
        pipeline.archive.path(file.content)  # no row loads unless it can be replayed
        return tried.again()
    return convert(pipeline, file, types)


def convert(pipeline: Pipeline, file: FileRecord, types: Lookup[str, ColumnType]) -> Conversion:
    """The file's rows on its stored terms."""
    assert file.terms
    reader = open_archived(pipeline, file, file.terms.file_format)
    if layout_of(reader.headers) != file.layout:
        raise UnreadableFile("its headers no longer read as they did when it was planned.")
    return Conversion(reader, file.terms, types, pipeline.settings.table(file.table_name or "").key)
