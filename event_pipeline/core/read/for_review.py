"""Gets ready what a plan's previews need before the first edit, and lets it go when a partner is forgotten."""

from collections.abc import Sequence
from contextlib import suppress

from event_pipeline.convert.trial import try_out
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read import excerpt_store
from event_pipeline.core.read.archived_files import convert, open_archived, open_as_told
from event_pipeline.core.read.cache import kept_by
from event_pipeline.core.read.file_profiles import profile_here, profile_key, profile_of
from event_pipeline.core.read.previews import Sampling, is_worth_storing, sampled
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import registry, tombstones
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.recent_cache import RecentCache
from event_pipeline.schema.types import TableTypes


class KeptForReview:
    """For one pass of planning. Previews show a plan's first file, so that one's profile and excerpt are stored."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._plans: set[str | None] = set()

    def offer(self, file: FileRecord) -> None:
        """A file that has just been planned."""
        pipeline, last = self._pipeline, kept_by(self._pipeline).last_profile
        if file.state is not State.HELD or file.plan_id in self._plans or not (last and file.read_spec):
            return
        self._plans.add(file.plan_id)
        key, profile = last
        if not is_worth_storing(file, profile.reader) or key != profile_key(pipeline, file, file.read_spec.file_format):
            return
        if not excerpt_store.has(pipeline.settings, key):
            with pipeline.ledger.read() as db:
                remembered = registry.answers_of(db, file.partner)
            # Opening it stores an excerpt for each way of reading that is tried.
            with suppress(PipelineError), Sampling(pipeline, RecentCache(0)):
                open_as_told(pipeline, file, remembered)
            excerpt_store.save(pipeline, key, profile)


def prepare_previews(pipeline: Pipeline, shown: Sequence[FileRecord], types: TableTypes) -> None:
    """Within a `Sampling`: brings these files' excerpts into memory, and casts them by their read specs."""
    for file in sampled(shown):
        if not (file.read_spec and file.read_spec.mapping.columns <= types.keys()):
            continue
        with suppress(PipelineError):  # the preview itself says what is wrong
            if file.state is State.HELD:
                file_format = file.read_spec.file_format
                profile_of(pipeline, file, open_archived(pipeline, file, file_format), file_format, profile_here)
            try_out(convert(pipeline, file, types))


def follow_erasures(pipeline: Pipeline) -> None:
    """Empties the caches if any process, on any machine, may have forgotten a partner since the last call."""
    kept = kept_by(pipeline)
    with pipeline.ledger.read() as db:
        mark = tombstones.erasure_mark(db)
    if mark != kept.erasures:
        kept.clear()
        excerpt_store.tidy(pipeline)
        kept.erasures = mark
