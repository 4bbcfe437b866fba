"""Opens the home for one command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import click

from event_pipeline.api import Home
from event_pipeline.cli.progress import shown_progress
from event_pipeline.defs.runner import DagsterRunner
from event_pipeline.errors import UsageError


def warn(message: str) -> None:
    """Not by `click.echo`, which would write past the progress line's stream, and so into that line."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def working(path: Path | None = None) -> Iterator[Home]:
    """Print results after it ends: meanwhile standard output is diverted, so that no library can write there."""
    with (
        redirect_stdout(sys.stderr),
        shown_progress() as progress,
        Home(path, runner=DagsterRunner(), progress=progress, warn=warn) as home,
    ):
        try:
            yield home
        except UsageError as error:
            raise click.UsageError(str(error)) from None
