"""Changes as people read them: Spark's Iceberg SQL, and short diff lines."""

import re
from collections.abc import Iterator, Sequence

from event_pipeline.schema.changes import (
    AddColumn,
    Change,
    ColumnChange,
    CreateTable,
    DeclareTable,
    DescribeColumn,
    DropColumn,
    MoveColumn,
    PromoteColumn,
    RebuildColumn,
    RenameColumn,
    SetRules,
    retype,
)
from event_pipeline.schema.types import LINEAGE, Column, ColumnType

_SQL_TYPES = {
    "long": "BIGINT",
    "text": "STRING",
    "time": "STRING",
    "timestamp": "TIMESTAMP_NTZ",
    "timestamptz": "TIMESTAMP",
    "map": "MAP<STRING, STRING>",
}
_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"})
_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_]*")
_KEYWORDS = frozenset(
    """
    all and anti any as authorization both call case cast check collate collation column constraint create cross
    current_date current_time current_timestamp current_user distinct else end escape except execute false fetch filter
    for foreign from full grant group having in inner intersect into is join lateral leading left minus natural not null
    offset on only or order outer overlaps primary recursive references right select semi session_user some sql table
    then time to trailing true union unique unknown user using when where with
    """.split()  # noqa: SIM905
)


def render_ddl(table: str, changes: Sequence[Change]) -> list[str]:
    """One statement for each change. A rebuild takes two, and a promotion one for each nested field it touches."""
    name = ".".join(map(_identifier, table.split(".")))
    statements = []
    for change in changes:
        if isinstance(change, CreateTable):
            columns = ",\n".join(f"  {_definition(column)}" for column in (*change.columns, *LINEAGE))
            statements.append(
                f"CREATE TABLE {name} (\n{columns}\n) USING iceberg{_comment(change.doc)} "
                "TBLPROPERTIES ('format-version' = '2')"
            )
        elif not isinstance(change, DeclareTable):
            statements += [f"ALTER TABLE {name} {clause}" for clause in _clauses(change)]
    return statements


def describe_changes(changes: Sequence[Change]) -> list[str]:
    lines: list[str] = []
    for change in changes:
        match change:
            case CreateTable():
                lines += map(_added, change.columns)
            case AddColumn():
                lines.append(_added(change.column))
            case PromoteColumn():
                lines.append(f"~ {change.name} {change.old} -> {change.new}")
            case RebuildColumn():
                lines.append(f"~ {change.name} {change.old} -> {change.new}, rebuilt from the archive")
            case RenameColumn():
                lines.append(f"~ {change.name} renamed to {change.new_name}")
            case DropColumn():
                lines.append(f"- {change.name}")
            case MoveColumn():
                lines.append(f"~ {change.name} moved {f'after {change.after}' if change.after else 'to the front'}")
            case DescribeColumn():
                lines.append(f"~ {change.name} described anew")
            case SetRules():
                lines.append(f"~ {change.name} {str(change.old) or 'no rules'} -> {str(change.new) or 'no rules'}")
            case DeclareTable():
                said = change.other_headers
                lines.append(f"~ declared, with Other headers: {said}" if said else "~ no longer declared")
    return lines


def _added(column: Column) -> str:
    return f"+ {column.name} {column.type}" + (f" ({column.rules})" if column.rules.stated else "")


def diff_columns(old: Sequence[Column], new: Sequence[Column]) -> list[Change]:
    """Columns are paired by name, so a rename shows as a drop and an addition."""
    old_types = {column.name: column.type for column in old}
    new_names = {column.name for column in new}
    changes: list[Change] = [DropColumn(name=name) for name in old_types if name not in new_names]
    for column in new:
        if column.name not in old_types:
            changes.append(AddColumn(column=column))
        elif _type(old_types[column.name]) != _type(column.type):
            changes.append(retype(column.name, old_types[column.name], column.type))
    rules = {column.name: column.rules for column in old}
    ruled = (column for column in new if rules.get(column.name, column.rules) != column.rules)
    return [*changes, *(SetRules(name=column.name, old=rules[column.name], new=column.rules) for column in ruled)]


def _clauses(change: ColumnChange) -> list[str]:
    if isinstance(change, AddColumn):
        return [f"ADD COLUMN {_definition(change.column)}{_place(change.after)}"]
    name = _identifier(change.name)
    match change:
        case PromoteColumn():
            return list(_promotions(name, change.old, change.new))
        case RebuildColumn():
            return [
                f"DROP COLUMN {name}",
                f"ADD COLUMN {name} {_type(change.new)}{_comment(change.doc)}{_place(change.after)}",
            ]
        case RenameColumn():
            return [f"RENAME COLUMN {name} TO {_identifier(change.new_name)}"]
        case DropColumn():
            return [f"DROP COLUMN {name}"]
        case MoveColumn():
            return [f"ALTER COLUMN {name}{_place(change.after)}"]
        case DescribeColumn():
            return [f"ALTER COLUMN {name} COMMENT '{change.doc.translate(_ESCAPES)}'"]
        case SetRules():
            return []


def _place(after: str | None) -> str:
    return "" if after is None else f" AFTER {_identifier(after)}" if after else " FIRST"


def _promotions(path: str, old: ColumnType, new: ColumnType) -> Iterator[str]:
    """Spark cannot give a struct or list a new type: it alters the fields inside."""
    if new.kind == "struct":
        old_types = {field.name: field.type for field in old.fields}
        for field in new.fields:
            if field.name in old_types:
                yield from _promotions(f"{path}.{_identifier(field.name)}", old_types[field.name], field.type)
            else:
                yield f"ADD COLUMN {path}.{_definition(field)}"
    elif old.item and new.item:
        yield from _promotions(f"{path}.element", old.item, new.item)
    elif old != new:
        yield f"ALTER COLUMN {path} TYPE {_type(new)}"


def _definition(column: Column) -> str:
    return f"{_identifier(column.name)} {_type(column.type)}{_comment(column.doc)}"


def _type(column_type: ColumnType) -> str:
    if column_type.kind == "struct":
        fields = (f"{_identifier(field.name)}: {_type(field.type)}" for field in column_type.fields)
        return f"STRUCT<{', '.join(fields)}>"
    if column_type.item:
        return f"ARRAY<{_type(column_type.item)}>"
    return _SQL_TYPES.get(column_type.kind, str(column_type).upper())


def _comment(doc: str) -> str:
    return f" COMMENT '{doc.translate(_ESCAPES)}'" if doc else ""


def _identifier(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) and name not in _KEYWORDS else f"`{name.replace('`', '``')}`"
