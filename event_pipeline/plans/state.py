"""What is known of a table when a file is planned."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from event_pipeline.matching.columns import TargetColumn
from event_pipeline.matching.intent import Intent, IntentField
from event_pipeline.matching.names import spelling
from event_pipeline.matching.other_names import OtherNames
from event_pipeline.plans.mapping import Entry, Mapping
from event_pipeline.schema.names import header_key
from event_pipeline.schema.rules import OtherHeaders
from event_pipeline.schema.sketch import SKETCH_VALUES, Sketch
from event_pipeline.schema.types import Column, TableTypes


@dataclass(frozen=True)
class StoredMapping:
    partner: str
    layout: str
    version: int
    plan_id: str
    mapping: Mapping
    made_at: datetime


def headers_by_column(columns: Sequence[Column], mappings: Iterable[Mapping]) -> dict[str, list[str]]:
    """The headers that fill each column, and its earlier names."""
    found: dict[str, dict[str, None]] = {column.name: dict.fromkeys(column.aliases) for column in columns}
    for mapping in mappings:
        for entry in mapping.entries:
            if entry.column in found:
                found[entry.column][entry.source] = None
    return {column: list(headers) for column, headers in found.items()}


@dataclass(frozen=True)
class TableState:
    name: str
    version: int = 0
    columns: tuple[Column, ...] = ()
    mappings: Sequence[StoredMapping] = ()  # the current one of each layout, oldest first
    sketches: dict[str, Sketch] = field(default_factory=dict)
    partner_sketches: dict[tuple[str, str], Sketch] = field(default_factory=dict)  # by partner and column
    refusals: Sequence[tuple[str, str]] = ()
    intent: Intent | None = None
    other_headers: OtherHeaders | None = None  # None until the table is declared

    @property
    def is_declared(self) -> bool:
        return self.other_headers is not None

    @property
    def purpose(self) -> str:
        return self.intent.subject if self.intent else ""

    @cached_property
    def types(self) -> TableTypes:
        return TableTypes(self.columns)

    @property
    def fields(self) -> tuple[str, ...]:
        """The columns that files fill, if the table is declared."""
        return tuple(name for name in self.types if name not in self.enriched) if self.is_declared else ()

    @cached_property
    def enriched(self) -> dict[str, str]:
        """The columns that no header may fill, each with the processor that does."""
        return {column.name: column.processor for column in self.columns if column.processor}

    @cached_property
    def unfilled(self) -> frozenset[str]:
        """Columns that are text only because no value has shown their type yet."""
        if self.is_declared:
            return frozenset()
        empty = (column for column in self.columns if not self.sketches.get(column.name, Sketch()).filled)
        return frozenset(column.name for column in empty if column.type.kind == "text" and not column.processor)

    @cached_property
    def intent_fields(self) -> dict[str, IntentField]:
        return {field.name: field for field in self.intent.fields} if self.intent else {}

    @cached_property
    def headers(self) -> dict[str, list[str]]:
        return headers_by_column(self.columns, (stored.mapping for stored in self.mappings))

    @cached_property
    def _layouts(self) -> dict[tuple[str, str], StoredMapping]:
        return {(stored.partner, stored.layout): stored for stored in self.mappings}

    def mapping_for(self, partner: str, layout: str) -> StoredMapping | None:
        return self._layouts.get((partner, layout))

    def entries_of(self, partner: str, layout: str) -> dict[str, Entry]:
        """What each header last meant for this partner. This very layout has the last word."""
        if known := self.mapping_for(partner, layout):
            return {entry.key: entry for entry in known.mapping.entries}
        found: dict[str, Entry] = {}
        for stored in (stored for stored in self.mappings if stored.partner == partner):
            again = {header_key(header) for entry in stored.mapping.entries for header in entry.headers}
            found = {key: e for key, e in found.items() if e.headers and again.isdisjoint(map(header_key, e.headers))}
            found |= {entry.key: entry for entry in stored.mapping.entries if entry.headers}
        return found

    def units_of(self, column: str) -> set[str]:
        return {unit for name, unit in self._units if name == column}

    @cached_property
    def _units(self) -> set[tuple[str | None, str]]:
        entries = (entry for stored in self.mappings for entry in stored.mapping.entries)
        return {(entry.column, entry.format.unit) for entry in entries if entry.format.unit}

    def other_names(self, column: str) -> OtherNames:
        return self.intent_fields[column].other_names if column in self.intent_fields else OtherNames()

    def targets(self) -> list[TargetColumn]:
        deliveries, refused = defaultdict[str, list[Sketch]](list), defaultdict[str, list[str]](list)
        for (_, name), sketch in self.partner_sketches.items():
            deliveries[name].append(sketch)
        for header, name in self.refusals:
            refused[name].append(header)
        partners = len({partner for partner, _ in self.partner_sketches})
        return [
            TargetColumn(
                name=column.name,
                sketch=self._sketch(column),
                description=self._description(column),
                aliases=tuple(self.headers[column.name]),
                also_called=self.other_names(column.name).also_called,
                is_not=self.other_names(column.name).is_not,
                refused=tuple(refused[column.name]),
                unit=self._unit(column.name),
                deliveries=tuple(deliveries[column.name]),
                passed_over=self._passed_over(column.name),
                preferred=self._preferred(column.name),
                required=column.rules.required,
                partners=partners,
            )
            for column in self.columns
            if not column.processor and column.name in self.types
        ]

    def _unit(self, column: str) -> str:
        return (self.intent_fields[column].unit or "") if column in self.intent_fields else ""

    def _passed_over(self, column: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(h for filled, headers in self._left_over if column not in filled for h in headers))

    def _preferred(self, column: str) -> dict[str, frozenset[str]]:
        found: dict[str, frozenset[str]] = {}
        for header, beside in self._fillers.get(column, ()):
            found[header] = found[header] | beside if header in found else beside
        return found

    @cached_property
    def _fillers(self) -> dict[str, list[tuple[str, frozenset[str]]]]:
        """For each column, the header that fills it in each layout, and all the headers of that layout."""
        found: dict[str, list[tuple[str, frozenset[str]]]] = defaultdict(list)
        for stored in self.mappings:
            plain = {spelling(entry.source): entry.column for entry in stored.mapping.entries if not entry.derived}
            headers = frozenset(plain)
            for header, column in plain.items():
                if column:
                    found[column].append((header, headers))
        return found

    @cached_property
    def _left_over(self) -> list[tuple[set[str], list[str]]]:
        """For each layout with headers that fill nothing: the columns that it fills, and those headers."""
        layouts = ((each.mapping, [e.source for e in each.mapping.entries if e.other]) for each in self.mappings)
        return [(mapping.columns, headers) for mapping, headers in layouts if headers]

    def _sketch(self, column: Column) -> Sketch:
        """Until a declared column has values, its type and its allowed values stand for them."""
        sketch, values = self.sketches.get(column.name, Sketch()), column.rules.values[:SKETCH_VALUES]
        if sketch.filled or not self.is_declared:
            return sketch
        return Sketch(kind=column.type.kind, rows=len(values), filled=len(values), values=values)

    def _description(self, column: Column) -> str:
        if (described := self.intent_fields.get(column.name)) is None:
            return column.doc
        return described.meaning if self.is_declared else described.description
