"""The `demo` command: the packaged sample files go through the real assets, in a home of their own."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from itertools import count
from pathlib import Path

import click

from event_pipeline.api import Receipt
from event_pipeline.cli import output
from event_pipeline.cli.demo_story import read_story
from event_pipeline.cli.demo_telling import Telling
from event_pipeline.cli.receipts import SOME_FAILED, short_path
from event_pipeline.settings import HOME_VARIABLE

SAMPLES = Path(__file__).with_name("samples")
DEMO_FOLDER = "event-pipeline-demo"
_DAGSTER_HOME = "DAGSTER_HOME"


@click.command()
@click.option("--yes", is_flag=True, help="Approve without pausing, as it does when there is no terminal.")
@output.json_option
@click.pass_context
def demo(context: click.Context, yes: bool, as_json: bool) -> None:
    """See the whole job on sample files.

    Each run makes a new home under ./event-pipeline-demo/, and writes nothing else but the embedding model's cache.
    """
    pauses = not (yes or as_json) and sys.stdin.isatty() and sys.stdout.isatty()
    home = _new_home()
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        with own_dagster_instance():
            receipts = Telling(SAMPLES, home, pauses).tell(read_story(SAMPLES))
        _show_way_to_ui(home, receipts)
    if as_json:
        output.print_json({"home": str(home), "receipts": [receipt.model_dump(mode="json") for receipt in receipts]})
    if any(receipt.status == "failed" for receipt in receipts):
        context.exit(SOME_FAILED)


def _new_home() -> Path:
    """An earlier one is never reused or emptied: the UI may have it open, or somebody may have built on it."""
    folder = Path.cwd() / DEMO_FOLDER
    folder.mkdir(exist_ok=True)
    numbers = count(1)
    while True:
        with suppress(FileExistsError):
            (home := folder / str(next(numbers))).mkdir()
            return home


@contextmanager
def own_dagster_instance() -> Iterator[None]:
    """The demo's runs do not belong among those of the user's instance."""
    users = os.environ.pop(_DAGSTER_HOME, None)
    try:
        yield
    finally:
        if users is not None:
            os.environ[_DAGSTER_HOME] = users


def _show_way_to_ui(home: Path, receipts: list[Receipt]) -> None:
    output.heading("Look around")
    start = f"{HOME_VARIABLE}={shlex.quote(short_path(str(home)))} {program()}"
    output.say("Open the same runs and tables in the Dagster UI:")
    output.line(f"  {f'{_DAGSTER_HOME}= ' if os.environ.get(_DAGSTER_HOME) else ''}{start} up")
    for receipt in receipts:
        if receipt.status == "held":
            output.say("Review the plan that still waits:")
            output.line(f"  {start} plan {receipt.plan}")


def program() -> str:
    """`make demo` runs it from a virtual environment that is not on the PATH."""
    beside_python = Path(sys.executable).with_name("event-pipeline")
    is_elsewhere = not shutil.which("event-pipeline") and beside_python.exists()
    return shlex.quote(short_path(str(beside_python))) if is_elsewhere else "event-pipeline"
