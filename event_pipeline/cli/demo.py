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
import yaml
from pydantic import Field

from event_pipeline.api import Plan, Receipt
from event_pipeline.cli import output
from event_pipeline.cli.plan_page import show_ddl, show_mapping
from event_pipeline.cli.query import TABLE_ROWS, result_of
from event_pipeline.cli.receipts import SOME_FAILED, short_path, show_receipts
from event_pipeline.cli.results import show_table
from event_pipeline.cli.session import working
from event_pipeline.frozen import Frozen
from event_pipeline.plans.summaries import counted
from event_pipeline.settings import HOME_VARIABLE

SAMPLES = Path(__file__).with_name("samples")
DEMO_FOLDER = "event-pipeline-demo"
_DAGSTER_HOME = "DAGSTER_HOME"


class Step(Frozen):
    title: str
    file: str
    text: str
    meanings: dict[str, str] = Field(default_factory=dict)
    is_stranger: bool = False


class Story(Frozen):
    opening: str
    table: str
    steps: tuple[Step, ...]
    query_title: str
    query: str


@click.command()
@click.option("--yes", is_flag=True, help="Approve without pausing, as it does when there is no terminal.")
@output.json_option
@click.pass_context
def demo(context: click.Context, yes: bool, as_json: bool) -> None:
    """See the whole job on sample files.

    Each run makes a new home under ./event-pipeline-demo/, and touches nothing else.
    """
    story = Story.model_validate(yaml.safe_load((SAMPLES / "story.yaml").read_bytes()))
    pauses = not (yes or as_json) and sys.stdin.isatty() and sys.stdout.isatty()
    home = _new_home()
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        with own_dagster_instance():
            receipts = _Telling(story, home, pauses).tell()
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


class _Telling:
    def __init__(self, story: Story, home: Path, pauses: bool) -> None:
        self._story, self._home, self._pauses = story, home, pauses
        self._told_notes: set[str] = set()

    def tell(self) -> list[Receipt]:
        story, receipts = self._story, []
        output.say(story.opening)
        for number, step in enumerate(story.steps, 1):
            output.heading(f"{number}. {step.title}")
            receipts.append(receipt := self._tell_step(step))
            if receipt.status != "loaded" and not step.is_stranger:
                output.say("The rest of the demo builds on that file, so it stops here.")
                break
        else:
            self._show_query()
        return receipts

    def _tell_step(self, step: Step) -> Receipt:
        output.say(step.text)
        output.line()
        for line in (SAMPLES / step.file).read_text("utf-8").splitlines()[:2]:
            output.line(f"  {line}", dim=True)
        output.line()
        receipt = self._drop(step)
        plan = self._plan_of(receipt)
        if receipt.status == "loaded" and plan:
            output.say("Nobody was asked: every header surely matches a column, and the schema stays as it is.")
            for header, column in receipt.mapping.items():
                output.line(f"  {header} -> {column}")
            output.line()
        while receipt.status == "held" and plan:
            output.say(f"The file waits at the gate. Plan {receipt.plan} {plan.summary}.", fg="yellow")
            if step.is_stranger:
                output.say(f"Nothing of it is in {self._story.table}. The demo leaves that plan for you to decide.")
                return receipt
            if not (released := self._review(step, plan)):
                return receipt
            receipt, plan = released, self._plan_of(released)
        show_receipts([receipt])
        return receipt

    def _drop(self, step: Step) -> Receipt:
        path = self._home / "inbox" / step.file
        path.parent.mkdir(parents=True)
        shutil.copyfile(SAMPLES / step.file, path)
        with working(self._home) as home:
            [receipt] = home.ingest(path)
        return receipt

    def _plan_of(self, receipt: Receipt) -> Plan | None:
        if not receipt.plan:
            return None
        with working(self._home) as home:
            plan = home.plan(receipt.plan)
        for note in plan.notes:
            if note not in self._told_notes:
                output.say(note, "Note: ")
        self._told_notes.update(plan.notes)
        return plan

    def _review(self, step: Step, plan: Plan) -> Receipt | None:
        """None if the reader declines."""
        show_mapping(plan, in_brief=True)
        show_ddl(plan)
        output.line()
        table = self._story.table if plan.table != self._story.table else None
        suggested = {column.source: column.target for column in plan.columns}
        maps = {header: column for header, column in step.meanings.items() if table or suggested[header] != column}
        if table or maps:
            output.say("Knowing what the headers mean, a reviewer would correct the plan with:")
            for flag, value in [("--table", table)] * bool(table) + [
                ("--map", "=".join(each)) for each in maps.items()
            ]:
                output.line(f"  {flag} {shlex.quote(value or '')}")
        if not self._pauses:
            output.say("The demo approves it.")
        elif not click.confirm("Approve it?", default=True):
            return None
        with working(self._home) as home:
            return home.approve(plan, map=maps, table=table, by=None if self._pauses else f"{home.user} (demo)")[0]

    def _show_query(self) -> None:
        story = self._story
        output.heading(f"{len(story.steps) + 1}. {story.query_title}")
        with working(self._home) as home:
            [table] = [each for each in home.tables() if each.name == story.table]
        output.say(f"{table.name} is at version {table.version}, with {counted(table.rows, 'row')}.")
        output.line()
        for line in story.query.splitlines():
            output.line(f"  {line}", dim=True)
        output.line()
        with result_of(story.query, self._home) as relation:
            show_table(relation, TABLE_ROWS)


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
