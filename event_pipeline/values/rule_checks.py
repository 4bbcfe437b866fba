"""Finds the values that break a column's rules. `Unique` needs the table, so the write checks that one."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.rules import RuleName, Rules
from event_pipeline.schema.types import ColumnType
from event_pipeline.values.casts import cast
from event_pipeline.values.findings import Cast
from event_pipeline.values.shapes import Vector, bytes_of
from event_pipeline.values.spelling import spell

MAX_PATTERN_LENGTH = 1000

# The first bytes of Unicode's spaces in UTF-8.
_MAY_START_A_SPACE = np.zeros(256, bool)
_MAY_START_A_SPACE[[*range(33), 0xC2, 0xE1, 0xE2, 0xE3]] = True
_SAMPLED = 512


def broken(values: pa.Array, type: ColumnType, rules: Rules) -> Iterator[tuple[RuleName, Vector]]:
    """Each rule that is broken, with the positions of the values that break it."""
    found: dict[RuleName, Vector] = {}
    empty = _empty(values)
    if rules.required:
        found["Required"] = empty
    if rules.values:
        found["Values"] = _where_not(pc.is_in(values, _constants(rules.values, type)))
    if rules.low or rules.high:
        found["Range"] = _out_of_range(values, type, rules)
    if rules.pattern:
        found["Pattern"] = _unmatched(values if type.kind == "text" else spell(values), rules.pattern)
    for name, positions in found.items():
        if name != "Required" and len(positions):
            positions = np.setdiff1d(positions, empty, assume_unique=True)
        if len(positions):
            yield name, positions


def as_typed(texts: Sequence[str], type: ColumnType) -> Cast:
    """A rule's own values. A time with no offset is in UTC."""
    format = ValueFormat(decimal_mark=".", zone="UTC" if type.kind == "timestamptz" else None)
    return cast(pa.array(texts, pa.string()), type, format)


def pattern_fault(pattern: str) -> str | None:
    """Arrow runs patterns with RE2, whose time grows only with the length of the text."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        return f"it is longer than {MAX_PATTERN_LENGTH:,} characters"
    try:
        for each in (pattern, _whole(pattern)):
            pc.match_substring_regex(pa.array([""]), each)
    except pa.ArrowInvalid as error:
        cause = str(error).removeprefix("Invalid regular expression: ")
        return f"{cause}. Patterns are in RE2's syntax, which has no lookahead and no backreference"
    return None


@lru_cache(maxsize=1024)
def _constants(texts: tuple[str, ...], type: ColumnType) -> pa.Array:
    return as_typed(texts, type).values


def _empty(values: pa.Array) -> Vector:
    """Null, or nothing but spaces."""
    nulls = _where_not(values.is_valid()) if values.null_count else np.zeros(0, np.intp)
    if values.type != pa.string():
        return nulls
    data, offsets = bytes_of(values)
    if not len(data):
        return np.arange(len(values))
    starts = offsets[:-1]
    doubtful = np.flatnonzero(_MAY_START_A_SPACE.take(data.take(starts, mode="clip")) | (offsets[1:] == starts))
    if not len(doubtful):
        return nulls
    filled = pc.not_equal(pc.utf8_trim_whitespace(values.take(doubtful)), "").fill_null(False)
    return np.union1d(nulls, doubtful[_where_not(filled)])


def _out_of_range(values: pa.Array, type: ColumnType, rules: Rules) -> Vector:
    bounds = ((pc.greater_equal, rules.low), (pc.less_equal, rules.high))
    within = [compare(values, _constants((bound,), type)[0]) for compare, bound in bounds if bound]
    return _where_not(pc.and_(*within) if len(within) > 1 else within[0])


def _unmatched(texts: pa.Array, pattern: str) -> Vector:
    if 4 * len(texts[:_SAMPLED].unique()) < _SAMPLED <= len(texts):
        distinct = texts.unique()
        if not len(_where_not(pc.match_substring_regex(distinct, _whole(pattern)))):
            return np.zeros(0, np.intp)
    return _where_not(pc.match_substring_regex(texts, _whole(pattern)))


def _whole(pattern: str) -> str:
    return rf"\A(?:{pattern})\z"


def _where_not(holds: pa.Array) -> Vector:
    if not holds.false_count:
        return np.zeros(0, np.intp)
    return pc.indices_nonzero(pc.invert(holds)).to_numpy().astype(np.intp)
