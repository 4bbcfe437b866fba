"""A plan as callers see it, and the results that carry one."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from event_pipeline.core.views.plans import PlanView, plan_view
from event_pipeline.core.views.receipts import Receipt
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.plans import Decision
from event_pipeline.plans.plan import ModelUse, PlannedColumn, Preview, Question
from event_pipeline.plans.summaries import approve_command, subject, summary
from event_pipeline.plugins import Impact
from event_pipeline.schema.ddl import describe_changes
from event_pipeline.settings import Settings


@dataclass(frozen=True, repr=False)
class Plan:
    """What is proposed for some files, or a repair, as it stood when it was read."""

    id: str
    kind: str  # load, or the repair's name
    status: str  # pending, approved, rejected, applied or outdated; proposed, if it is not stored
    table: str
    tables: tuple[str, ...]  # `forget` may concern several
    version: int  # of the table that it was made for; 0 before that exists
    partner: str
    subject: str  # partner -> table
    summary: str  # follows "It"
    warning: str
    created_at: datetime
    columns: tuple[PlannedColumn, ...]
    mapping: dict[str, str | None]  # each header's column; None if it is skipped
    fields: tuple[str, ...]  # the table's, if it is declared
    questions: tuple[Question, ...]  # with those that are answered
    notes: tuple[str, ...]
    account: dict[str, tuple[str, ...]]  # what `forget` erases and leaves, as lines under headings
    diff: list[str]
    ddl: list[str]
    impacts: list[Impact]  # on the integrations, and on what the settings need
    preview: Preview
    llm: ModelUse | None
    waiting: list[Receipt]
    decisions: list[Decision]
    successor: str | None  # the plan that its files went on to
    command: str  # that approves it

    def __repr__(self) -> str:
        return f"<Plan {self.id}, {self.status}: {self.subject}. It {self.summary}.>"

    @property
    def unsure(self) -> list[PlannedColumn]:
        return [column for column in self.columns if column.decision == "ask"]

    @property
    def open_questions(self) -> list[Question]:
        return [question for question in self.questions if question.answer is None]

    def as_json(self) -> dict[str, Any]:
        """As `plan --json` prints it."""
        plain = ("id", "table", "version", "partner", "kind", "warning", "status", "summary")
        return {name: getattr(self, name) for name in plain} | {
            "created_at": self.created_at.isoformat(),
            "ddl": self.ddl,
            **{impact.key: impact.as_json() for impact in self.impacts},
            "diff": self.diff,
            "columns": [column.model_dump(mode="json") for column in self.columns],
            "questions": [question.model_dump(mode="json", exclude={"answer"}) for question in self.open_questions],
            "answers": {question.id: question.answer for question in self.questions if question.answer},
            "llm": self.llm.model_dump() if self.llm else None,
            "notes": list(self.notes),
            **({"account": {part: list(lines) for part, lines in self.account.items()}} if self.account else {}),
            "preview": self.preview.model_dump(mode="json"),
            "files": [receipt.file for receipt in self.waiting],
            "decisions": [
                {
                    "verdict": each.verdict,
                    "by": each.decided_by,
                    "at": each.decided_at.isoformat(),
                    "reason": each.reason,
                    "failure": each.failure,
                }
                for each in self.decisions
            ],
        }


@dataclass(frozen=True)
class Trial:
    """What would become of a file. The status `loaded` means that it would load unasked."""

    receipt: Receipt
    plan: Plan | None


class Approval(list[Receipt]):
    """The receipts of the files that an approval concerned, or set free."""

    def __init__(self, receipts: Iterable[Receipt] = (), repair: Plan | None = None, runs_remain: bool = False) -> None:
        super().__init__(receipts)
        # If a repair was approved: its plan, now applied, or the pending one that the edits have led to.
        self.repair = repair
        # Dagster may still hold runs that show a forgotten partner.
        self.runs_remain = runs_remain


@dataclass(frozen=True)
class Replayed:
    gains: list[tuple[Receipt, int]]  # each file's receipt, and how many rows it gained
    plan: Plan | None  # nothing was loaded, and this plan waits


def read_plan(ledger: Ledger, settings: Settings, plan_id: str) -> Plan:
    return plan_of(plan_view(ledger, settings, plan_id))


def plan_of(view: PlanView) -> Plan:
    plan = view.plan
    return Plan(
        id=view.id,
        kind=plan.repair.kind if plan.repair else "load",
        status="outdated" if view.is_outdated else view.status,
        table=plan.table,
        tables=plan.tables,
        version=plan.version,
        partner=plan.partner,
        subject=subject(plan),
        summary=summary(plan),
        warning=plan.repair.warning if plan.repair else "",
        created_at=view.created_at,
        columns=plan.columns,
        mapping={entry.source: entry.column for entry in plan.mapping.entries},
        fields=plan.fields,
        questions=plan.questions,
        notes=plan.notes,
        account=plan.repair.account if plan.repair else {},
        diff=describe_changes(plan.changes),
        ddl=plan.ddl,
        impacts=view.impacts(),
        preview=plan.preview,
        llm=plan.suggestion.llm if plan.suggestion else None,
        waiting=view.waiting,
        decisions=view.decisions,
        successor=view.successor,
        command=approve_command(plan),
    )
