"""Opens the home for one command."""

import getpass
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stdout, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

import click

from event_pipeline import plugins
from event_pipeline.cli.progress import shown_progress
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.settings import Settings, load_settings

if TYPE_CHECKING:
    from event_pipeline.core.intake.arrivals import Offer
    from event_pipeline.core.views.receipts import Receipt

_RUNNER = "event_pipeline.defs.in_process"


class _ScratchState(Settings):
    scratch: Path

    @property
    def state(self) -> Path:
        return self.scratch


@contextmanager
def working(home: Path | None = None, *, read_only: bool = False) -> Iterator[Pipeline]:
    """Print results after it ends: meanwhile standard output is diverted, so that no library can write there."""
    settings = load_settings(home)
    with ExitStack() as stack:
        if read_only and not settings.state.exists() and not settings.storage.ledger:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            settings = _ScratchState(**dict(settings), scratch=scratch)
        stack.enter_context(redirect_stdout(sys.stderr))
        progress = stack.enter_context(shown_progress())
        pipeline = Pipeline(settings, progress=progress)
        stack.callback(pipeline.ledger.engine.dispose)
        yield pipeline


def around_work(pipeline: Pipeline) -> AbstractContextManager[None]:
    return plugins.around_work(pipeline, partial(click.echo, err=True))


def ingest_in_dagster(pipeline: Pipeline, offers: Sequence["Offer"], approver: str | None) -> list["Receipt"]:
    from event_pipeline.core.intake.arrivals import register

    intake = register(pipeline, offers)
    if intake.batches and _RUNNER not in sys.modules:
        _archive_while_importing(pipeline, intake.batches[0])
    from event_pipeline.core.ingest import run_intake

    return run_intake(pipeline, intake, approver, run_in_dagster)


def run_in_dagster(pipeline: Pipeline, batch: str) -> None:
    pipeline.progress("Starting a run", 0, None)
    from event_pipeline.defs.in_process import run_batch

    run_batch(pipeline, batch)


def _archive_while_importing(pipeline: Pipeline, batch: str) -> None:
    """Importing Dagster takes one core for as long as archiving a gigabyte takes the other."""
    from event_pipeline.core.intake.arrivals import archive_early

    def warm_up() -> None:
        with suppress(Exception):
            import_module(_RUNNER).warm_up(pipeline)

    importer = Thread(target=warm_up, name="imports", daemon=True)
    importer.start()
    # Whatever fails on either thread is done again by the run, which records and reports it.
    archive_early(pipeline, batch)
    importer.join()


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
