"""An intent read as the declaration of its table: columns in order, with their types and rules."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast, get_args

from pydantic import Field

from event_pipeline.errors import PipelineError
from event_pipeline.frozen import Frozen
from event_pipeline.matching.escapes import unescaped
from event_pipeline.matching.intent import Intent, IntentField
from event_pipeline.matching.other_names import OtherNames
from event_pipeline.schema.rules import OtherHeaders, Rules
from event_pipeline.schema.types import OTHER, TEXT, Column, ColumnType
from event_pipeline.values.rule_checks import as_typed, pattern_fault
from event_pipeline.values.spelling import spell

MAX_VALUES = 10_000

_YES_OR_NO = {"yes": True, "true": True, "no": False, "false": False}
_UNIQUE = {"yes": "table", "true": "table", "per partner": "partner", "no": None, "false": None}
_RANGE = re.compile(r"(?:from )?(?P<low>.+?) to (?P<high>.+)|at least (?P<least>.+)|at most (?P<most>.+)", re.I)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class Declaration(Frozen):
    doc: str = ""
    other_headers: OtherHeaders = "keep"
    columns: tuple[Column, ...]
    # By field. They pass between intents and contracts, and are no part of a plan or of the table.
    other_names: dict[str, OtherNames] = Field(default_factory=dict, exclude=True)


def declaration_of(intent: Intent, existing: Mapping[str, ColumnType]) -> Declaration:
    """A field with no type keeps that of its column, or else is text. Every fault is named, with its line."""
    faults, columns, other_headers = list(intent.unknown_keys), [], "keep"
    for field in intent.fields:
        kind = field.type or existing.get(field.name, TEXT)
        columns.append(Column(name=field.name, type=kind, doc=field.meaning, rules=_rules(field, kind, faults)))
    for place, stated in enumerate(intent.other_headers):
        other_headers = stated.text.strip("`. ").lower()
        if other_headers not in get_args(OtherHeaders):
            faults.append((stated.line, f'"Other headers" is keep, ignore or ask, and not "{stated.text}".'))
        elif place:
            faults.append((stated.line, '"Other headers" is given twice. Remove one.'))
    if not columns:
        faults.append((1, 'a declaration needs fields. List them under "## Fields".'))
    if faults:
        raise PipelineError("\n".join(f"{intent.path}, line {line}: {cause}" for line, cause in sorted(faults)))
    return Declaration(
        doc=intent.subject,
        other_headers=cast(OtherHeaders, other_headers),
        columns=tuple(columns),
        other_names=intent.other_names,
    )


def declaration_from(columns: Iterable[Column], doc: str, other_headers: OtherHeaders | None) -> Declaration:
    """What would declare a table just as it is. Only the columns that files fill are fields."""
    fields = (column.replace(aliases=()) for column in columns if not column.processor and column.name != OTHER.name)
    return Declaration(doc=doc, other_headers=other_headers or "keep", columns=tuple(fields))


def checked(rules: Rules, kind: ColumnType) -> Rules:
    """With its values in their one spelling. Raises ValueError if a rule cannot apply to this type."""
    if kind.is_nested and rules.replace(required=False) != Rules():
        raise ValueError(f"a {kind.kind} can have no rule but Required")
    if (rules.low or rules.high) and not (kind.is_number or kind.is_temporal):
        raise ValueError(f"a Range is for numbers, dates and times, and the type is {kind}. Give the field a Type")
    if len(rules.values) > MAX_VALUES:
        raise ValueError(f"there are more than {MAX_VALUES:,} values")
    if rules.pattern and (cause := pattern_fault(rules.pattern)):
        raise ValueError(f"the pattern cannot be used: {cause}")
    low, high = (bound and _spelled([bound], kind)[0] for bound in (rules.low, rules.high))
    if low and high and (bounds := as_typed([low, high], kind).values.to_pylist()) != sorted(bounds):
        raise ValueError(f"{low} is above {high}. Put the lowest first")
    values = dict.fromkeys(_spelled(list(rules.values), kind) if rules.values else ())
    return rules.replace(values=tuple(values), low=low, high=high)


def _rules(field: IntentField, kind: ColumnType, faults: list[tuple[int, str]]) -> Rules:
    rules, seen = Rules(), set()
    for stated in field.rules:
        try:
            if stated.key in seen:
                raise ValueError("it is given twice. Remove one")
            seen.add(stated.key)
            rules = checked(rules.replace(**_read(stated.key, stated.text, kind)), kind)
        except ValueError as error:
            faults.append((stated.line, f"{stated.key} of {field.name}: {error}."))
    return rules


def _read(key: str, text: str, kind: ColumnType) -> dict[str, Any]:
    # Backticks keep Markdown from showing a pattern's stars as emphasis.
    bare = text[1:-1] if len(text) > 2 and text[0] == text[-1] == "`" and text.count("`") == 2 else text
    word = " ".join(text.strip("`. ").split())
    match key:
        case "Required" if word.lower() in _YES_OR_NO:
            return {"required": _YES_OR_NO[word.lower()]}
        case "Required":
            raise ValueError(f'write yes or no, and not "{text}"')
        case "Unique" if word.lower() in _UNIQUE:
            return {"unique": _UNIQUE[word.lower()]}
        case "Unique":
            raise ValueError(f'write yes, no or per partner, and not "{text}"')
        case "Range" if found := _RANGE.fullmatch(word):
            high = found["high"] or found["most"]
            is_whole_day = high and kind.kind.startswith("timestamp") and _DAY.fullmatch(high)
            return {"low": found["low"] or found["least"], "high": f"{high}T23:59:59.999999" if is_whole_day else high}
        case "Range":
            raise ValueError(f'write "LOW to HIGH", "at least LOW" or "at most HIGH", and not "{text}"')
        case "Values" if values := tuple(_listed(bare)):
            return {"values": values}
        case "Pattern" if bare:
            return {"pattern": unescaped(bare)}
    raise ValueError("nothing follows the colon")


def _listed(text: str) -> Iterator[str]:
    for value in next(csv.reader([text], skipinitialspace=True), []):
        if value := value.strip().strip("`"):
            yield unescaped(value)


def _spelled(texts: list[str], kind: ColumnType) -> list[str]:
    found = as_typed(texts, kind)
    spelled = spell(found.values).to_pylist()
    if None in spelled:
        cause = found.misfits[0].reason if found.misfits else f'"{texts[spelled.index(None)]}" is no value'
        raise ValueError(f"{cause}. Write numbers as 1234.5, dates as 2025-04-03 and times as 20:00")
    return spelled
