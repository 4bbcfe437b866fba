"""Keeps a file that provokes a bug, or kills its process, from blocking its batch for ever."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from event_pipeline.core.failures.retries import failed
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import UnreadableFile
from event_pipeline.ledger import batches, files
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.settings import Settings

DEATHS_BEFORE_SCREENING = 2
START_METHOD = "spawn"

# Does to one file, in another process, all that a step would, and stores nothing.
Rehearsal = Callable[[Pipeline, FileRecord], None]


@contextmanager
def screened(
    pipeline: Pipeline, batch: str, step: str, states: tuple[State, ...], rehearsal: Rehearsal
) -> Iterator[bool]:
    """Count the processes that die in this step, and say if it is many. That alone blames no file: kills happen."""
    tally = pipeline.settings.state / "attempts" / f"{batch}.{step}".replace("/", "_")
    tally.parent.mkdir(exist_ok=True)
    with tally.open("ab") as marks:
        deaths = marks.tell()
        marks.write(b".")
    try:
        if deaths >= DEATHS_BEFORE_SCREENING:
            _screen(pipeline, batch, states, rehearsal)
        yield deaths >= DEATHS_BEFORE_SCREENING
    finally:
        tally.unlink(missing_ok=True)


def _screen(pipeline: Pipeline, batch: str, states: tuple[State, ...], rehearsal: Rehearsal) -> None:
    """Read the files in another process, and fail each one that it dies on."""
    with pipeline.ledger.read() as db:
        suspects = files.find(db, batch=batch, state=states)
    context: Any = multiprocessing.get_context(START_METHOD)
    while suspects:
        heard, told = context.Pipe(duplex=False)
        child = context.Process(target=_rehearse, args=(pipeline.settings, rehearsal, suspects, told))
        child.start()
        told.close()
        reached = None
        with heard, suppress(EOFError):
            while True:
                reached = heard.recv()
                pipeline.progress("Looking for the file that stops the run", reached or 0, len(suspects))
        child.join()
        if reached is None:
            return
        fault = UnreadableFile(
            f"reading it kills the process (exit code {child.exitcode}), perhaps for want of memory. "
            "Split it or give the process more, and ingest it again."
        )
        with pipeline.ledger.write() as db:
            files.save(db, [failed(suspects[reached], fault)])
            batches.touch(db, [batch])
        suspects = suspects[reached + 1 :]


def _rehearse(settings: Settings, rehearsal: Rehearsal, suspects: list[FileRecord], told: Connection) -> None:
    pipeline = Pipeline(settings.replace(llm=None))
    for place, file in enumerate(suspects):
        told.send(place)
        # The run itself deals with any error that can be caught.
        with suppress(Exception):
            rehearsal(pipeline, file)
    told.send(None)
