"""Columns that may be about an export and not about its rows, and so differ where the next export repeats a row."""

import pyarrow as pa

from event_pipeline.convert.rows import Rows

_FEWEST_ROWS = 3
_COUNTED_ROWS = 16


def export_columns(first: Rows) -> set[str]:
    """Those that number the lines, and one date throughout where the rows have dates of their own."""
    if len(first.lines) < _FEWEST_ROWS:
        return set()
    numbers = (name for name, values in first.columns.items() if pa.types.is_int64(values.type))
    found = {name for name in numbers if _counts_lines(first.columns[name], first.lines)}
    dated = {name: values for name, values in first.columns.items() if pa.types.is_temporal(values.type)}
    constant = {name for name, values in dated.items() if len(values.unique()) == 1} if len(dated) > 1 else set()
    return found | constant if len(constant) < len(dated) else found


def _counts_lines(values: pa.Array, lines: pa.Array) -> bool:
    if values[0].as_py() not in (0, 1):
        return False
    start, numbered = values[:_COUNTED_ROWS].to_pylist(), lines[:_COUNTED_ROWS].to_pylist()
    return start in (list(range(start[0], start[0] + len(start))), [start[0] + line - numbered[0] for line in numbered])
