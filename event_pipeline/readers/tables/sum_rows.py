"""Finds the rows that restate others, by their arithmetic: subtotals, totals and balances, in any language."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from event_pipeline.readers.tables.row_batch import RowBatch, figure, value_kind
from event_pipeline.readers.tables.statistic_rows import STATISTIC, closing_statistics
from event_pipeline.readers.tables.totals import TOTAL, has_total_word

BALANCE = "a balance row"
_MAX_MISSES, _MAX_STARTS, _MAX_TRIED, _MAX_UNMARKED, _MAX_GROUP = 3, 12, 24, 2000, 1000

_Shape = tuple[bytes, bool]  # which cells are filled, and whether the label says "total"


class Verdict(NamedTuple):
    at: int
    reason: str
    is_sure: bool


class _Sum(NamedTuple):
    at: int
    rows: int  # how many it adds up
    digits: int  # the more that agree, the less likely it is chance
    first: int | None  # the first of them, if it is in this batch


@dataclass
class _Running:
    """The columns' sums so far, and what they were wherever a group of rows may have begun."""

    sums: dict[int, float]
    rows: int = 0
    starts: deque[tuple[dict[int, float], int, int | None]] = field(default_factory=deque)

    def begin(self, at: int) -> None:
        if self.starts and self.starts[-1][1] == self.rows:
            self.starts.pop()
        self.starts.append((dict(self.sums), self.rows, at))
        if len(self.starts) > _MAX_STARTS:
            del self.starts[1]  # the first serves the grand total

    def add(self, batch: RowBatch, at: int) -> None:
        self.rows += 1
        for column in self.sums:
            self.sums[column] += figure(batch.cell(at, column)) or 0

    def summed_by(self, batch: RowBatch, at: int) -> _Sum | None:
        own = {column: value for column in self.sums if (value := figure(batch.cell(at, column)))}
        for sums, rows, first in reversed(self.starts):
            agreed = [value for column, value in own.items() if _equal(self.sums[column] - sums[column], value)]
            digits = sum(map(_digits, agreed))
            # Rates and averages may stand beside sums.
            if agreed and (len(agreed) == len(own) or (self.rows - rows > 1 and digits > len(own))):
                return _Sum(at, self.rows - rows, digits, first)
        return None


class SumRows:
    """Serves one pass. Rows of one shape are judged together, since one of them may equal a sum by chance."""

    def __init__(self) -> None:
        self._running: _Running | None = None  # kept between batches only in a file that has subtotals
        self._proved: set[_Shape] = set()

    @property
    def is_following(self) -> bool:
        return self._running is not None

    def among(self, batch: RowBatch, sparse: list[int], labelled: list[int], whole: bool) -> Iterator[Verdict]:
        """`sparse` rows lack cells that others have. `whole` says that the batch is all of the table."""
        for at, reason, is_sure in self._verdicts(batch, sparse, labelled, whole):
            yield Verdict(at, reason, is_sure and not (reason == TOTAL and _may_be_entry(batch, at)))

    def _verdicts(self, batch: RowBatch, sparse: list[int], labelled: list[int], whole: bool) -> Iterator[Verdict]:
        last = sparse[-2:] if whole and len(sparse) < batch.count / 10 + _MAX_TRIED else []
        # A few rows are tried first, since adding up a whole batch is slow.
        marked = _shapes(batch, {*sparse[:_MAX_TRIED], *last, *labelled[:_MAX_TRIED]})
        yield from _running_balances(batch, marked)
        if self._running or (_any_may_sum(batch, marked) and any(SumRows()._marked_sums(batch, marked, True))):
            yield from self._marked_sums(batch, _shapes(batch, {*sparse, *labelled}), whole)
        if whole and batch.count <= _MAX_UNMARKED:
            yield from _unmarked_sums(batch)
            yield from _undated_edges(batch, marked)
            yield from _leading_sums(batch, marked)
            yield from (Verdict(at, STATISTIC, False) for at in closing_statistics(batch))

    def _marked_sums(self, batch: RowBatch, shapes: dict[int, _Shape], whole: bool) -> Iterator[Verdict]:
        running = self._running or _Running(dict.fromkeys(_figure_columns(batch), 0.0))
        sums: dict[_Shape, list[_Sum]] = defaultdict(list)
        misses: dict[_Shape, list[int]] = defaultdict(list)
        waiting = {at for at in shapes if at not in batch.non_data_rows}
        follows_sum, is_following = not running.starts, self.is_following
        for at in range(batch.count):
            if not waiting and (whole or not (is_following or any(sums.values()))):
                break
            if at in batch.non_data_rows:
                follows_sum = True
                continue
            if follows_sum or at in batch.after_gap:
                running.begin(at)
            found = running.summed_by(batch, at) if at in waiting else None
            follows_sum = found is not None
            if found:
                sums[shapes[at]].append(found)
            else:
                running.add(batch, at)
                if at in waiting:
                    misses[shape := shapes[at]].append(at)
                    if len(misses[shape]) > _MAX_MISSES + len(sums[shape]) and shape not in self._proved:
                        waiting = {other for other in waiting if shapes[other] != shape}
            waiting.discard(at)
        for shape, found_sums in sums.items():
            yield from self._judged(batch, shape, found_sums, misses[shape], sum(map(len, sums.values())))
        if self._proved and not whole:
            if follows_sum:
                running.begin(0)
            running.starts = deque((before, rows, None) for before, rows, _ in running.starts)
            self._running = running

    def _judged(
        self, batch: RowBatch, shape: _Shape, sums: list[_Sum], misses: list[int], all_sums: int
    ) -> Iterator[Verdict]:
        openings = {each.first for each in sums if each.first in misses and each.rows > 1}
        others = len(misses) - len(openings)
        digits = sum(each.digits for each in sums if each.rows > 1)
        has_blanks, says_total = any(shape[0]), shape[1]
        if not sums or (others * 2 > len(sums) and shape not in self._proved):
            return
        beside_totals = all_sums > 1 or TOTAL in batch.non_data_rows.values()
        if says_total:
            is_sure = (has_blanks and (beside_totals or digits > 3)) or (digits > 1 and beside_totals)
        else:
            is_sure = not others and digits > (1 if beside_totals else 3)
        is_sure |= shape in self._proved
        if not is_sure and digits < 2 and (len(sums) < 3 or others):
            return
        self._proved |= {shape} if is_sure else set()
        for each in sums:
            is_balance = each.first in openings
            yield Verdict(each.at, BALANCE if is_balance else TOTAL, is_sure)
            if is_balance and each.first is not None:
                yield Verdict(each.first, BALANCE, is_sure and _are_alike(batch, each.first, each.at))


def _may_be_entry(batch: RowBatch, at: int) -> bool:
    """With a date or a code of its own it may be a payment that settles the rows above, unless it says "total"."""
    cells = batch.cells(at)
    texts = [cell for cell in cells if value_kind(cell) == "text"]
    is_coded = len(texts) > 1 and any(" " not in text and any(map(str.isdigit, text)) for text in texts)
    is_dated = bool(texts) and "date" in map(value_kind, cells)
    return (is_coded or is_dated) and not any(map(has_total_word, cells))


def _shapes(batch: RowBatch, rows: set[int]) -> dict[int, _Shape]:
    """Of the rows that have figures, and little else but a label."""
    shapes: dict[int, _Shape] = {}
    for at in sorted(rows - batch.non_data_rows.keys()):
        cells = batch.cells(at)
        if sum(cell[:2].isalpha() for cell in cells) > 3:
            continue
        kinds = list(map(value_kind, cells))
        if "number" in kinds and kinds.count("text") <= (1 if all(cells) else 2):
            shapes[at] = (bytes(found == "missing" for found in kinds), any(map(has_total_word, cells)))
    return shapes


def _any_may_sum(batch: RowBatch, shapes: dict[int, _Shape]) -> bool:
    tried: Counter[_Shape] = Counter()
    for at, shape in shapes.items():
        tried[shape] += 1
        if tried[shape] <= _MAX_MISSES + 1 or not batch.near(at, 1):
            values = enumerate(map(figure, batch.cells(at)))
            columns = [column for column, value in values if value and (shape[1] or _digits(value) > 1)]
            if any(_reaches(batch, at, column, 1) for column in columns[-4:]):
                return True
    return False


def _equal(one: float, other: float) -> bool:
    return abs(one - other) <= min(0.011, abs(other) * 1e-4) + abs(other) * 1e-9


def _digits(value: float) -> int:
    """Significant ones. The zeros that end a round figure count as one."""
    return len(f"{abs(value):.2f}".replace(".", "").strip("0")) + (value % 10 == 0)


def _figure_columns(batch: RowBatch) -> list[int]:
    return [column for column, usual in enumerate(batch.kinds) if usual == "number"]


def _label(batch: RowBatch, at: int) -> str:
    return " ".join(cell for cell in batch.cells(at) if value_kind(cell) == "text").casefold()[:100]


def _are_alike(batch: RowBatch, one: int, other: int) -> bool:
    """Whether two rows' labels share a word or stem that the rows next to them lack, or both lack a date."""
    left, right = _label(batch, one), _label(batch, other)
    match = SequenceMatcher(None, left, right).find_longest_match()
    shared = left[match.a : match.a + match.size].strip()
    if len(shared) >= (4 if shared.isascii() else 2):
        return not all(shared in _label(batch, at) for at in batch.near(one, 1, 2))
    return any(usual == "date" and not batch.cell(one, column) for column, usual in enumerate(batch.kinds))


def _running_balances(batch: RowBatch, shapes: dict[int, _Shape]) -> Iterator[Verdict]:
    """Rows at a statement's edge whose only figure is its running balance."""
    edges = [at for at in shapes if batch.opens_section(at) or batch.opens_section(at + 1) or not batch.near(at, 1)]
    columns = _figure_columns(batch) if edges else []

    def figures(at: int) -> dict[int, float]:
        return {column: value for column in columns if (value := figure(batch.cell(at, column))) is not None}

    for at in edges if len(columns) > 1 else ():
        if len(own := figures(at)) != 1:
            continue
        [column] = own
        around = (*reversed(batch.near(at, -1, 4)), *batch.near(at, 1, 4))
        moves = [row for row in map(figures, around) if len(row) > 1 and column in row]
        steps = [_is_step(earlier, later, column) for earlier, later in pairwise(moves)]
        is_running = steps and sum(steps) * 4 >= len(steps) * 3
        if is_running and any(row[column] == own[column] or _is_step(own, row, column) for row in moves):
            yield Verdict(at, BALANCE, True)


def _is_step(earlier: dict[int, float], later: dict[int, float], column: int) -> bool:
    change = abs(later[column] - earlier[column])
    return any(_equal(abs(row[other]), change) for row in (earlier, later) for other in row if other != column)


def _unmarked_sums(batch: RowBatch) -> Iterator[Verdict]:
    """Rows that are filled like any other and say nothing that is known, but add up those above them."""
    last = batch.near(batch.count, -1)
    if not last or len(batch.near(last[0], -1, 3)) < 3 or not _may_close_sums(batch, last[0]):
        return
    running, sums, follows_sum = _Running(dict.fromkeys(_figure_columns(batch), 0.0)), list[_Sum](), True
    for at in range(batch.count):
        if at in batch.non_data_rows:
            follows_sum = True
            continue
        if follows_sum or at in batch.after_gap:
            running.begin(at)
        found = running.summed_by(batch, at)
        label = _label(batch, at) if found else ""
        # The total of a single row shows only by naming it.
        if found and label and (found.rows > 1 or label != _label(batch, at - 1) in label):
            sums.append(found)
            follows_sum = True
        else:
            running.add(batch, at)
            follows_sum = False
    digits = sum(each.digits for each in sums if each.rows > 1)
    if not sums or sums[-1].at != last[0] or digits < 3:
        return
    if all(_digits(figure(cell) or 1) < 2 for cell in batch.cells(last[0])):
        return  # small counts add up by chance
    if len(sums) == 1 and list(map(value_kind, batch.cells(last[0]))).count("text") > 1:
        return
    is_sure = len(sums) > 1 and digits > 4 and _are_alike(batch, sums[0].at, sums[1].at)
    for each in sums:
        if len(sums) == 1 and each.first is not None and _are_alike(batch, each.first, each.at):
            yield from (Verdict(at, BALANCE, False) for at in (each.first, each.at))
        else:
            yield Verdict(each.at, TOTAL, is_sure)


def _may_close_sums(batch: RowBatch, last: int) -> bool:
    cells = batch.cells(last)
    has_label = any(value_kind(cell) == "text" for cell in cells)
    return has_label and any(_reaches(batch, last, column, 2) for column, cell in enumerate(cells) if figure(cell))


def _reaches(batch: RowBatch, at: int, column: int, least: int) -> bool:
    """A quick test: the figure is the sum of `least` or more rows just above it, or with subtotals half of all."""
    value = figure(batch.cell(at, column)) or 0
    total, is_mixed = 0.0, False
    stop = max(-1, at - _MAX_GROUP) if batch.near(at, 1) else max(-1, at - 10 * _MAX_UNMARKED)
    for count, above in enumerate((other for other in range(at - 1, stop, -1) if other not in batch.non_data_rows), 1):
        total += (term := figure(batch.cell(above, column)) or 0)
        is_mixed |= term * value < 0
        if count >= least and _equal(total, value):
            return True
        if not is_mixed and count > 8 and abs(total) > 2.01 * abs(value):
            return False
    return _equal(total, 2 * value)


def _leading_sums(batch: RowBatch, shapes: dict[int, _Shape]) -> Iterator[Verdict]:
    """Rows that stand above the rows that they add up. An invoice above its lines does too, so this is never sure."""
    first = batch.near(-1, 1)
    if not first or first[0] not in shapes or not any(shapes[first[0]][0]):
        return
    heads = np.flatnonzero((batch.filled[:, first[0]] == batch.filled.T).all(axis=1)).tolist()
    groups = list(pairwise([*(at for at in heads if at not in batch.non_data_rows), batch.count]))

    def is_sum(head: int, stop: int, column: int) -> bool:
        addends = [figure(batch.cell(at, column)) or 0 for at in range(head + 1, stop) if at not in batch.non_data_rows]
        return bool(value := figure(batch.cell(head, column))) and _equal(sum(addends), value or 0)

    has_several = len(groups) > 1 and any(stop - head > 2 for head, stop in groups)
    if has_several and any(all(is_sum(*group, column) for group in groups) for column in _figure_columns(batch)):
        yield from (Verdict(head, TOTAL, False) for head, _ in groups)


def _undated_edges(batch: RowBatch, shapes: dict[int, _Shape]) -> Iterator[Verdict]:
    """A labelled figure that opens or closes a list of dated rows, and alone has no date, may be a balance."""
    edges = {at for at in (*batch.near(-1, 1), *batch.near(batch.count, -1)) if at in shapes and _label(batch, at)}
    if not edges or batch.count - len(batch.non_data_rows) < len(edges) + 2 or "date" not in batch.kinds:
        return
    undated = set(np.flatnonzero(~batch.filled[batch.kinds.index("date")]).tolist()) - batch.non_data_rows.keys()
    if undated <= edges and (len(undated) > 1 or batch.kinds.index("date") < 2):
        yield from (Verdict(at, BALANCE, False) for at in sorted(undated))
