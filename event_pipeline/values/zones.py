"""Offsets from UTC, by zoneinfo's rules. Arrow's own stop changing the clocks in 2037."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from event_pipeline.errors import PipelineError
from event_pipeline.values.datetimes import DAY, FIRST, LAST, SECOND
from event_pipeline.values.shapes import Vector

_EPOCH = datetime(1970, 1, 1)
_DAY_SECONDS = DAY // SECOND


def offsets_of_local(times: Vector, zone: str) -> tuple[Vector, Vector]:
    """The offsets before and after any change of the clocks: rising in a gap, falling where a time is repeated."""
    rules = _rules(zone)
    return (
        _offsets(times, lambda second: _at_local(rules, second, 0)),
        _offsets(times, lambda second: _at_local(rules, second, 1)),
    )


def offsets_of_utc(times: Vector, zone: str) -> Vector:
    rules = _rules(zone)
    return _offsets(times, lambda second: _at_utc(rules, second))


def _rules(zone: str) -> ZoneInfo:
    try:
        return ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise PipelineError(f'"{zone}" is not a time zone. Use an IANA name, such as UTC or Europe/Paris.') from None


def _offsets(times: Vector, offset_at: Callable[[int], int]) -> Vector:
    """One look-up serves a whole day, unless the clocks change in it."""
    seconds = times.clip(FIRST + 2 * DAY, LAST - 2 * DAY) // SECOND
    days, day_of = np.unique(seconds // _DAY_SECONDS * _DAY_SECONDS, return_inverse=True)
    opening = np.array([offset_at(day) for day in days.tolist()], np.int64)
    closing = np.array([offset_at(day + _DAY_SECONDS) for day in days.tolist()], np.int64)
    offsets, changing = opening[day_of], (opening != closing)[day_of]
    distinct, which = np.unique(seconds[changing], return_inverse=True)
    offsets[changing] = np.array([offset_at(second) for second in distinct.tolist()], np.int64)[which]
    return offsets


@lru_cache(maxsize=1 << 15)
def _at_local(rules: ZoneInfo, second: int, fold: int) -> int:
    return _micros(rules.utcoffset((_EPOCH + timedelta(seconds=second)).replace(fold=fold)))


@lru_cache(maxsize=1 << 15)
def _at_utc(rules: ZoneInfo, second: int) -> int:
    return _micros((_EPOCH + timedelta(seconds=second)).replace(tzinfo=UTC).astimezone(rules).utcoffset())


def _micros(offset: timedelta | None) -> int:
    return (offset or timedelta()) // timedelta(microseconds=1)
