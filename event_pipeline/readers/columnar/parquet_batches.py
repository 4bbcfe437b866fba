"""Works out how many rows of a Parquet row group can be read at a time.

The footer cannot tell: it counts a dictionary's value once, however many rows have it, and nothing checks its sizes.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from event_pipeline.readers.archives.expansion import Allowance
from event_pipeline.readers.columnar.parquet_pages import Page, pages_of
from event_pipeline.readers.columnar.sizes import CELL_BYTES, ITEM_BYTES, READ_BYTES, beyond_usual
from event_pipeline.readers.columnar.wire import Cursor, Fields, Malformed, thrift_structs_in

_ROW_GROUPS = 4  # the footer's field
_LONG_ENTRY = 1024


class Leaf(NamedTuple):
    """A column as Parquet stores it."""

    is_bytes: bool
    width: int
    deepest_list: int
    is_optional: bool


class _Stretch(NamedTuple):
    first_row: int
    rows: int
    bytes: int  # that one column may take in them


def row_groups(source: pa.NativeFile) -> Iterator[Fields]:
    """Arrow's own account of a damaged column ends the process, so the footer is read here."""
    end = source.size() - 8
    length = int.from_bytes(source.read_at(4, end), "little")
    return thrift_structs_in(Cursor(source.read_at(length, end - length)), _ROW_GROUPS)


def batch_sizes(
    source: pa.NativeFile, group: Fields, leaves: Sequence[Leaf], most_rows: int, at_once: Allowance
) -> Iterator[int]:
    """Without end. Refuses the file if its pages, or one row, would take more than is allowed `at_once`."""
    columns = group.parts(1)
    if len(columns) != len(leaves):
        raise Malformed("a row group lacks columns")
    stretches, held = [_Stretch(0, max(group.count(3), 1), 1)], 0
    for leaf, column in zip(leaves, columns, strict=True):
        pages = list(pages_of(source, column.part(3)))
        for is_dictionary in (True, False):
            alike = (page for page in pages if page.is_dictionary == is_dictionary)
            held += max((beyond_usual(page.held_bytes, page.stored) for page in alike), default=0)
        at_once.check(held)
        stretches += _stretches(pages, leaf, stretches[0].rows, READ_BYTES // len(leaves))
    if sum(stretch.bytes for stretch in stretches) <= READ_BYTES:
        return repeat(most_rows)
    first, rows, sizes = np.array(stretches, float).T
    bounds, place = np.unique(np.concatenate([first, first + rows]), return_inverse=True)
    each = np.ceil(sizes / rows)
    row_bytes = np.bincount(place, np.concatenate([each, -each])).cumsum()[:-1]
    at_once.check(int(row_bytes.max()))
    return _within_budget(bounds, np.concatenate([[0], (row_bytes * np.diff(bounds)).cumsum()]), most_rows)


def _within_budget(bounds: np.ndarray, bytes_before: np.ndarray, most_rows: int) -> Iterator[int]:
    row = 0
    while True:
        reach = np.interp(np.interp(row, bounds, bytes_before) + READ_BYTES, bytes_before, bounds)
        yield (count := max(1, min(most_rows, int(reach) - row)))
        row += count


def _stretches(pages: list[Page], leaf: Leaf, group_rows: int, share: int) -> Iterator[_Stretch]:
    """`share` is the column's part of one batch."""
    costs = list(_value_bytes(pages, leaf, share))
    if (total := sum(page.values * cost for page, cost in costs)) <= share:
        yield _Stretch(0, group_rows, total)
        return
    row, grain = 0, share // 8
    for page, cost in costs:
        runs = page.runs(leaf.deepest_list) if leaf.deepest_list else iter([(page.values, page.values)])
        for values, rows in _merged(runs, max(grain // cost, 1)):
            # Values that start no row belong to the last one.
            yield _Stretch(row if rows else max(row - 1, 0), rows or 1, values * cost)
            row += rows


def _value_bytes(pages: list[Page], leaf: Leaf, share: int) -> Iterator[tuple[Page, int]]:
    """Each data page, with what one of its values takes: on average where the whole page is small, or else at most."""
    fixed = leaf.width + (ITEM_BYTES if leaf.deepest_list else CELL_BYTES)
    lengths, longest, level_kinds = np.zeros(0), 0, bool(leaf.deepest_list) + leaf.is_optional
    for page in pages:
        if page.is_dictionary:
            lengths = page.entry_lengths() if leaf.is_bytes else lengths
            longest = int(lengths.max(initial=0))
        elif not (leaf.is_bytes and page.values):
            yield page, fixed
        elif not page.uses_dictionary:
            prefix = page.longest_prefix(level_kinds) if page.shares_prefixes else 0
            yield page, fixed + prefix + page.size // page.values
        elif longest > _LONG_ENTRY and (
            (total := page.looked_up_bytes(lengths, level_kinds)) <= longest + max(share, min(16 * longest, READ_BYTES))
        ):
            # One long entry that few rows have must not slow all the others.
            yield page, fixed + min(total // page.values, longest)
        else:
            yield page, fixed + longest


def _merged(runs: Iterator[tuple[int, int]], enough: int) -> Iterator[tuple[int, int]]:
    """Short runs are joined, and a long one stays apart, so that what it takes is laid to its own rows."""
    values = rows = 0
    for more_values, more_rows in runs:
        if values and values + more_values > enough:
            yield values, rows
            values = rows = 0
        values, rows = values + more_values, rows + more_rows
    if values:
        yield values, rows
