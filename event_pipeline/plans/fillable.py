"""Which columns a header's values could fill at all."""

from collections.abc import Mapping

from event_pipeline.matching.columns import SourceColumn
from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.types import ColumnType
from event_pipeline.settings import QuarantineSettings
from event_pipeline.values.fits import fit
from event_pipeline.values.profile import ColumnProfile


def source_column(
    column: ColumnProfile, types: Mapping[str, ColumnType], quarantine: QuarantineSettings
) -> SourceColumn:
    """`types` are those of the table's columns that have had values. Widening one counts as filling it."""
    unfit = {wanted for wanted in set(types.values()) if not _can_fill(column, wanted, quarantine)}
    return SourceColumn(column.header, column.sketch, frozenset(name for name in types if types[name] in unfit))


def _can_fill(column: ColumnProfile, wanted: ColumnType, quarantine: QuarantineSettings) -> bool:
    if column.filled and column.type.is_nested != wanted.is_nested and wanted.kind != "list":
        return False
    found = fit(column, wanted, ValueFormat())
    too_many = 2 * found.invalid_values > column.filled or quarantine.is_exceeded(found.invalid_values, column.rows)
    return not too_many and (found.type.kind == "text") == (wanted.kind == "text")
