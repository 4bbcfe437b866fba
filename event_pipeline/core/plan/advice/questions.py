"""What the model is told about a layout and its table. Nothing else about them leaves the machine."""

import json
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any

from event_pipeline.core.plan.advice.checks import OpenHeader, reads_as_a_name
from event_pipeline.llm.masking import mask, mask_all
from event_pipeline.llm.prompts import fenced
from event_pipeline.matching.columns import ColumnMatch, TargetColumn
from event_pipeline.matching.intent import IntentField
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


def numbers_of(profile: FileProfile) -> dict[str, int]:
    """By header key. They are the same for every file of a layout, whatever its order."""
    return {key: number for number, key in enumerate(sorted(map(header_key, profile.headers)), 1)}


def shown_header(header: str, hidden: HiddenNames) -> str:
    return _cut(hidden.header(header) if hidden.hides(header) else mask(header))


class Questions:
    def __init__(self, table: TableState, profile: FileProfile, hidden: HiddenNames) -> None:
        self._table, self._profile, self._hidden = table, profile, hidden
        self._targets = {target.name: target for target in table.targets()}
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
        self._shown: dict[str, str] = {name: field["name"] for name, field in fields.items()}
        self._meant = {mask(shown): name for name, shown in self._shown.items()} | {
            shown: name for name, shown in self._shown.items()
        }

    def column(self, shown: str) -> str:
        """The one that the model means, or "" if there is none."""
        return self._meant.get(shown.strip(), "")

    def may_confirm(self, header: str) -> bool:
        """Whether the second request may show it."""
        return reads_as_a_name(header) and not (self._hidden.hides(header) or is_positional(header))

    def topic(self, layout: str, send_values: SendValues) -> str:
        """What the advice depends on. The sample rows are not part of it, so a layout is asked about once."""
        table = self._table
        types = {name: str(kind) for name, kind in table.types.items()}
        return json.dumps([layout, table.name if types else None, types, self._intent(), send_values])

    def about_layout(
        self,
        asked: Collection[OpenHeader],
        free: Sequence[str],
        columns: Sequence[ColumnMatch],
        send_values: SendValues,
    ) -> str:
        profile, numbers = self._profile, numbers_of(self._profile)
        questions = {header_key(each.local.source): each for each in asked}
        filled = {header_key(match.source): self._shown.get(match.target or "") for match in columns}
        headers = []
        for header in profile.headers:
            key = header_key(header)
            column = profile.of(header)
            told = {"number": numbers[key], "text": shown_header(header, self._hidden), "type": column.type.kind}
            if send_values == "shapes":
                # Shapes do not show whether values repeat.
                told |= {"sampled": len(column.sketch.values), "distinct": len(set(column.sketch.values))}
            if each := questions.get(key):
                refused = [self._shown[name] for name in free if name not in each.may_fill]
                told |= {"open": True, "suggested": filled[key]} | ({"may_not_fill": refused} if refused else {})
            else:
                told |= {"open": False, "fills": filled.get(key)}
            headers.append(told)
        table = {
            "is_new": not self._table.version,
            "takes_new_columns": not self._table.is_declared,
            "avro_schema": self._schema,
            "intent": self._intent(),
            "free_columns": [self._shown[name] for name in free],
        }
        file: dict[str, Any] = {"headers": headers}
        if send_values:
            rows = self._screened_rows(columns) if send_values == "shapes" else mask_all(self._first_rows(SAMPLE_ROWS))
            file["sample_rows"] = [[None if cell is None else _cut(cell) for cell in row] for row in rows]
        return f"{fenced('table', mask_all(table))}\n{fenced('file_data', file)}"

    def about_claims(self, pairs: Mapping[int, ColumnMatch], empty: Sequence[str], others: Sequence[str]) -> str:
        """No cell is in it, and only headers that pass `may_confirm`, so no other text can sway the answer."""
        claims = {
            "pairs": [
                {"number": number, "header": match.source, **self._described(str(match.target))}
                for number, match in sorted(pairs.items())
            ],
            "empty_columns": list(map(self._described, empty)),
            "other_headers": sorted(others),
        }
        table = {"columns": list(self._shown.values()), "purpose": self._table.intent and self._table.intent.purpose}
        return f"{fenced('table', mask_all(table))}\n{fenced('claims', mask_all(claims))}"

    def _described(self, column: str) -> dict[str, Any]:
        target = self._targets[column]
        return {"column": self._shown[column], "description": target.description} | _other_names(target)

    def _intent(self) -> dict[str, Any] | None:
        if not (intent := self._table.intent):
            return None
        fields = [
            {"name": f.name, "description": f.description, "unit": f.unit} | _other_names(f) for f in intent.fields
        ]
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
                is_private=self._hidden.hides(header) or is_positional(header),
            )
            for at, header in enumerate(self._profile.headers)
        ]
        return [[screen.shown(cell) for screen, cell in zip(screens, row, strict=True)] for row in rows[:SAMPLE_ROWS]]


def _other_names(of: TargetColumn | IntentField) -> dict[str, Any]:
    return {key: names for key, names in (("also_called", of.also_called), ("is_not", of.is_not)) if names}


def _cut(masked: Any) -> str:
    """Only after masking, since half an address would not be recognised."""
    return (masked if isinstance(masked, str) else json.dumps(masked, ensure_ascii=False))[:LONGEST_CELL]
