"""Plays the demo's story in a home, and reports what becomes of each file."""

import shlex
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import click

from event_pipeline.api import Home, Plan, Receipt
from event_pipeline.cli import output
from event_pipeline.cli.demo_story import Act, Step
from event_pipeline.cli.plan_page import show_ddl, show_mapping
from event_pipeline.cli.query import TABLE_ROWS, result_of
from event_pipeline.cli.receipts import show_receipts
from event_pipeline.cli.results import show_table
from event_pipeline.cli.session import working
from event_pipeline.plans.summaries import counted
from event_pipeline.schema.types import OTHER

_LINES_OF_A_FILE = 2


class Telling:
    def __init__(self, samples: Path, home: Path, pauses: bool) -> None:
        self._samples, self._home, self._pauses = samples, home, pauses
        self._numbers = count(1)
        self._receipts: list[Receipt] = []
        self._told_notes: set[str] = set()

    def tell(self, story: Sequence[Act]) -> list[Receipt]:
        for place, act in enumerate(story):
            if place:
                output.line()
            if not self._tell_act(act):
                output.say("The rest of the demo builds on that step, so it stops here.")
                break
        return self._receipts

    def _tell_act(self, act: Act) -> bool:
        """Whether it reached its end."""
        output.say(act.opening)
        if act.declaration and not self._declare(act.table, act.declaration):
            return False
        for step in act.steps:
            self._receipts.append(receipt := self._tell_step(act, step))
            if receipt.status != "loaded" and not step.is_stranger:
                return False
        self._show_queries(act)
        return True

    def _declare(self, table: str, step: Step) -> bool:
        self._introduce(step)
        self._copy(step, "prompts")
        with working(self._home) as home:
            plan = home.declare(table)
        output.say(f"Plan {plan.id} {plan.summary}.", fg="yellow")
        if not self._is_agreed():
            return False
        with working(self._home) as home:
            home.approve(plan, by=self._reviewer(home))
        return True

    def _tell_step(self, act: Act, step: Step) -> Receipt:
        self._introduce(step, _LINES_OF_A_FILE)
        receipt = self._drop(act, step)
        plan = self._plan_of(receipt)
        if receipt.status == "loaded" and plan:
            output.say("Nobody was asked: the matcher is sure of every header, and the schema stays as it is.")
            for header, column in receipt.mapping.items():
                output.line(f"  {header} -> {column or OTHER.name}")
            output.line()
        while receipt.status == "held" and plan:
            output.say(f"The file waits at the gate. Plan {receipt.plan} {plan.summary}.", fg="yellow")
            if step.is_stranger:
                output.say(f"Nothing of it is in {act.table}. The demo leaves that plan for you to decide.")
                return receipt
            if not (released := self._review(act, step, plan)):
                return receipt
            receipt, plan = released, self._plan_of(released)
        show_receipts([receipt])
        return receipt

    def _drop(self, act: Act, step: Step) -> Receipt:
        path = self._copy(step, "inbox")
        with working(self._home) as home:
            [receipt] = home.ingest(path, table=act.table if act.declaration else None)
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

    def _review(self, act: Act, step: Step, plan: Plan) -> Receipt | None:
        """None if the reader declines."""
        show_mapping(plan, in_brief=True)
        show_ddl(plan)
        output.line()
        table = act.table if plan.table != act.table else None
        suggested = {column.source: column.target for column in plan.columns}
        maps = {header: column for header, column in step.meanings.items() if table or suggested[header] != column}
        if table or maps:
            output.say("Knowing what the headers mean, a reviewer would correct the plan with:")
            for flag, value in [("--table", table)] * bool(table) + [
                ("--map", "=".join(each)) for each in maps.items()
            ]:
                output.line(f"  {flag} {shlex.quote(value or '')}")
        if not self._is_agreed():
            return None
        with working(self._home) as home:
            return home.approve(plan, map=maps, table=table, by=self._reviewer(home))[0]

    def _is_agreed(self) -> bool:
        if self._pauses:
            return click.confirm("Approve it?", default=True)
        output.say("The demo approves it.")
        return True

    def _reviewer(self, home: Home) -> str | None:
        return None if self._pauses else f"{home.user} (demo)"

    def _show_queries(self, act: Act) -> None:
        self._heading(act.query_title)
        with working(self._home) as home:
            [table] = [each for each in home.tables() if each.name == act.table]
        output.say(f"{table.name} is at version {table.version}, with {counted(table.rows, 'row')}.")
        for query in act.queries:
            _quote(query.splitlines())
            with result_of(query, self._home) as relation:
                show_table(relation, TABLE_ROWS)

    def _introduce(self, step: Step, lines: int | None = None) -> None:
        self._heading(step.title)
        output.say(step.text)
        _quote((self._samples / step.file).read_text("utf-8").splitlines()[:lines])

    def _heading(self, title: str) -> None:
        output.heading(f"{next(self._numbers)}. {title}")

    def _copy(self, step: Step, folder: str) -> Path:
        path = self._home / folder / step.file
        path.parent.mkdir(parents=True, exist_ok=True)
        return shutil.copyfile(self._samples / step.file, path)


def _quote(lines: Sequence[str]) -> None:
    output.line()
    for line in lines:
        output.line(f"  {line}".rstrip(), dim=True)
    output.line()
