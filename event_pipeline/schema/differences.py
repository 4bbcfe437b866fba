"""All that differs between two states of a table: beyond its types, the descriptions, order and each rule."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from event_pipeline.schema.changes import (
    Change,
    DeclareTable,
    DescribeColumn,
    RebuildColumn,
    SetRules,
    apply_changes,
    in_order,
)
from event_pipeline.schema.ddl import describe_changes, diff_columns
from event_pipeline.schema.rules import OtherHeaders, Rules
from event_pipeline.schema.types import Column


class Described(Protocol):
    @property
    def doc(self) -> str: ...

    @property
    def other_headers(self) -> OtherHeaders | None: ...


def column_changes(old: Sequence[Column], new: Sequence[Column]) -> list[Change]:
    docs = {column.name: column.doc for column in old}
    described = (
        DescribeColumn(name=each.name, doc=each.doc) for each in new if docs.get(each.name, each.doc) != each.doc
    )
    return in_order(old, [*diff_columns(old, new), *described], [column.name for column in new])


def table_differences(old: Described | None, new: Described) -> list[str]:
    """Apart from the columns. `old` is None for a table's first version."""
    before, after, lines = old.other_headers if old else None, new.other_headers, []
    if before and after and before != after:
        lines.append(f"~ Other headers: {before} -> {after}")
    elif before != after:
        lines += describe_changes([DeclareTable(other_headers=after, doc=new.doc)])
    if old and old.doc != new.doc:
        lines.append(f"~ the table {_described(new.doc)}")
    return lines


def describe_in_detail(changes: Sequence[Change]) -> list[str]:
    """The changes to columns, with a line for each rule that differs."""
    lines: list[str] = []
    for change in changes:
        if isinstance(change, SetRules):
            lines += (f"~ {change.name} {said}" for said in _rule_differences(change.old, change.new))
        elif isinstance(change, DescribeColumn):
            lines.append(f"~ {change.name} {_described(change.doc)}")
        elif not isinstance(change, DeclareTable):
            lines += describe_changes([change])
    return lines


def _described(doc: str) -> str:
    return f'described as "{doc}"' if doc else "no longer described"


def _rule_differences(old: Rules, new: Rules) -> Iterator[str]:
    before, after = old.stated, new.stated
    for name in before | after:
        if name not in before:
            yield f"gains {name}: {after[name]}"
        elif name not in after:
            yield f"loses {name}: {before[name]}"
        elif name == "Values" and set(old.values) != set(new.values):
            yield from _only_in(new, old, "now allows")
            yield from _only_in(old, new, "no longer allows")
        elif before[name] != after[name]:
            yield f"{name}: {before[name]} -> {after[name]}"


def _only_in(rules: Rules, other: Rules, verb: str) -> Iterator[str]:
    shared = set(other.values)
    if values := tuple(value for value in rules.values if value not in shared):
        yield f"{verb} {Rules(values=values).stated['Values']}"


def with_rebuilds_in_place(columns: Sequence[Column], changes: Sequence[Change]) -> list[Change]:
    """Each rebuild with the place and description that its column has by then, since later moves count on them."""
    placed = list[Change]()
    for change in changes:
        if isinstance(change, RebuildColumn):
            before = apply_changes(columns, placed)
            place = [column.name for column in before].index(change.name)
            change = change.replace(after=before[place - 1].name if place else "", doc=before[place].doc)
        placed.append(change)
    return placed
