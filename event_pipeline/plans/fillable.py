"""Which columns a header's values could fill at all."""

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


def source_column(
    column: ColumnProfile, types: Mapping[str, ColumnType], quarantine: QuarantineSettings
) -> SourceColumn:
    """`types` are those of the table's columns that have had values. Widening one counts as filling it."""
    unfit = {wanted for wanted in set(types.values()) if not _can_fill(column, wanted, quarantine)}
    return SourceColumn(column.header, column.sketch, frozenset(name for name in types if types[name] in unfit))


def against_rules(column: ColumnProfile, types: TableTypes) -> frozenset[str]:
    """The text columns whose `Values` or `Pattern` hardly any of these values keep, even nearly."""
    sampled = [value.strip() for value in column.sketch.values]

    def is_against(rules: Rules) -> bool:
        near = dict(near_spellings(set(sampled), rules.values)) if rules.values else {}
        found = broken(pa.array([near.get(value, value) for value in sampled], pa.string()), TEXT, rules)
        return any(len(positions) > _NEARLY_ALL * len(sampled) for _, positions in found)

    return frozenset(name for name, rules in types.rules.items() if types[name] == TEXT and is_against(rules))


def _can_fill(column: ColumnProfile, wanted: ColumnType, quarantine: QuarantineSettings) -> bool:
    if column.filled and column.type.is_nested != wanted.is_nested and wanted.kind != "list":
        return False
    found = fit(column, wanted, ValueFormat())
    too_many = 2 * found.invalid_values > column.filled or quarantine.is_exceeded(found.invalid_values, column.rows)
    return not too_many and (found.type.kind == "text") == (wanted.kind == "text")
