"""Hides the headers that may be data, and the names of columns and fields that were made from them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from event_pipeline.plans.derivations import NestedPath, Unpivot, steps_of, unpivot_among
from event_pipeline.plans.mapping import Entry
from event_pipeline.plans.plan import Plan
from event_pipeline.plans.state import TableState
from event_pipeline.privacy.cells import hidden_keys, keys_of_people, looks_like_data, shape
from event_pipeline.privacy.rows import are_plainly_headers, headers_of_people, may_be_a_record
from event_pipeline.privacy.rules import change_without_values
from event_pipeline.privacy.unsure_headers import HEADER_QUESTION, asks_for_header
from event_pipeline.schema.changes import AddColumn, Change, CreateTable, PromoteColumn, RebuildColumn
from event_pipeline.schema.names import column_name
from event_pipeline.schema.sketch import Sketch
from event_pipeline.schema.types import Column, ColumnType

_BY_POSITION = re.compile(r"column \d+")
_STAND_IN = re.compile(r'"?\b(hidden_\d+)\b"?', re.IGNORECASE)


class HiddenNames:
    """A hidden header is shown as its shape, and a hidden column or field as `hidden_1`, `hidden_2` and so on."""

    def __init__(self, *tables: TableState, doubted: Collection[str] = ()) -> None:
        """`doubted` are the layouts for which a plan has asked which line is the header."""
        self._doubted = doubted
        self._headers: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._hides_rules = bool(tables)
        self._unpivots: list[Unpivot] = []
        # What a person has named, or another header has, is no secret.
        self._open = {name for table in tables for name in table.intent_fields}
        self._taken = {name for table in tables for name in table.types}
        for table in tables:
            self._add_table(table)
        self._open |= self._taken - self._names.keys()
        stored = (each.mapping.derived.values() for table in tables for each in table.mappings)
        self._unpivots = list(filter(None, map(unpivot_among, stored)))

    def add_file(self, sketches: Mapping[str, Sketch], *, in_doubt: bool, types: Iterable[ColumnType] = ()) -> None:
        """`sketches` has each header's values. With `in_doubt`, the reader was unsure that the row is a header."""
        headers = [header for header in sketches if not is_positional(header)]
        row = {header: sketches[header] for header in headers}
        suspects = set(row if in_doubt or may_be_a_record(row) else headers_of_people(row))
        # An unpivot makes cells of its headers.
        suspects.update(header for unpivot in self._unpivots for header in unpivot.matching(headers))
        for header in headers:
            if (header in suspects and column_name(header) not in self._open) or looks_like_data(header):
                self._headers[header] = shape(header)
                self._add_name(column_name(header))
        for each in types:
            self._add_fields(each)

    def add_plan(self, plan: Plan) -> None:
        labels = {entry.source for entry in plan.mapping.entries if entry.derived}
        headers = self._own_headers(plan.mapping.entries)
        in_doubt = any(question.kind == HEADER_QUESTION for question in plan.open_questions)
        sketches = {header: plan.sketches.get(header, Sketch()) for header in headers if not plan.repair}
        if asks_for_header(plan) or plan.layout in self._doubted:
            in_doubt = in_doubt or not are_plainly_headers(headers)
        self.add_file(sketches, in_doubt=in_doubt, types=_types_in(plan.changes))
        self._add_data_like([*headers, *labels])
        self._add_paths(plan.mapping.entries)
        for entry in plan.mapping.entries:
            if entry.column and any(map(self.hides, (entry.source, *self._own_headers([entry])))):
                self._add_name(entry.column)

    def hides(self, name: str) -> bool:
        return name in self._headers or name in self._names

    def header(self, header: str) -> str:
        return self._headers.get(header) or self.within(header)

    def column(self, column: Column) -> Column:
        aliases = tuple(alias for alias in column.aliases if not self.hides(alias))
        return column.replace(name=self.name(column.name), type=self._type(column.type), aliases=aliases)

    def changes(self, changes: Sequence[Change]) -> Sequence[Change]:
        """Without what their rules say of cells. Their text must still pass `within`."""
        return list(map(change_without_values, changes)) if self._hides_rules else changes

    def name(self, name: str) -> str:
        return self._names.get(name, name)

    def within(self, text: str) -> str:
        """For text that is made of names, such as DDL."""
        if not (self._names or self._headers):
            return text
        pattern, shown = self._replacements
        return pattern.sub(lambda found: shown.get(found[0].lower(), shape(found[0])), text)

    def restored(self, sql: str) -> str:
        """A model's SQL, with the real name for each stand-in."""
        real = {stand_in: '"' + name.replace('"', '""') + '"' for name, stand_in in self._names.items()}
        return _STAND_IN.sub(lambda found: real.get(found[1].lower(), found[0]), sql)

    @cached_property
    def _replacements(self) -> tuple[re.Pattern[str], dict[str, str]]:
        shown = {text.lower(): stand_in for text, stand_in in (self._headers | self._names).items()}
        # SQL doubles the quote that it puts round a name.
        shown |= {text.replace(quote, quote * 2): shown[text] for text in shown for quote in '`"'}
        texts = "|".join(map(re.escape, sorted(shown, key=len, reverse=True)))
        return re.compile(rf"(?<!\w)(?:{texts})(?![^\W_])", re.IGNORECASE), shown

    def _add_table(self, table: TableState) -> None:
        for stored in table.mappings:
            entries = stored.mapping.entries
            filling = {e.source: table.sketches.get(e.column, Sketch()) for e in entries if e.column and not e.derived}
            self.add_file(filling, in_doubt=False)
            headers = self._own_headers(entries)
            if stored.layout in self._doubted and not are_plainly_headers(headers):
                self.add_file(dict.fromkeys(headers, Sketch()), in_doubt=True)
            self._add_paths(entries)
            self._add_data_like(header for entry in entries for header in (entry.source, *entry.headers))
        for column in table.columns:
            if looks_like_data(column.name) or any(map(self._names.__contains__, _stems(column.name))):
                self._add_name(column.name)
            self._add_fields(column.type)

    def _own_headers(self, entries: Sequence[Entry]) -> list[str]:
        """The two that an unpivot makes up quote its patterns, so they are hidden here and left out."""
        made_up = {
            each.headers[0] for entry in entries for each in steps_of(entry.derived) if isinstance(each, Unpivot)
        }
        for header in made_up:
            self.__dict__.pop("_replacements", None)
            self._headers[header] = shape(header)
        return [header for entry in entries for header in entry.headers if header not in made_up]

    def _add_data_like(self, headers: Iterable[str]) -> None:
        for header in filter(looks_like_data, headers):
            self._headers[header] = shape(header)
            self._add_name(column_name(header))

    def _add_paths(self, entries: Sequence[Entry]) -> None:
        """The fields of an object that is spread over columns."""
        paths = {entry.source: entry.derived for entry in entries if isinstance(entry.derived, NestedPath)}
        steps = {label: [step for step in path.steps if isinstance(step, str)] for label, path in paths.items()}
        # The header is no key, and only keeps one object's keys apart from another's.
        for header in {path.header: None for path in paths.values()}:
            labels = [label for label, path in paths.items() if path.header == header]
            hidden = hidden_keys(tuple(steps[label]) for label in labels)
            for key in sorted(hidden):
                self._add_name(key)
            for label in labels:
                if not hidden.isdisjoint(steps[label]):
                    self._headers[label] = shape(label)
                    self._add_name(column_name(label))

    def _add_fields(self, column_type: ColumnType) -> None:
        if column_type.item:
            self._add_fields(column_type.item)
        hidden = keys_of_people([field.name for field in column_type.fields])
        for field in column_type.fields:
            if field.name in hidden:
                self._add_name(field.name)
            self._add_fields(field.type)

    def _add_name(self, name: str) -> None:
        self.__dict__.pop("_replacements", None)
        if name not in self._names and name not in self._open:
            number = len(self._names) + 1
            while f"hidden_{number}" in self._taken:
                number += 1
            self._names[name] = f"hidden_{number}"
            self._taken.add(self._names[name])

    def _type(self, column_type: ColumnType) -> ColumnType:
        item = column_type.item and self._type(column_type.item)
        return column_type.replace(item=item, fields=tuple(map(self.column, column_type.fields)))


def is_positional(header: str) -> bool:
    """Whether the reader made it up, for a column that has none."""
    return _BY_POSITION.fullmatch(header) is not None


def hidden_in(plan: Plan, tables: Sequence[TableState], doubted: Collection[str]) -> HiddenNames:
    hidden = HiddenNames(*tables, doubted=doubted)
    hidden.add_plan(plan)
    return hidden


def _types_in(changes: Sequence[Change]) -> Iterator[ColumnType]:
    for change in changes:
        match change:
            case CreateTable():
                yield from (column.type for column in change.columns)
            case AddColumn():
                yield change.column.type
            case PromoteColumn() | RebuildColumn():
                yield from (change.old, change.new)


def _stems(name: str) -> Iterator[str]:
    """A name that was taken gets a number."""
    yield name
    yield re.sub(r"_\d+$", "", name)
