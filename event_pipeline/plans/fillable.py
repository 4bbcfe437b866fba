"""How well a header's values would fit each column."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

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

_NO_RULES = TableTypes(())
_NEARLY_ALL = 0.9
_IF_IT_TURNS_TO_TEXT = 0.5  # as codes with leading zeros do to a column of numbers: they are read, but would change


class Fillable:
    """`types` are those of the table's columns that have had values. Widening one counts as fitting it."""

    def __init__(
        self, types: Mapping[str, ColumnType], quarantine: QuarantineSettings, ruled: TableTypes = _NO_RULES
    ) -> None:
        """The text columns of `ruled` are also unfit for values that hardly ever keep their rules, even nearly."""
        self._quarantine = quarantine
        # A wide table has few types and rules, and many headers fit them in the same way.
        self._by_type, self._by_rules = defaultdict[ColumnType, list[str]](list), defaultdict[Rules, list[str]](list)
        for name, wanted in types.items():
            self._by_type[wanted].append(name)
        for name, rules in ruled.rules.items():
            if ruled[name] == TEXT:
                self._by_rules[rules].append(name)
        self._misfits, self._barred = cache(self._by_name), cache(self._of_types)

    def source(self, column: ColumnProfile) -> SourceColumn:
        shares = [_misfit(column, wanted, self._quarantine) for wanted in self._by_type]
        shares += [_is_against(column, rules) for rules in self._by_rules]
        barred = self._barred(tuple(wanted for wanted in self._by_type if _has_another_shape(column, wanted)))
        return SourceColumn(column.header, column.sketch, self._misfits(tuple(shares)), barred)

    def _by_name(self, shares: Sequence[float]) -> Mapping[str, float]:
        groups = zip((*self._by_type.values(), *self._by_rules.values()), shares, strict=True)
        return {name: float(share) for names, share in groups if share for name in names}

    def _of_types(self, types: Sequence[ColumnType]) -> frozenset[str]:
        return frozenset(name for wanted in types for name in self._by_type[wanted])


def _is_against(column: ColumnProfile, rules: Rules) -> bool:
    sampled = [value.strip() for value in column.sketch.values]
    near = dict(near_spellings(set(sampled), rules.values)) if rules.values else {}
    found = broken(pa.array([near.get(value, value) for value in sampled], pa.string()), TEXT, rules)
    return any(len(positions) > _NEARLY_ALL * len(sampled) for _, positions in found)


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
