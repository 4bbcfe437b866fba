"""Matches one file's headers to a sample file's with no model and no ledger, whose imports would slow `match`."""

from pathlib import Path

from event_pipeline.convert.profiler import profile_file
from event_pipeline.errors import PipelineError, UnreadableFile
from event_pipeline.matching.columns import Match, SourceColumn, TargetColumn
from event_pipeline.matching.matcher import matcher_for
from event_pipeline.plans.fillable import Fillable
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.readers.detection import open_file
from event_pipeline.schema.formats import EDITION, FileFormat
from event_pipeline.settings import Settings


def is_sample(target: str | Path) -> bool:
    """And not a table's name or an intent."""
    return Path(target).suffix.lower() != ".md" and Path(target).exists() and not Path(target).is_dir()


def compare_files(settings: Settings, target: Path, source: Path) -> Match:
    sources, targets = columns_of(settings, target, source)
    matcher = matcher_for(settings.matching.embedding_model, settings.home)
    return matcher.match(sources, targets, settings.matching.belongs_share)


def columns_of(settings: Settings, target: Path, source: Path) -> tuple[list[SourceColumn], list[TargetColumn]]:
    return profiled_columns(settings, profile_at(settings, target), profile_at(settings, source))


def profiled_columns(
    settings: Settings, target: FileProfile, source: FileProfile
) -> tuple[list[SourceColumn], list[TargetColumn]]:
    columns = [target.of(header) for header in target.headers]
    fillable = Fillable({column.header: column.type for column in columns if column.filled}, settings.quarantine)
    return (
        [fillable.source(source.of(header)) for header in source.headers],
        [TargetColumn(column.header, column.sketch) for column in columns],
    )


def profile_at(settings: Settings, path: Path, file_format: FileFormat | None = None) -> FileProfile:
    if not path.exists() or path.is_dir():
        raise PipelineError(f"{path}: there is no such file.")
    file_format = (file_format or FileFormat()).replace(edition=EDITION)
    try:
        return profile_file(open_file(path, path.name, file_format, settings.limits), path.name)
    except UnreadableFile as error:
        raise PipelineError(f"{path}: {error}") from error
