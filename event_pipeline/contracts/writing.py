"""A table as a contract."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from open_data_contract_standard.model import OpenDataContractStandard

from event_pipeline.contracts import custom_properties as custom
from event_pipeline.contracts.patterns import differs_in_spaces, to_ecma
from event_pipeline.matching.other_names import ALSO_CALLED, NOT, OtherNames
from event_pipeline.plans.declaration import declaration_from
from event_pipeline.schema.rules import OtherHeaders
from event_pipeline.schema.types import Column, ColumnType

# The first version that has timestamps, times and the library of quality metrics.
API_VERSION = "v3.1.0"

_LOGICAL_TYPES = {
    "text": "string",
    "long": "integer",
    "double": "number",
    "decimal": "number",
    "timestamptz": "timestamp",
    "struct": "object",
    "list": "array",
}


def contract_of(
    table: str,
    version: int,
    columns: Sequence[Column],
    doc: str,
    other_headers: OtherHeaders | None,
    other_names: Mapping[str, OtherNames],
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The document, and a note on each thing that it lacks or that other tools will not understand."""
    notes: list[str] = []
    fields = declaration_from(columns, doc, None).columns
    schema = {
        "name": table.partition(".")[2],
        "physicalName": table,
        "logicalType": "object",
        "physicalType": "table",
        "description": doc or None,
        "properties": [_Property(each, notes).written(other_names.get(each.name, OtherNames())) for each in fields],
    }
    if other_headers:
        schema["customProperties"] = [{"property": custom.OTHER_HEADERS, "value": other_headers}]
        notes.append(_only_custom(table, f'"Other headers: {other_headers}"', custom.OTHER_HEADERS))
    for place, name in enumerate(custom.OTHER_NAMES):
        if any(other_names[each.name][place] for each in fields if each.name in other_names):
            notes.append(_only_custom(table, f'"{(ALSO_CALLED, NOT)[place]}"', name))
    enriched = (column for column in columns if column.processor)
    notes += (f"{each.name}: left out, since the enricher {each.processor} fills it." for each in enriched)
    about = {"id": table, "name": table, "version": f"{version}.0.0", "status": "active"}
    model = OpenDataContractStandard.model_validate({"schema": [schema], **about})
    written = model.model_dump(exclude_none=True, by_alias=True)
    return {"apiVersion": API_VERSION, "kind": "DataContract", **written}, tuple(notes)


class _Property:
    def __init__(self, column: Column, notes: list[str]) -> None:
        self._column, self._notes = column, notes
        self._options: dict[str, Any] = {}
        self._quality: list[dict[str, Any]] = []
        self._custom: list[dict[str, Any]] = []

    def written(self, other_names: OtherNames) -> dict[str, Any]:
        column, rules = self._column, self._column.rules
        for key, bound in (("minimum", rules.low), ("maximum", rules.high)):
            if bound:
                self._add_bound(key, bound)
        if rules.values:
            self._add_check(validValues=[_typed(value, column.type) for value in rules.values])
        if rules.pattern:
            self._add_pattern(rules.pattern)
        if rules.unique == "partner":
            self._add_custom(custom.UNIQUE, custom.PER_PARTNER, '"Unique: per partner"')
        listed = zip(custom.OTHER_NAMES, other_names, strict=True)
        self._custom += ({"property": name, "value": list(names)} for name, names in listed if names)
        typed = _type_of(column.type)
        said = {
            "name": column.name,
            "description": column.doc,
            "required": rules.required,
            "unique": rules.unique == "table",
            "logicalTypeOptions": typed.get("logicalTypeOptions", {}) | self._options,
            "quality": self._quality,
            "customProperties": self._custom,
        }
        return typed | {key: value for key, value in said.items() if value}

    def _add_bound(self, key: str, bound: str) -> None:
        value = _typed(bound, self._column.type)
        if self._column.type.is_number and isinstance(value, str):
            self._add_custom(custom.BOUNDS[key], bound, f"the {key} {bound}, which YAML's numbers would round")
        else:
            self._options[key] = value

    def _add_pattern(self, pattern: str) -> None:
        if (translated := to_ecma(pattern)) is None:
            self._add_custom(custom.PATTERN, pattern, f"the pattern {pattern}, whose syntax is RE2's own")
            return
        if self._column.type.kind == "text":
            self._options["pattern"] = translated
        else:
            self._add_check(pattern=translated)
        if differs_in_spaces(pattern):
            self._notes.append(rf"{self._column.name}: in a contract's pattern, \s also means spaces outside ASCII.")

    def _add_check(self, **arguments: Any) -> None:
        self._quality.append({"type": "library", "metric": "invalidValues", "arguments": arguments, "mustBe": 0})

    def _add_custom(self, name: str, value: str, what: str) -> None:
        self._custom.append({"property": name, "value": value})
        self._notes.append(_only_custom(self._column.name, what, name))


def _only_custom(place: str, what: str, name: str) -> str:
    return f"{place}: the standard cannot say {what}. It is in the custom property {name}, which other tools ignore."


def _type_of(kind: ColumnType) -> dict[str, Any]:
    """The physical type is Iceberg's."""
    physical = "string" if kind.kind == "text" else kind.kind if kind.is_nested else str(kind)
    said: dict[str, Any] = {"logicalType": _LOGICAL_TYPES.get(kind.kind, kind.kind), "physicalType": physical}
    if kind.kind.startswith("timestamp"):
        said["logicalTypeOptions"] = {"timezone": kind.kind == "timestamptz"}
    if kind.item:
        said["items"] = _type_of(kind.item)
    if kind.fields:
        said["properties"] = [{"name": field.name} | _type_of(field.type) for field in kind.fields]
    return said


def _typed(value: str, kind: ColumnType) -> str | bool | int | float:
    """A number stays text if it would be rounded."""
    if kind.kind == "boolean":
        return value == "true"
    if not kind.is_number or not Decimal(value).is_finite():
        return value
    if value.lstrip("-").isdecimal() and str(int(value)) == value:
        return int(value)
    return float(value) if Decimal(repr(float(value))) == Decimal(value) else value
