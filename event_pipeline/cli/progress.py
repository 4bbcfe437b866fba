"""One line on a terminal's standard error that says what is being done, and is gone afterwards."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from event_pipeline.cli.text import printable
from event_pipeline.core.pipeline import Progress


@contextmanager
def shown_progress() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    console, spinner = Console(stderr=True), Spinner("dots")
    live = Live(spinner, console=console, transient=True, refresh_per_second=8, redirect_stdout=False)

    stage = ""

    def show(what: str, done: int, total: int | None) -> None:
        nonlocal stage
        if total:
            text = f"{what}: {done:,} of {total:,}"
            # The count stays in sight while single files report their own steps.
            stage = f"{text}. " if done + 1 < total else ""
        else:
            text = f"{stage}{what}: {done:,}" if done else stage + what
        spinner.update(text=Text(_without_middle(printable(text), console.width - 3)))
        live.start()

    try:
        yield show
    finally:
        live.stop()


def _without_middle(text: str, length: int) -> str:
    """A long path loses its folders and keeps its name."""
    start = length // 2
    return text if len(text) <= length else f"{text[:start]}…{text[start + 1 - length :]}"
