"""What is done to each file in another process, to find the one that keeps killing a step."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from event_pipeline.core.failures import bugs
from event_pipeline.core.failures.poison import screened
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.planner import Planner
from event_pipeline.core.read.archived_files import convert
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.schema.changes import apply_changes
from event_pipeline.schema.types import TableTypes


@contextmanager
def surviving(pipeline: Pipeline, batch: str, step: str) -> Iterator[None]:
    """For a step that reads archived files."""
    with bugs.deferring(), screened(pipeline, batch, step, (State.ARCHIVED, State.HELD, State.RELEASED), _read):
        yield


def _read(pipeline: Pipeline, file: FileRecord) -> None:
    proposal = Planner(pipeline).propose(file)
    columns = pipeline.table_state(proposal.file.table_name or "").columns
    columns = apply_changes(columns, proposal.plan.changes if proposal.plan else ())
    deque(convert(pipeline, proposal.file, TableTypes(columns)), maxlen=0)
