"""What a mappings file holds, and how that answers to columns and stored mappings."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field, model_serializer, model_validator

from event_pipeline.errors import PipelineError
from event_pipeline.frozen import Frozen
from event_pipeline.plans.declaration import checked
from event_pipeline.plans.derivations import Derivation, Scaled, SplitPart, steps_of, unpivot_among
from event_pipeline.plans.field_questions import VALUES_PREFIX
from event_pipeline.plans.file_questions import REMEMBERED_KINDS
from event_pipeline.plans.mapping import Entry, Mapping, layout_of
from event_pipeline.plans.readings import SHEET_PREFIX, STORED_PREFIX, stored_readings
from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.names import check_column_name, check_table_name, header_key
from event_pipeline.schema.rules import OtherHeaders, Rules
from event_pipeline.schema.types import OTHER, Column, ColumnType, parse_type

_NESTED = ("struct", "list")
_ANSWER_PREFIXES = ("overlap.", "absent.", VALUES_PREFIX, STORED_PREFIX, SHEET_PREFIX)


def _checked(check: Callable[[str], object]) -> AfterValidator:
    def validate(text: str) -> str:
        try:
            if (usual := str(check(text))) != text:
                raise ValueError(f'write "{text}" as {usual}')
        except PipelineError as error:
            raise ValueError(str(error)) from None
        return text

    return AfterValidator(validate)


class _Terse(Frozen):
    """Where only the first field is set, its value stands for the whole."""

    @model_validator(mode="before")
    @classmethod
    def _from_bare(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {next(iter(cls.model_fields)): value}

    @model_serializer(mode="wrap")
    def _to_bare(self, write: Callable[[Self], dict[str, Any]]) -> Any:
        written = write(self)
        return next(iter(written.values())) if len(written) == 1 else written


class ColumnSpec(_Terse):
    type: Annotated[str, _checked(lambda text: text if text in _NESTED else parse_type(text.replace(" ", "")))]
    doc: str = ""
    aliases: tuple[str, ...] = ()
    fields: dict[str, "ColumnSpec"] = Field(default_factory=dict)
    item: "ColumnSpec | None" = None
    rules: Rules = Rules()

    @model_validator(mode="after")
    def _nests_as_its_type_says(self) -> Self:
        if (self.type == "struct") != bool(self.fields) or (self.type == "list") != bool(self.item):
            raise ValueError("`fields` goes with `type: struct`, and `item` with `type: list`")
        self.column("")  # its rules must suit its type
        return self

    @classmethod
    def of(cls, column: Column) -> "ColumnSpec":
        kind = column.type
        return cls(
            type=kind.kind if kind.is_nested else str(kind),
            doc=column.doc,
            aliases=column.aliases,
            rules=column.rules,
            fields={field.name: cls.of(field) for field in kind.fields},
            item=cls.of(Column(name="", type=kind.item)) if kind.item else None,
        )

    def column(self, name: str) -> Column:
        if self.fields:
            kind = ColumnType(kind="struct", fields=tuple(spec.column(key) for key, spec in self.fields.items()))
        else:
            kind = ColumnType(kind="list", item=self.item.column("").type) if self.item else parse_type(self.type)
        return Column(name=name, type=kind, doc=self.doc, aliases=self.aliases, rules=checked(self.rules, kind))


class HeaderSpec(_Terse):
    column: str | None  # None: the header is skipped. `_other`: it fills no field of a declared table.
    format: ValueFormat = ValueFormat()
    transform: Derivation | None = None
    spread: bool = False

    @model_validator(mode="after")
    def _can_be_applied(self) -> Self:
        if self.format.zone and self.format.zone not in available_timezones():
            raise ValueError(f'"{self.format.zone}" is not a time zone, such as Europe/Paris')
        for step in steps_of(self.transform):
            if isinstance(step, SplitPart) and not 0 <= step.place < step.parts:
                raise ValueError("a split's `place` counts from 0, and must be less than its `parts`")
            if isinstance(step, Scaled) and not step.factor:
                raise ValueError("a `factor` of 0 would lose every value")
        return self


class LayoutSpec(Frozen):
    headers: dict[str, HeaderSpec] = Field(min_length=1)
    id: str | None = None  # only where the headers here are not all that the files have

    @classmethod
    def of(cls, layout: str, mapping: Mapping) -> "LayoutSpec":
        headers = {
            entry.source: HeaderSpec.model_construct(
                column=entry.destination, format=entry.format, transform=entry.derived, spread=entry.spread
            )
            for entry in sorted(mapping.entries, key=lambda entry: entry.key)
        }
        spec = cls.model_construct(headers=headers)
        return spec if spec.layout == layout else spec.replace(id=layout)

    @property
    def mapping(self) -> Mapping:
        entries = (
            Entry(
                source=source,
                column=None if spec.column == OTHER.name else spec.column,
                other=spec.column == OTHER.name,
                format=spec.format,
                derived=spec.transform,
                spread=spec.spread,
            )
            for source, spec in self.headers.items()
        )
        return Mapping(entries=tuple(entries))

    @property
    def layout(self) -> str:
        read = {header_key(header): header for entry in self.mapping.entries for header in entry.headers}
        return self.id or layout_of(read.values())


class TableSpec(Frozen):
    doc: str = ""
    other_headers: OtherHeaders | None = None  # only for a declared table
    columns: dict[Annotated[str, _checked(check_column_name)], ColumnSpec] = Field(min_length=1)
    partners: dict[Annotated[str, Field(min_length=1)], tuple[LayoutSpec, ...]] = Field(default_factory=dict)

    def faults(self) -> Iterable[tuple[tuple[str | int, ...], str]]:
        """Those that lie between its parts, each with its place."""
        for name in (name for name, spec in self.columns.items() if spec.rules.stated and not self.other_headers):
            yield ("columns", name, "rules"), "only a declared table has rules. Give it `other_headers: keep`"
        for partner, layouts in self.partners.items():
            seen: dict[str, int] = {}
            for number, spec in enumerate(layouts):
                place = ("partners", partner, number)
                if seen.setdefault(spec.layout, number) != number:
                    yield place, "an earlier layout of this partner has the same headers"
                try:
                    unpivot_among(spec.mapping.derived.values())
                except PipelineError:
                    yield place, "a layout can have only one unpivot"
                if not spec.mapping.columns:
                    yield place, "every header is skipped, so there would be nothing to load"
                yield from (((*place, "headers", header), cause) for header, cause in self._header_faults(spec))

    def _header_faults(self, spec: LayoutSpec) -> Iterable[tuple[str, str]]:
        keys: dict[str, str] = {}
        filled: dict[str, str] = {}
        for header, each in spec.headers.items():
            if (same := keys.setdefault(header_key(header), header)) != header:
                yield header, f'it is the same header as "{same}"'
            if each.column == OTHER.name and self.other_headers:
                continue
            if each.column is not None and each.column not in self.columns:
                yield header, f'there is no column "{each.column}". Add it under `columns`, or skip it with null'
            elif each.column and (other := filled.setdefault(each.column, header)) != header:
                yield header, f'"{other}" already fills {each.column}. Skip one, or join them with a transform'


def _answer_name(name: str) -> str:
    if name not in REMEMBERED_KINDS and not name.startswith(_ANSWER_PREFIXES):
        kinds = ", ".join(REMEMBERED_KINDS)
        raise ValueError(
            f"use {kinds}, reading.LAYOUT, sheet.NAME, overlap.TABLE, absent.TABLE.COLUMN or values.TABLE.COLUMN.ID"
        )
    return name


def _readable(answers: dict[str, str]) -> dict[str, str]:
    try:
        stored_readings(answers)
    except ValueError:
        raise ValueError("a reading.LAYOUT is not as `mappings export` writes it") from None
    return answers


Answers = Annotated[dict[Annotated[str, AfterValidator(_answer_name)], str], AfterValidator(_readable)]


class MappingFile(Frozen):
    format: Literal["1", 1]
    tables: dict[Annotated[str, _checked(check_table_name)], TableSpec]
    answers: dict[str, Answers] = Field(default_factory=dict)  # by partner
