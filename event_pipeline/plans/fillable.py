"""How well a header's values would fit each column."""

from collections.abc import Mapping

import pyarrow as pa

from event_pipeline.matching.columns import SourceColumn
from event_pipeline.plans.near_spellings import near_spellings
from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.rules import Rules
from event_pipeline.schema.types import TEXT, ColumnType, TableTypes
from event_pipeline.settings import QuarantineSettings
from event_pipeline.values.fits import fit
from event_pipeline.values.profile import ColumnProfile
from event_pipeline.values.rule_checks import broken

_NEARLY_ALL = 0.9
_IF_IT_TURNS_TO_TEXT = 0.5  # as codes with leading zeros do to a column of numbers: they are read, but would change


def source_column(
    column: ColumnProfile, types: Mapping[str, ColumnType], quarantine: QuarantineSettings
) -> SourceColumn:
    """`types` are those of the table's columns that have had values. Widening one counts as fitting it."""
    shares = {wanted: _misfit(column, wanted, quarantine) for wanted in set(types.values())}
    misfits = {name: shares[wanted] for name, wanted in types.items() if shares[wanted]}
    barred = frozenset(name for name, wanted in types.items() if _has_another_shape(column, wanted))
    return SourceColumn(column.header, column.sketch, misfits, barred)


def against_rules(column: ColumnProfile, types: TableTypes) -> frozenset[str]:
    """The text columns whose `Values` or `Pattern` hardly any of these values keep, even nearly."""
    sampled = [value.strip() for value in column.sketch.values]

    def is_against(rules: Rules) -> bool:
        near = dict(near_spellings(set(sampled), rules.values)) if rules.values else {}
        found = broken(pa.array([near.get(value, value) for value in sampled], pa.string()), TEXT, rules)
        return any(len(positions) > _NEARLY_ALL * len(sampled) for _, positions in found)

    return frozenset(name for name, rules in types.rules.items() if types[name] == TEXT and is_against(rules))


def _has_another_shape(column: ColumnProfile, wanted: ColumnType) -> bool:
    return bool(column.filled) and column.type.is_nested != wanted.is_nested and wanted.kind != "list"


def _misfit(column: ColumnProfile, wanted: ColumnType, quarantine: QuarantineSettings) -> float:
    """The share of values that do not fit, or 0 if they are few enough to be quarantined unasked."""
    if _has_another_shape(column, wanted):
        return 1
    found = fit(column, wanted, ValueFormat())
    if (found.type.kind == "text") != (wanted.kind == "text"):
        return _IF_IT_TURNS_TO_TEXT
    too_many = 2 * found.invalid_values > column.filled or quarantine.is_exceeded(found.invalid_values, column.rows)
    return min(1, found.invalid_values / column.filled) if too_many else 0
