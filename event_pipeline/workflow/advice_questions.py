"""What the model is told about a layout, and the forms of its answers. Nothing else leaves the machine."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, Field

from event_pipeline.llm.masking import mask, mask_all
from event_pipeline.llm.prompts import fenced
from event_pipeline.matching.columns import ColumnMatch
from event_pipeline.planning.profiles import FileProfile
from event_pipeline.planning.state import TableState
from event_pipeline.schema.avro import avro_schema
from event_pipeline.schema.names import column_name, header_key

SAMPLE_ROWS = 5
LONGEST_CELL = 120
MOST_ALIASES = 10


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
    def __init__(self, table: TableState, profile: FileProfile) -> None:
        self._table, self._profile = table, profile
        # A transform's label may quote values, so only real headers are shown as aliases.
        entries = [entry for stored in table.mappings for entry in stored.mapping.entries]
        labels = {entry.source for entry in entries if entry.derived}
        self._headers = {name: [h for h in headers if h not in labels] for name, headers in table.headers.items()}
        aliases = {name: headers[:MOST_ALIASES] for name, headers in self._headers.items()}
        self._schema = avro_schema("target.table", table.columns, "", aliases)
        self._fields = dict(zip(table.types, self._schema["fields"], strict=False))
        self._schema["fields"] = list(self._fields.values())  # without the lineage columns
        _mask_names(self._schema, self._headers)
        self.shown: dict[str, str] = {name: field["name"] for name, field in self._fields.items()}

    def topic(self, layout: str, send_values: bool) -> str:
        """What the advice depends on. The sample rows are not part of it, so a layout is asked about once."""
        types = {name: str(kind) for name, kind in self._table.types.items()}
        return json.dumps([layout, self._table.name if types else None, types, self._intent(), send_values])

    def about_layout(self, asked: Sequence[OpenHeader], columns: Sequence[ColumnMatch], send_values: bool) -> str:
        profile, numbers = self._profile, numbers_of(self._profile)
        questions = {header_key(each.local.source): each for each in asked}
        filled = {header_key(match.source): self.shown.get(match.target or "") for match in columns}
        headers = []
        for header in profile.headers:
            key = header_key(header)
            told = {"number": numbers[key], "text": _cell(header), "type": profile.of(header).type.kind}
            if each := questions.get(key):
                told |= {"open": True, "suggested": filled[key], "may_fill": [self.shown[c] for c in each.may_fill]}
            else:
                told |= {"open": False, "fills": filled.get(key)}
            headers.append(told)
        table = {"is_new": not self._table.version, "avro_schema": self._schema, "intent": self._intent()}
        file = {"headers": headers, **({"sample_rows": self._sample_rows()} if send_values else {})}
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

    def _intent(self) -> dict[str, Any] | None:
        if not (intent := self._table.intent):
            return None
        fields = [{"name": f.name, "description": f.description, "unit": f.unit} for f in intent.fields]
        return {"purpose": intent.purpose, "fields": fields}

    def _sample_rows(self) -> list[list[str | None]]:
        chunks = (chunk.cells.slice(0, SAMPLE_ROWS).to_pylist() for chunk in self._profile.reader.chunks())
        rows = islice((row for chunk in chunks for row in chunk), SAMPLE_ROWS)
        return [[None if cell is None else _cell(cell) for cell in row.values()] for row in rows]


def _cell(value: Any) -> str:
    """Masked before it is cut, since half an address would not be recognised."""
    masked = mask_all(value)
    return (masked if isinstance(masked, str) else json.dumps(masked, ensure_ascii=False))[:LONGEST_CELL]


def _mask_names(avro: Any, headers: Mapping[str, Sequence[str]]) -> None:
    """A field named after a header, such as ann_at_example_com, would give away what the header's mask hides."""
    if isinstance(avro, list):
        for option in avro:
            _mask_names(option, {})
    elif isinstance(avro, dict):
        _mask_names(avro.get("items"), {})
        taken = {field["name"] for field in avro.get("fields", ())}
        for field in avro.get("fields", ()):
            name = field["name"]
            origins = [
                h for h in (*headers.get(name, ()), *field.get("aliases", ())) if name.startswith(column_name(h))
            ]
            if hidden := [mask(text) for text in (*origins, name) if column_name(mask(text)) != column_name(text)]:
                field["name"] = column_name(hidden[0], taken)
                taken.add(field["name"])
            _mask_names(field["type"], {})
