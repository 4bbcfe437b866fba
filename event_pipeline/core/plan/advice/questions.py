"""What the model is told about a layout, and the forms of its answers. Nothing else leaves the machine."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, Field

from event_pipeline.llm.masking import mask, mask_all
from event_pipeline.llm.prompts import fenced
from event_pipeline.matching.columns import ColumnMatch
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.plans.state import TableState
from event_pipeline.privacy.cells import CellScreen
from event_pipeline.privacy.names import HiddenNames, is_positional
from event_pipeline.schema.avro import avro_schema
from event_pipeline.schema.names import header_key
from event_pipeline.settings.llm import SendValues

SAMPLE_ROWS = 5
JUDGED_ROWS = 200  # which show whether a column holds labels
LONGEST_CELL = 120
MAX_ALIASES = 10


class HeaderAdvice(BaseModel):
    header: int = Field(description="The header's number.")
    reason: str = Field(description="One short sentence.")
    column: str = Field(description="One of the header's may_fill columns, or empty if it needs a new column.")
    confidence: Literal["high", "medium", "low"]
    new_name: str = Field(description="For a new column, its name in snake_case; otherwise empty.")
    description: str = Field(description="For a new column, what it means; otherwise empty.")


class Advice(BaseModel):
    headers: list[HeaderAdvice]
    table_name: str = Field(description="For a new table, its name in snake_case; otherwise empty.")
    table_description: str = Field(description="For a new table, what one row is; otherwise empty.")


class Confirmation(BaseModel):
    same: list[int] = Field(description="The numbers of the pairs that certainly mean the same.")


@dataclass(frozen=True)
class OpenHeader:
    """One that the matcher left unsure or new."""

    local: ColumnMatch
    may_fill: tuple[str, ...]


def numbers_of(profile: FileProfile) -> dict[str, int]:
    """By header key. They are the same for every file of a layout, whatever its order."""
    return {key: number for number, key in enumerate(sorted(map(header_key, profile.headers)), 1)}


class Questions:
    def __init__(
        self, table: TableState, profile: FileProfile, header_in_doubt: bool, doubted: Collection[str]
    ) -> None:
        self._table, self._profile = table, profile
        self.hidden = hidden = HiddenNames(table, doubted=doubted)
        hidden.add_file({header: profile.of(header).sketch for header in profile.headers}, in_doubt=header_in_doubt)
        # A transform's label may quote values, so only real headers are shown as aliases.
        entries = [entry for stored in table.mappings for entry in stored.mapping.entries]
        labels = {entry.source for entry in entries if entry.derived}
        aliases = {
            hidden.name(name): [h for h in headers if h not in labels and not hidden.hides(h)][:MAX_ALIASES]
            for name, headers in table.headers.items()
        }
        columns = [hidden.column(column) for column in table.columns if column.name in table.types]
        self._schema = avro_schema("target.table", columns, "", aliases)
        fields = dict(zip(table.types, self._schema["fields"], strict=False))
        self._schema["fields"] = list(fields.values())  # without the lineage columns
        self.shown: dict[str, str] = {name: field["name"] for name, field in fields.items()}

    def topic(self, layout: str, send_values: SendValues) -> str:
        """What the advice depends on. The sample rows are not part of it, so a layout is asked about once."""
        types = {name: str(kind) for name, kind in self._table.types.items()}
        return json.dumps([layout, self._table.name if types else None, types, self._intent(), send_values])

    def about_layout(self, asked: Sequence[OpenHeader], columns: Sequence[ColumnMatch], send_values: SendValues) -> str:
        profile, numbers = self._profile, numbers_of(self._profile)
        questions = {header_key(each.local.source): each for each in asked}
        filled = {header_key(match.source): self.shown.get(match.target or "") for match in columns}
        headers = []
        for header in profile.headers:
            key = header_key(header)
            column = profile.of(header)
            told = {"number": numbers[key], "text": _cut(self._header(header)), "type": column.type.kind}
            if send_values == "shapes":
                # Shapes do not show whether values repeat.
                told |= {"sampled": len(column.sketch.values), "distinct": len(set(column.sketch.values))}
            if each := questions.get(key):
                told |= {"open": True, "suggested": filled[key], "may_fill": [self.shown[c] for c in each.may_fill]}
            else:
                told |= {"open": False, "fills": filled.get(key)}
            headers.append(told)
        table = {"is_new": not self._table.version, "avro_schema": self._schema, "intent": self._intent()}
        file: dict[str, Any] = {"headers": headers}
        if send_values:
            rows = self._screened_rows(columns) if send_values == "shapes" else mask_all(self._first_rows(SAMPLE_ROWS))
            file["sample_rows"] = [[None if cell is None else _cut(cell) for cell in row] for row in rows]
        return f"{fenced('table', mask_all(table))}\n{fenced('file_data', file)}"

    def about_pairs(self, pairs: Mapping[int, ColumnMatch]) -> str:
        """No cell and no other header is in it, so no text in them can sway the answer."""
        columns = {target.name: target for target in self._table.targets()}
        told = [
            {
                "number": number,
                "header": match.source,
                "column": self.shown[str(match.target)],
                "description": columns[str(match.target)].description,
            }
            for number, match in sorted(pairs.items())
        ]
        table = {"columns": list(self.shown.values()), "purpose": self._table.intent and self._table.intent.purpose}
        return f"{fenced('table', mask_all(table))}\n{fenced('pairs', mask_all(told))}"

    def _header(self, header: str) -> str:
        return self.hidden.header(header) if self.hidden.hides(header) else mask(header)

    def _intent(self) -> dict[str, Any] | None:
        if not (intent := self._table.intent):
            return None
        fields = [{"name": f.name, "description": f.description, "unit": f.unit} for f in intent.fields]
        return {"purpose": intent.purpose, "fields": fields}

    def _first_rows(self, count: int) -> list[list[Any]]:
        chunks = (chunk.cells.slice(0, count).to_pylist() for chunk in self._profile.reader.chunks())
        return [list(row.values()) for row in islice((row for chunk in chunks for row in chunk), count)]

    def _screened_rows(self, columns: Sequence[ColumnMatch]) -> list[list[Any]]:
        rows, targets = self._first_rows(JUDGED_ROWS), {header_key(match.source): match.target for match in columns}
        screens = [
            # A header that is a value, or is made up, does not say whether its column is personal.
            CellScreen(
                [header, targets.get(header_key(header)) or ""],
                [row[at] for row in rows],
                is_private=self.hidden.hides(header) or is_positional(header),
            )
            for at, header in enumerate(self._profile.headers)
        ]
        return [[screen.shown(cell) for screen, cell in zip(screens, row, strict=True)] for row in rows[:SAMPLE_ROWS]]


def _cut(masked: Any) -> str:
    """Only after masking, since half an address would not be recognised."""
    return (masked if isinstance(masked, str) else json.dumps(masked, ensure_ascii=False))[:LONGEST_CELL]
