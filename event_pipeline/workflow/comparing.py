"""Matches one file's headers to another's, as if the other had made a table. Nothing is recorded."""

from collections.abc import Mapping
from pathlib import Path

from event_pipeline.errors import PipelineError, UnreadableFile
from event_pipeline.loading.profiling import profile_file
from event_pipeline.matching.columns import Match, SourceColumn, TargetColumn
from event_pipeline.matching.matcher import matcher_for
from event_pipeline.reading.opening import open_file
from event_pipeline.schema.formats import FileFormat, ValueFormat
from event_pipeline.schema.types import ColumnType
from event_pipeline.settings import QuarantineSettings, Settings
from event_pipeline.values.fitting import fit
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


def source_column(
    column: ColumnProfile, types: Mapping[str, ColumnType], quarantine: QuarantineSettings
) -> SourceColumn:
    """`types` are those of the table's columns that have had values. Widening one counts as filling it."""
    unfit = {wanted for wanted in set(types.values()) if not _can_fill(column, wanted, quarantine)}
    return SourceColumn(column.header, column.sketch, frozenset(name for name in types if types[name] in unfit))


def _can_fill(column: ColumnProfile, wanted: ColumnType, quarantine: QuarantineSettings) -> bool:
    if column.filled and column.type.is_nested != wanted.is_nested and wanted.kind != "list":
        return False
    found = fit(column, wanted, ValueFormat())
    too_many = 2 * found.strays > column.filled or quarantine.is_exceeded(found.strays, column.rows)
    return not too_many and (found.type.kind == "text") == (wanted.kind == "text")


def _profiles(settings: Settings, path: Path) -> list[ColumnProfile]:
    try:
        profile = profile_file(open_file(path, path.name, FileFormat(), settings.limits), path.name)
    except UnreadableFile as error:
        raise PipelineError(f"{path}: {error}") from error
    return [profile.of(header) for header in profile.headers]
