"""Gives an archived file's profile. It depends on no table, so it serves again when the file is planned again."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice

from event_pipeline.convert.profiler import profile_file, with_derived
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read import excerpt_store
from event_pipeline.core.read.cache import kept_by
from event_pipeline.core.read.excerpt_store import Key
from event_pipeline.core.read.excerpts import Excerpt
from event_pipeline.core.read.previews import (
    Sampling,
    current_preview,
    current_sampling,
    is_worth_storing,
    with_chunks,
)
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.derivations import Derivation
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.readers.rows import Reader
from event_pipeline.schema.formats import FileFormat
from event_pipeline.schema.names import header_key

_COLUMN_BYTES, _MAX_QUARTER_BYTES = 16 << 10, 16 << 20
_HEADERS_PROFILED_AT_ONCE = 40


def profile_key(pipeline: Pipeline, file: FileRecord, file_format: FileFormat) -> Key:
    return *excerpt_store.key_of(pipeline.settings, file, file_format), file.uri


def profile_of(
    pipeline: Pipeline,
    file: FileRecord,
    reader: Reader,
    file_format: FileFormat,
    profiler: Callable[[FileRecord, Reader, FileFormat], FileProfile],
) -> FileProfile:
    kept, key = kept_by(pipeline), profile_key(pipeline, file, file_format)

    def make() -> FileProfile:
        if stored := excerpt_store.load(pipeline.settings, key):
            return replace(stored, reader=reader)
        pipeline.progress(f"Profiling {file.uri}", 0, None)
        profile, preview = profiler(file, reader, file_format), current_preview()
        if preview and not preview.is_partial and is_worth_storing(file, reader):
            excerpt_store.save(pipeline, key, detached(profile))
        return profile

    if not (profile := kept.profiles.get(key)):
        profile = _reused(pipeline, key, make)
        if not current_preview():
            kept.profiles.put(key, detached(profile), _size(profile))
    if not current_preview():
        kept.last_profile = key, detached(profile)
    return replace(profile, reader=reader)


def profile_here(file: FileRecord, reader: Reader, file_format: FileFormat) -> FileProfile:
    return profile_file(reader, file.uri, file_format.edition)


def with_transforms(
    pipeline: Pipeline, file: FileRecord, file_format: FileFormat, plain: FileProfile, wanted: Mapping[str, Derivation]
) -> FileProfile:
    """`with_derived`, for a plan: the reader of what it gives may have no rows."""
    if all(plain.derivation(label) == derived for label, derived in wanted.items()):
        return plain
    sampling, key = current_sampling(), (*profile_key(pipeline, file, file_format), repr(wanted))
    if sampling and not (sampling.has_all_rows and len(plain.headers) <= _HEADERS_PROFILED_AT_ONCE):
        return _reused(pipeline, key, partial(with_derived, plain, wanted, partial(_as_unshaped, sampling, plain)))
    return _reused(pipeline, key, partial(with_derived, plain, wanted))


def detached(profile: FileProfile) -> FileProfile:
    """It holds on to no file."""
    return replace(profile, reader=Excerpt.without_rows(profile.reader))


def _reused(pipeline: Pipeline, key: Key, make: Callable[[], FileProfile]) -> FileProfile:
    """Previews keep what they work out. What a sample gave serves only another sample, and marks it as partial too."""
    recent, sampling, preview = kept_by(pipeline).recent, current_sampling(), current_preview()
    profile: FileProfile | None = recent.get(key)
    if not profile and sampling and (profile := recent.get((key, "partial"))):
        sampling.is_partial = True
    if not profile:
        profile = make()
        if preview:
            recent.put((key, "partial") if preview.is_partial else key, detached(profile), _size(profile))
    return profile


def _as_unshaped(sampling: Sampling, plain: FileProfile, reader: Reader, path: str, edition: int) -> FileProfile:
    """For a file whose rows a transform changes. The profiles of all its rows stand in for those of the rest."""
    sampling.is_partial = True
    fresh = [header for header in reader.headers if header_key(header) not in plain.columns]
    first = list(islice(reader.chunks(), 1))  # an unpivot makes many rows of a few
    narrow = [replace(chunk, given=chunk.given.select(fresh)) for chunk in first]
    own = profile_file(with_chunks(reader, narrow.__iter__, headers=fresh), path, edition)
    columns, rows = {**plain.columns, **own.columns}, own.rows and plain.rows
    return replace(plain, reader=with_chunks(reader, first.__iter__), columns=columns, rows=rows, filtered=own.filtered)


def _size(profile: FileProfile) -> int:
    """A column's sample and tallies, and up to a count for each row's quarter of an hour."""
    sizes = (_COLUMN_BYTES + sum(map(len, column.sketch.values)) for column in profile.columns.values())
    return sum(sizes) + min(8 * profile.rows * len(profile.columns), _MAX_QUARTER_BYTES)
