"""Reads many regular rows of an xlsx sheet at once. Rich text, comments and the like make a row irregular."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.readers.blocks import Positions
from event_pipeline.readers.spreadsheets.cell_blocks import NO_VALUES, CellBlock, Values
from event_pipeline.readers.spreadsheets.cells import Display, Kind
from event_pipeline.readers.spreadsheets.tags import (
    SPACE,
    UNREAD_TEXT,
    VALUE,
    Tags,
    attributes_of,
    element,
    text_element,
)
from event_pipeline.readers.spreadsheets.xlsx_values import Meanings
from event_pipeline.readers.spreadsheets.zipped_xml import Attributes

_OTHER = rf" (?:[a-qs-zA-Z]|[a-zA-Z][\w:]+)={VALUE}"  # any attribute but r, the address
_UNSTATED = -2


def row_pattern(prefix: str) -> str:
    formula = element(f"{prefix}f", UNREAD_TEXT, f"(?:{_OTHER})*")
    inline = f"<{prefix}is>{SPACE}{text_element(f'{prefix}t')}{SPACE}</{prefix}is>"
    content = f"{SPACE}(?:{formula}{SPACE})?(?:(?:{text_element(f'{prefix}v')}|{inline}){SPACE})?"
    cell = element(f"{prefix}c", content, f'(?: r="[A-Z]{{1,3}}[0-9]*"|{_OTHER})*')
    row = f'{SPACE}<{prefix}row(?: r="[0-9]{{1,9}}"|{_OTHER})* ?'
    return f"(?:{row}/>)*{row}>(?:{SPACE}{cell})*{SPACE}</{prefix}row>"


class RegularRows:
    """Each of the `elements` is a row, with any empty ones before it."""

    def __init__(self, elements: pa.Array, prefix: str, meanings: Meanings) -> None:
        self._tags = tags = Tags(elements, prefix)
        self._meanings = meanings
        rows, cells = tags.named("r"), tags.named("c")
        self._row_numbers, _, _ = self._addressed(rows, "row")
        letters, forms, form_of = self._addressed(cells, "c")
        self._cell_of = np.cumsum(tags.initials == ord("c")) - 1
        sizes = np.diff(self._cell_of[rows], append=len(cells) - 1)
        self._row_ends = np.cumsum(sizes)
        row_of = np.repeat(np.arange(len(rows)), sizes)
        self._columns = _columns(letters, self._row_ends - sizes, row_of)
        self._sizes = sizes
        block = CellBlock(row_of, self._columns, *self._values(forms, form_of))
        self._filled = block.only(block.lengths() > 0)
        self._first_cells = np.searchsorted(self._filled.lines, np.arange(len(rows) + 1))
        self._first_rows = np.searchsorted(tags.starts[rows], tags.bounds)

    def cells(self, first: int, stop: int, line: int) -> tuple[CellBlock, int, int]:
        """Those of a range of the elements, which follow this line. Also the line and column at which they end."""
        first, stop = self._first_rows[first], self._first_rows[stop]
        lines = _counted_on(np.concatenate(([line], self._row_numbers[first:stop])))[1:]
        block = self._filled.only(slice(self._first_cells[first], self._first_cells[stop]))
        column = self._columns[self._row_ends[stop - 1] - 1] if self._sizes[stop - 1] else -1
        return replace(block, lines=lines[block.lines - first]), int(lines[-1]), int(column)

    def _addressed(self, chosen: Positions, name: str) -> tuple[Positions, list[Attributes], Positions]:
        """Each row's number or cell's column, from 1. Without those the tags have few forms, and each has one."""
        tags = self._tags
        starts, stops = tags.starts[chosen], tags.stops[chosen]
        found = tags.find(chosen, ' r="', len(name))
        is_stated = found >= 0
        opened = np.where(is_stated, found, starts)
        letters, closed = tags.count(opened, "A", 26, 1)
        digits, closed = tags.count(closed, "0", 10, 0)
        rests = pc.binary_join_element_wise(tags.between(starts, opened), tags.between(closed, stops), "")
        forms = rests.dictionary_encode()
        numbers = np.where(is_stated, digits if name == "row" else letters, _UNSTATED)
        return numbers, attributes_of(forms.dictionary), forms.indices.to_numpy()

    def _values(self, forms: list[Attributes], form_of: Positions) -> tuple[Positions, Values, Values]:
        """Each cell's code, the values of the cells' own, and the shared ones."""
        tags = self._tags
        holders = np.flatnonzero((tags.initials == ord("v")) | (tags.initials == ord("t")))
        cells, texts = self._cell_of[holders], tags.texts(holders)
        groups: dict[tuple[str, Display], int] = defaultdict(lambda: len(groups))
        inline = groups["inlineStr", Display()]
        by_form = np.array([groups[self._meaning(form)] for form in forms], np.int64)
        group_of = np.where(tags.initials[holders] == ord("t"), inline, by_form[form_of[cells]])
        is_stored = pc.binary_length(texts).to_numpy() > 0
        codes, own, shared = np.zeros(len(form_of), np.int64), [Values.of([("", Kind.TEXT)])], NO_VALUES
        count = 1

        def hold(chosen: Positions, values: Values, indices: Positions) -> None:
            nonlocal count
            codes[chosen], count = indices + count, count + len(values)
            own.append(values)

        if len(formulas := tags.named("f")):
            is_text = group_of == groups.get(("str", Display()), -1)
            uncomputed = self._uncomputed(formulas, cells, texts, is_stored | is_text)
            written = pc.binary_join_element_wise("=", tags.texts(uncomputed), "")
            values = Values(written, np.full(len(written), Kind.UNCOMPUTED, np.int8))
            hold(self._cell_of[uncomputed], values, np.arange(len(values)))
            is_stored &= codes[cells] == 0
        group_of = np.where(is_stored, group_of, len(groups)).astype(np.min_scalar_type(len(groups)))
        members = np.split(np.argsort(group_of, kind="stable"), np.bincount(group_of, minlength=len(groups)).cumsum())
        for (type, display), chosen in zip(groups, members, strict=False):
            if not len(chosen):
                continue
            stored = texts.take(chosen)
            if type == "s" and pc.all(pc.ascii_is_decimal(stored)).as_py():
                codes[cells[chosen]], shared = ~stored.cast(pa.int64()).to_numpy(), self._meanings.strings()
            else:
                distinct = stored.dictionary_encode()
                values = self._meanings.values(distinct.dictionary, type, display)
                hold(cells[chosen], values, distinct.indices.to_numpy())
        return codes, Values.joined(own), shared

    def _meaning(self, form: Attributes) -> tuple[str, Display]:
        type = form.get("t", "n")
        return type, self._meanings.display(form) if type in ("n", "d") else Display()

    def _uncomputed(self, formulas: Positions, cells: Positions, texts: pa.Array, is_result: np.ndarray) -> Positions:
        """Those of the formulas that have no result. `cells` are those that hold the `texts`."""
        tags, owners = self._tags, self._cell_of[formulas]
        attributes_of(tags.between(tags.starts[formulas], tags.text_spans(formulas)[0]).unique())
        has_result = np.isin(owners, cells[is_result])
        has_zero = np.isin(owners, cells[pc.equal(texts, "0").to_numpy(zero_copy_only=False)])
        if has_zero.any() and self._meanings.zeros_are_placeholders():
            has_result &= ~has_zero
        return formulas[~has_result]


def _counted_on(numbers: Positions) -> Positions:
    """One that is not stated follows the one before. The first is stated."""
    places = np.arange(len(numbers))
    stated = np.maximum.accumulate(np.where(numbers == _UNSTATED, 0, places))
    return numbers[stated] + (places - stated)


def _columns(numbers: Positions, row_starts: Positions, row_of: Positions) -> Positions:
    """From 0."""
    if not (is_unstated := numbers == _UNSTATED).any():
        return numbers - 1
    opens_row = row_starts[row_of] == np.arange(len(numbers))
    return _counted_on(np.where(is_unstated & opens_row, 1, numbers)) - 1
