"""The changes that a plan can make to a table's columns."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from event_pipeline.frozen import Frozen
from event_pipeline.schema.types import Column, ColumnType


class CreateTable(Frozen):
    action: Literal["create_table"] = "create_table"
    columns: tuple[Column, ...]
    doc: str = ""


class AddColumn(Frozen):
    action: Literal["add_column"] = "add_column"
    column: Column
    after: str | None = None  # the column that it follows: "" puts it first, and None last

    def place_among(self, names: Sequence[str]) -> int:
        return len(names) if self.after is None else names.index(self.after) + 1 if self.after else 0


class PromoteColumn(Frozen):
    """A change that Iceberg makes in place: more precision at the same scale, or new nested fields."""

    action: Literal["promote_column"] = "promote_column"
    name: str
    old: ColumnType
    new: ColumnType


class RebuildColumn(Frozen):
    """Any other change of type. The column is replaced, and filled again from the archive."""

    action: Literal["rebuild_column"] = "rebuild_column"
    name: str
    old: ColumnType
    new: ColumnType


class RenameColumn(Frozen):
    action: Literal["rename_column"] = "rename_column"
    name: str
    new_name: str


class DropColumn(Frozen):
    action: Literal["drop_column"] = "drop_column"
    name: str


Change = Annotated[
    CreateTable | AddColumn | PromoteColumn | RebuildColumn | RenameColumn | DropColumn, Field(discriminator="action")
]


def is_promotion(old: ColumnType, new: ColumnType) -> bool:
    """Whether stored values stay readable as they are. pyiceberg also accepts changes after which they do not."""
    if old.kind != new.kind:
        return False
    if old.kind == "struct":
        types = {field.name: field.type for field in new.fields}
        return all(field.name in types and is_promotion(field.type, types[field.name]) for field in old.fields)
    if old.item and new.item:
        return is_promotion(old.item, new.item)
    return new.scale == old.scale and new.precision >= old.precision


def retype(name: str, old: ColumnType, new: ColumnType) -> Change:
    if is_promotion(old, new):
        return PromoteColumn(name=name, old=old, new=new)
    return RebuildColumn(name=name, old=old, new=new)


def _renamed(column: Column, name: str) -> Column:
    return column.replace(name=name, aliases=tuple(alias for alias in (*column.aliases, column.name) if alias != name))


def apply_changes(columns: Sequence[Column], changes: Sequence[Change]) -> tuple[Column, ...]:
    """The table's own columns, without lineage, once the changes are made."""
    result = list(columns)
    for change in changes:
        match change:
            case CreateTable():
                result = list(change.columns)
            case AddColumn():
                result.insert(change.place_among([column.name for column in result]), change.column)
            case PromoteColumn() | RebuildColumn():
                result = [
                    column.replace(type=change.new) if column.name == change.name else column for column in result
                ]
            case RenameColumn():
                result = [
                    _renamed(column, change.new_name) if column.name == change.name else column for column in result
                ]
            case DropColumn():
                result = [column for column in result if column.name != change.name]
    return tuple(result)
