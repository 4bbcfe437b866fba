"""Opens an archived file as its partner's settings, answers and edits say, and converts it."""

from collections.abc import Mapping as Lookup
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from event_pipeline.convert.conversion import Conversion
from event_pipeline.convert.trial import Trial
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.cache import kept_by
from event_pipeline.core.read.excerpts import ARRAY_BYTES
from event_pipeline.core.read.previews import current_preview
from event_pipeline.errors import UnreadableFile
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.file_questions import about_reading
from event_pipeline.plans.mapping import ReadSpec, layout_of
from event_pipeline.plans.plan import Question
from event_pipeline.plans.readings import (
    StoredReading,
    applied,
    stored_readings,
)
from event_pipeline.readers.detection import open_file
from event_pipeline.readers.excluded_rows import leaving_out
from event_pipeline.readers.rows import Reader
from event_pipeline.readers.tables.row_batch import starts_with_names
from event_pipeline.schema.formats import EDITION, FileFormat
from event_pipeline.schema.types import TableTypes


@dataclass(frozen=True)
class Opened:
    reader: Reader
    file_format: FileFormat
    questions: list[Question]
    stored: StoredReading = field(default_factory=StoredReading)  # the partner's, by which it was opened
    about: frozenset[str] = frozenset()  # what its ambiguities were about


def open_archived(pipeline: Pipeline, file: FileRecord, file_format: FileFormat) -> Reader:
    whole, preview = partial(_open_whole, pipeline, file, file_format), current_preview()
    return preview.open(file, file_format, whole) if preview else whole()


def _open_whole(pipeline: Pipeline, file: FileRecord, file_format: FileFormat) -> Reader:
    assert file.content
    if file_format.reader:
        from event_pipeline.core.read.reader_processors import open_by_reader

        return leaving_out(
            open_by_reader(pipeline.archive, pipeline.settings, file, file_format), file_format.leave_out
        )
    file_format = file_format.replace(sheet=file.sheet) if file.sheet else file_format
    path, limits = pipeline.archive.path(file.content), pipeline.settings.limits
    return leaving_out(open_file(path, file.member or file.origin, file_format, limits), file_format.leave_out)


def open_as_told(pipeline: Pipeline, file: FileRecord, remembered: Lookup[str, str]) -> Opened:
    """By the settings, over those the partner's stored reading that fits best, and over that the file's own edits."""
    edited = file.edits.reading if file.edits else {}
    if file.earlier and file.earlier.is_exact:
        file_format = applied(file.earlier.read_spec.file_format, edited)
        return Opened(open_archived(pipeline, file, file_format), file_format, [])
    base = pipeline.settings.file_format(file.feed, file.partner).replace(edition=EDITION)
    if any(given.feed == file.feed for given in pipeline.settings.processors.values()):
        from event_pipeline.core.read.reader_processors import with_reader

        base = with_reader(pipeline.archive, pipeline.settings, file, base)
    tried = []
    for stored in stored_readings(remembered):
        with suppress(UnreadableFile):
            opened = _settle_ambiguities(pipeline, file, base, stored, remembered)
            if stored.fields.get("header_row") != 0 or not starts_with_names(opened.reader):
                tried.append(opened)
    best = max(tried, key=lambda each: each.stored.fit(each.reader.headers), default=None)
    if best and best.stored.fit(best.reader.headers) >= 0.5:
        return best
    return _settle_ambiguities(pipeline, file, base, StoredReading(), remembered)


def _settle_ambiguities(
    pipeline: Pipeline, file: FileRecord, base: FileFormat, stored: StoredReading, remembered: Lookup[str, str]
) -> Opened:
    """One by one: by this file's answers, by its partner's, or by a question."""
    edits = file.edits or Edits()
    file_format = applied(base, stored.fields | edits.reading)
    questions, met, about = list[Question](), set[str](), frozenset[str]()
    while True:
        reader = open_archived(pipeline, file, file_format)
        ambiguity = next((ambiguity for ambiguity in reader.ambiguities if ambiguity.kind not in met), None)
        if ambiguity is None:
            return Opened(reader, file_format, questions, stored, about)
        met.add(ambiguity.kind)
        about |= ambiguity.about
        question = about_reading(ambiguity)
        if edits.answers.get(ambiguity.kind) in ambiguity.options:
            questions.append(question := question.replace(answer=edits.answers[ambiguity.kind]))
        elif (known := stored.answer_to(ambiguity) or remembered.get(ambiguity.kind)) in ambiguity.options:
            question = question.replace(answer=known)
        else:
            questions.append(question)
        file_format = file_format.then(ambiguity.options[question.choice])


def keep_for_load(pipeline: Pipeline, file: FileRecord, trial: Trial) -> bool:
    """Whether its rows were kept."""
    if current_preview() or not (rows := trial.whole):
        return False
    arrays = [*rows.chunk.given.columns, *rows.columns.values()]
    size = sum(ARRAY_BYTES + array.get_total_buffer_size() for array in arrays) + 2 * file.size
    return kept_by(pipeline).trials.put((file.id, file.content), trial.conversion.again(rows), size)


def convert_for_load(pipeline: Pipeline, file: FileRecord, types: TableTypes) -> Conversion:
    """`convert`, without doing again what a trial with the very same read spec has just done to every row."""
    assert file.read_spec and file.content
    tried = kept_by(pipeline).trials.get((file.id, file.content))
    if tried and tried.is_on(file.read_spec, types, pipeline.settings.table(file.table_name or "").key):
        pipeline.archive.path(file.content)  # no row loads unless it can be replayed
        return tried.again()
    return convert(pipeline, file, types)


def convert(pipeline: Pipeline, file: FileRecord, types: TableTypes) -> Conversion:
    """The file's rows by its stored read spec."""
    assert file.read_spec
    reader = open_archived(pipeline, file, file.read_spec.file_format)
    if layout_of(reader.headers) != file.layout and not file.read_spec.mapping.unpivots(reader.headers):
        raise UnreadableFile("its headers no longer read as they did when it was planned.")
    return conversion_of(reader, file.read_spec, types, pipeline.settings.table(file.table_name or "").key)


def conversion_of(reader: Reader, read_spec: ReadSpec, types: TableTypes, key: Sequence[str]) -> Conversion:
    preview = current_preview()
    return (preview.conversion if preview else Conversion)(reader, read_spec, types, key)
