"""Says in a few words why a plan waits, and how to settle it."""

import shlex
from collections import Counter

from event_pipeline.plans.plan import Plan, Question

# Follows the summary of a plan that is listed before it has been made again.
OUTDATED = " (out of date: opening it plans it again)"

_ACTIONS = {
    "add_column": "adds",
    "promote_column": "widens",
    "rebuild_column": "rebuilds",
    "rename_column": "renames",
    "drop_column": "retires",
}


def summary(plan: Plan) -> str:
    """What is to be decided. It holds no cell values."""
    if plan.repair:
        return plan.repair.summary
    counts: Counter[str] = Counter(change.action for change in plan.changes)
    parts = [f"creates {plan.table}"] if counts["create_table"] else []
    parts += [f"{verb} {counted(counts[action], 'column')}" for action, verb in _ACTIONS.items() if counts[action]]
    if plan.unsure:
        parts.append(f"is unsure of {counted(len(plan.unsure), 'header')}")
    if plan.open_questions:
        parts.append(f"asks {counted(len(plan.open_questions), 'question')}")
    return ", ".join(parts) or "changes no column"


def subject(plan: Plan) -> str:
    return " -> ".join(filter(None, (plan.partner, ", ".join(plan.shown_tables))))


def approve_command(plan: Plan) -> str:
    needed = (question for question in plan.open_questions if question.suggested is None)
    flags = "".join(f" --answer {shlex.quote(f'{question.id}={_example(question)}')}" for question in needed)
    return f"event-pipeline approve {plan.id}{flags}"


def _example(question: Question) -> str:
    """People paste the command as it is, so it is never an answer that doubles rows or turns them into text."""
    return next((option for option in ("add_new", "quarantine") if option in question.options), question.options[0])


def why_held(plan: Plan) -> str:
    # Bad rows may only follow from what a question about a type assumes.
    first = sorted(plan.open_questions, key=lambda question: question.kind not in ("strays", "type"))[:2]
    asked = "".join(f" {question.text}" for question in first)
    return f"its plan {summary(plan)}.{asked} See it with: event-pipeline plan {plan.id}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
