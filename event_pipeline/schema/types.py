"""Column types, and the columns that every table carries."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal, cast, get_args

from pydantic import Field

from event_pipeline.errors import PipelineError
from event_pipeline.frozen import Frozen
from event_pipeline.schema.rules import Rules

Scalar = Literal["long", "double", "boolean", "date", "time", "timestamp", "timestamptz", "text"]
Kind = Scalar | Literal["decimal", "struct", "list", "map"]  # a map is of text to text

MAX_PRECISION = 38


class ColumnType(Frozen):
    kind: Kind
    precision: int = 0
    scale: int = 0
    fields: tuple[Column, ...] = ()
    item: ColumnType | None = None

    @property
    def is_number(self) -> bool:
        return self.kind in ("long", "decimal", "double")

    @property
    def number_paths(self) -> set[tuple[str, ...]]:
        """The names of the fields that lead to each number in it, at any depth."""
        if self.item:
            return self.item.number_paths
        inner = {(field.name, *path) for field in self.fields for path in field.type.number_paths}
        return {()} if self.is_number else inner

    @property
    def is_temporal(self) -> bool:
        return self.kind in ("date", "time", "timestamp", "timestamptz")

    @property
    def is_nested(self) -> bool:
        return self.kind in ("struct", "list", "map")

    def __str__(self) -> str:
        if self.kind == "decimal":
            return f"decimal({self.precision},{self.scale})"
        if self.kind == "struct":
            return f"struct<{', '.join(f'{field.name}: {field.type}' for field in self.fields)}>"
        if self.kind == "map":
            return "map<text, text>"
        return f"list<{self.item}>" if self.kind == "list" else self.kind


class Column(Frozen):
    """A column of a table, or a field of a struct. All may be null."""

    name: str
    type: ColumnType
    doc: str = ""
    aliases: tuple[str, ...] = ()  # its earlier names
    processor: str = ""  # the enricher that fills it, in place of any header
    rules: Rules = Field(Rules(), exclude_if=lambda rules: rules == Rules())


ColumnType.model_rebuild()

LONG = ColumnType(kind="long")
DOUBLE = ColumnType(kind="double")
BOOLEAN = ColumnType(kind="boolean")
DATE = ColumnType(kind="date")
TIME = ColumnType(kind="time")
TIMESTAMP = ColumnType(kind="timestamp")
TIMESTAMPTZ = ColumnType(kind="timestamptz")
TEXT = ColumnType(kind="text")

OTHER = Column(name="_other", type=ColumnType(kind="map"), doc="The text of the headers that fill no field.")

LINEAGE = (
    Column(name="_partner", type=TEXT, doc="Who sent the file."),
    Column(name="_source_file", type=TEXT, doc="The file's path or URI, as in its receipt."),
    Column(name="_line", type=LONG, doc="The line where the row starts, or its record number."),
    Column(name="_plan", type=TEXT, doc="The plan whose mapping read the row."),
    Column(name="_loaded_at", type=TIMESTAMPTZ, doc="When the file was first loaded."),
    Column(name="_file_id", type=LONG, doc="The file's number in the ledger, in order of arrival."),
    Column(name="_row_key", type=LONG, doc="Unique, and stable for the row's life."),
)


class TableTypes(dict[str, ColumnType]):
    """The type of each column that a header may fill, with all else that turning a file into rows needs of a table."""

    def __init__(self, columns: Sequence[Column]) -> None:
        super().__init__((column.name, column.type) for column in columns if column.name != OTHER.name)
        self.keeps_other = len(self) < len(columns)
        self.rules = {column.name: column.rules for column in columns if column.rules != Rules()}
        self.unique = {name: rules.unique for name, rules in self.rules.items() if rules.unique}


def decimal(precision: int, scale: int) -> ColumnType:
    return ColumnType(kind="decimal", precision=precision, scale=scale)


def list_of(item: ColumnType) -> ColumnType:
    return ColumnType(kind="list", item=item)


def parse_type(text: str) -> ColumnType:
    """The scalar type that a person wrote."""
    name = text.strip().lower()
    if name in get_args(Scalar):
        return ColumnType(kind=cast(Scalar, name))
    if sized := re.fullmatch(r"decimal\((\d{1,2}), ?(\d{1,2})\)", name):
        precision, scale = int(sized[1]), int(sized[2])
        if 0 < precision <= MAX_PRECISION and scale <= precision:
            return decimal(precision, scale)
    raise PipelineError(f'"{text}" is not a type. Use one of: {", ".join(get_args(Scalar))}, decimal(18,2).')
