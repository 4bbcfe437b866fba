"""Matches one file's headers to another's, as if the other had made a table. Nothing is recorded."""

from pathlib import Path

from event_pipeline.convert.profiler import profile_file
from event_pipeline.errors import PipelineError, UnreadableFile
from event_pipeline.matching.columns import Match, SourceColumn, TargetColumn
from event_pipeline.matching.matcher import matcher_for
from event_pipeline.plans.fillable import source_column
from event_pipeline.readers.detection import open_file
from event_pipeline.schema.formats import EDITION, FileFormat
from event_pipeline.settings import Settings
from event_pipeline.values.profile import ColumnProfile


def compare_files(settings: Settings, target: Path, source: Path) -> Match:
    sources, targets = columns_of(settings, target, source)
    matcher = matcher_for(settings.matching.embedding_model, settings.home)
    return matcher.match(sources, targets, settings.matching.belongs_share)


def columns_of(settings: Settings, target: Path, source: Path) -> tuple[list[SourceColumn], list[TargetColumn]]:
    columns = _profiles(settings, target)
    types = {column.header: column.type for column in columns if column.filled}
    return (
        [source_column(column, types, settings.quarantine) for column in _profiles(settings, source)],
        [TargetColumn(column.header, column.sketch) for column in columns],
    )


def _profiles(settings: Settings, path: Path) -> list[ColumnProfile]:
    try:
        profile = profile_file(open_file(path, path.name, FileFormat(edition=EDITION), settings.limits), path.name)
    except UnreadableFile as error:
        raise PipelineError(f"{path}: {error}") from error
    return [profile.of(header) for header in profile.headers]
