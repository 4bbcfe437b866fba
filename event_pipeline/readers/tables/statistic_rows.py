"""Finds the averages and extremes that close a table, by their arithmetic."""

from collections.abc import Callable, Sequence
from statistics import fmean, median

from event_pipeline.readers.tables.row_batch import RowBatch, figure
from event_pipeline.readers.tables.totals import TOTAL, is_statistic_label

STATISTIC = "a statistic of the rows above"
_MAX_ROWS, _MIN_BODY = 5, 3
_MEASURES: tuple[Callable[[Sequence[float]], float], ...] = (fmean, median, max, min)


def closing_statistics(batch: RowBatch) -> list[int]:
    """They follow a total, or start with one that is labelled. Any row's figure may equal a maximum."""
    for first in reversed(batch.near(batch.count, -1, _MAX_ROWS)):
        if first and (batch.non_data_rows.get(first - 1) == TOTAL or is_statistic_label(batch.cells(first)[0])):
            body, closing = batch.near(first, -1, batch.count), batch.near(first - 1, 1, _MAX_ROWS)
            if len(body) >= _MIN_BODY and all(_measures(batch, at, body) for at in closing):
                return closing
    return []


def _measures(batch: RowBatch, at: int, body: list[int]) -> bool:
    pairs = []
    for column, own in enumerate(map(figure, batch.cells(at))):
        if own is not None:
            pairs.append((own, [value for row in body if (value := figure(batch.cell(row, column))) is not None]))
    return bool(pairs) and any(
        all(values and _is_rounded(own, measure(values)) for own, values in pairs) for measure in _MEASURES
    )


def _is_rounded(shown: float, exact: float) -> bool:
    decimals = len(f"{shown:.6f}".rstrip("0").partition(".")[2])
    return bool(abs(shown - exact) <= 0.51 * 10.0**-decimals)
