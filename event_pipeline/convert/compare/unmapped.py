"""Headers that two files both have and that fill no column for both. Rows that differ there are different rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.convert.compare.identity import as_text
from event_pipeline.convert.conversion import Conversion
from event_pipeline.convert.rows import Rows
from event_pipeline.schema.names import header_key

_FEWEST_ROWS, _JUDGED_ROWS = 3, 200
_PUNCTUATION = re.compile(r"[\W_]")


def unmapped_keys(one: Conversion, other: Conversion) -> list[str]:
    shared = one.mapping.columns & other.mapping.columns

    def unused(conversion: Conversion) -> set[str]:
        entries = (entry for entry in conversion.mapping.entries if entry.column in shared or entry.spread)
        return set(map(header_key, conversion.headers)) - {header_key(h) for entry in entries for h in entry.headers}

    return sorted(unused(one) & unused(other))


def telling_keys(one: Conversion, other: Conversion) -> list[str]:
    """Those that are about a row. An export's date and a count of its lines differ even where the rows are the same."""
    starts = _first_cells(one, other, unmapped_keys(one, other))
    return [key for key, cells in starts.items() if all(cells) and _is_about_rows(*cells)]


def identifying_keys(one: Conversion, other: Conversion, keys: Sequence[str]) -> list[str]:
    """Those whose values the two files hardly share. Another, such as an age in days, may change in the same row."""
    starts = _first_cells(one, other, keys)
    return [key for key, (a, b) in starts.items() if len(set(a) & set(b)) <= 0.2 * min(len(set(a)), len(set(b)))]


def _first_cells(one: Conversion, other: Conversion, keys: Sequence[str]) -> dict[str, tuple[list[str], list[str]]]:
    if not keys:
        return {}
    a, b = (
        next((rows for rows in with_unmapped(each.again(), keys) if len(rows.lines)), None) for each in (one, other)
    )

    def cells(rows: Rows | None, key: str) -> list[str]:
        return rows.columns[label(key)][:_JUDGED_ROWS].drop_null().to_pylist() if rows else []

    return {key: (cells(a, key), cells(b, key)) for key in keys}


def _is_about_rows(one: list[str], other: list[str]) -> bool:
    return not (_is_about_the_file(one) and _is_about_the_file(other)) and _is_spelled_alike(one, other)


def with_unmapped(conversion: Conversion, keys: Sequence[str]) -> Iterator[Rows]:
    """Each of these headers as one more column of text."""
    headers = {header_key(header): header for header in conversion.headers}
    for rows in conversion:
        places = rows.places if keys else None
        more = {label(key): _plain(rows.chunk.cells.column(headers[key]).take(places)) for key in keys}
        yield replace(rows, columns=rows.columns | more)


def label(key: str) -> str:
    """No column can have this name."""
    return f"~{key}"


def _plain(cells: pa.Array) -> pa.Array:
    """Without the spaces and zeros that saving a file again adds or takes away."""
    text = pc.utf8_trim_whitespace(as_text(cells))
    text = pc.replace_substring_regex(text, r"^(-?\d+)(?:\.0*|(\.\d*[1-9])0*)$", r"\1\2")
    return pc.replace_substring_regex(text, r"(^|[-/: ])0+(\d)", r"\1\2")


def _is_about_the_file(cells: list[str]) -> bool:
    is_count = any(cells == [str(number) for number in range(first, first + len(cells))] for first in (0, 1))
    return len(cells) >= _FEWEST_ROWS and (is_count or len(set(cells)) == 1)


def _is_spelled_alike(one: list[str], other: list[str]) -> bool:
    """Otherwise the two may be one value in two formats, such as 3/4/2025 and 2025-04-03."""
    marks = [{"".join(_PUNCTUATION.findall(cell)) for cell in cells} for cells in (one, other)]
    return not marks[0].isdisjoint(marks[1])
