"""A contract's minimum or maximum as the end of a Range, which is always allowed itself."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal, localcontext

from event_pipeline.schema.types import ColumnType

_ISO = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d")


def inclusive(bound: str, kind: ColumnType, is_low: bool, is_exclusive: bool) -> str:
    """The nearest value of the type that the bound allows. A double has no such step, and keeps its bound."""
    step = (1 if is_low else -1) * is_exclusive
    try:
        if kind.kind in ("long", "decimal"):
            with localcontext(prec=100):
                unit = Decimal(1).scaleb(-kind.scale)
                rounding = ROUND_CEILING if is_low != is_exclusive else ROUND_FLOOR
                return f"{Decimal(bound).quantize(unit, rounding) + step * unit:f}"
        if kind.is_temporal and not _ISO.match(bound):
            raise ValueError(bound)
        if not (step and kind.is_temporal):
            return bound
        if kind.kind == "date":
            return (date.fromisoformat(bound) + timedelta(days=step)).isoformat()
        if kind.kind == "time":
            moment = datetime.combine(date.min if step < 0 else date.max, time.fromisoformat(bound))
            return (moment + timedelta(microseconds=step)).time().isoformat()
        return (datetime.fromisoformat(bound) + timedelta(microseconds=step)).isoformat()
    except (ArithmeticError, ValueError):
        raise ValueError(f"it is no {kind}. Write numbers as 1234.5 and dates as 2025-04-03") from None
