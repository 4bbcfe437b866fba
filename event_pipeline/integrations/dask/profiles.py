"""Profiles a pass's files on the workers, ahead of the planner."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from event_pipeline.convert.profiler import profile_file
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.table_choice import Router
from event_pipeline.core.read.archived_files import open_archived, open_as_told
from event_pipeline.integrations.dask.cluster import is_for_workers, outcome, workers_of
from event_pipeline.ledger import registry
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.mapping import layout_of
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.readers.rows import Reader
from event_pipeline.schema.formats import FileFormat


class Profiler:
    """For one pass of planning. A file that was not announced, such as a dry run's, is profiled in this process."""

    def __init__(self, pipeline: Pipeline, router: Router, upcoming: Sequence[FileRecord]) -> None:
        self._pipeline, self._router = pipeline, router
        self._waiting = deque(file for file in upcoming if is_for_workers(pipeline.settings, file))
        self._places = {file.id: place for place, file in enumerate(self._waiting)}
        self._running: dict[tuple[int, FileFormat], Any] = {}

    def __call__(self, file: FileRecord, reader: Reader, file_format: FileFormat) -> FileProfile:
        if (place := self._places.get(file.id)) is not None:
            workers = workers_of(self._pipeline)
            future = self._running.get((file.id, file_format)) or workers.submit(profile, file, file_format)
            self._running = {key: each for key, each in self._running.items() if self._places[key[0]] > place}
            while self._waiting and len(self._running) < workers.most_ahead:
                later = self._waiting.popleft()
                if self._places[later.id] > place and (its_format := self._format_if_new(later)):
                    self._running[later.id, its_format] = workers.submit(profile, later, its_format)
            if found := outcome(self._pipeline, future, file):
                return replace(found, reader=reader)
        return profile_file(reader, file.uri, file_format.edition)

    def _format_if_new(self, file: FileRecord) -> FileFormat | None:
        """A guess at whether the planner will ask for its profile. A wrong one costs only time."""
        with self._pipeline.ledger.read() as db:
            remembered = registry.answers_of(db, file.partner)
        try:
            opened = open_as_told(self._pipeline, file, remembered)
            reader, file_format = opened.reader, opened.file_format
            layout = layout_of(reader.headers)
            table = self._router.settled_table(file, layout)
        except Exception:  # the planner meets it again in this file's turn, and must not blame another
            return None
        is_known = table and table.mapping_for(file.partner, layout) and not (file.replan or file.edits)
        return None if is_known else file_format


def profile(pipeline: Pipeline, file: FileRecord, file_format: FileFormat) -> FileProfile:
    """On a worker. The reader stays there."""
    return replace(
        profile_file(open_archived(pipeline, file, file_format), file.uri, file_format.edition),
        reader=cast(Reader, None),
    )
