"""Rules without their allowed values and patterns, which spell out what cells hold."""

from event_pipeline.schema.changes import AddColumn, Change, CreateTable, SetRules
from event_pipeline.schema.rules import RuleName, Rules
from event_pipeline.schema.types import Column

_STAND_IN = "as declared"


def without_values(rule: RuleName, text: str) -> str:
    return _STAND_IN if rule in ("Values", "Pattern") else text


def change_without_values(change: Change) -> Change:
    match change:
        case CreateTable():
            return change.replace(columns=tuple(map(_masked_column, change.columns)))
        case AddColumn():
            return change.replace(column=_masked_column(change.column))
        case SetRules():
            return change.replace(old=_masked(change.old, "as before"), new=_masked(change.new, _STAND_IN))
    return change


def _masked_column(column: Column) -> Column:
    return column.replace(rules=_masked(column.rules, _STAND_IN))


def _masked(rules: Rules, stand_in: str) -> Rules:
    return rules.replace(values=(stand_in,) if rules.values else (), pattern=rules.pattern and stand_in)
