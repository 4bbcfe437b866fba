"""Some consecutive rows of a table, as the rules that compare a row with its neighbours see them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
import pyarrow as pa

from event_pipeline.readers.blocks import Positions
from event_pipeline.readers.rows import Reader
from event_pipeline.readers.tables.encoded import decoded
from event_pipeline.readers.tables.headers import kind

_SAMPLED = 24
_PAGE_ROWS = 512
_FIGURE = re.compile(r"[-+(−$€£¥ ]*(?:[A-Z]{3} )?[-−]?(\d[\d.,'’ \xa0\u202f]*)[-)$€£ \xa0]*(?:[^\W\d]{2,3})?")
_DIGITS = re.compile(r"\D")


@lru_cache(maxsize=4096)
def _short_figure(cell: str) -> float | None:
    if not (found := _FIGURE.fullmatch(cell)):
        return None
    digits = found[1].strip()
    mark = max(digits.rfind("."), digits.rfind(","))
    whole, fraction = (digits[:mark], digits[mark + 1 :]) if mark >= 0 else (digits, "")
    if mark >= 0 and digits[mark] in whole and len(fraction) != 3:
        return None  # a date or a version
    if len(fraction) == 3 and whole != "0" and (digits[mark] in whole or (digits[mark] == "," and len(whole) < 4)):
        whole, fraction = digits, ""
    size = float(f"{_DIGITS.sub('', whole)}.{_DIGITS.sub('', fraction)}")
    return -size if any(sign in cell for sign in "-−(") else size


def figure(cell: str) -> float | None:
    """A cell as a number, under its likelier decimal mark. It is only evidence, and is never loaded."""
    return _short_figure(cell) if len(cell) <= 40 else None


def value_kind(cell: str) -> str:
    found = kind(cell)
    return "number" if found == "year" or (found == "text" and figure(cell) is not None) else found


def usual_kind(cells: Iterable[str]) -> str:
    kinds = Counter(found for found in map(value_kind, cells) if found != "missing")
    return kinds.most_common(1)[0][0] if kinds else "missing"


def starts_with_names(reader: Reader) -> bool:
    """Whether its first row has words where those below have numbers or dates."""
    chunk = next(reader.chunks(), None)
    for column in chunk.cells[:_SAMPLED].columns if chunk and len(chunk.lines) else ():
        first, *rest = (str(cell or "").strip() for cell in column.to_pylist())
        if value_kind(first) == "text" and usual_kind(rest) in ("number", "date"):
            return True
    return False


class RowBatch:
    """Nothing is worked out until a rule asks for it, so that a clean batch costs next to nothing."""

    def __init__(
        self,
        columns: list[pa.Array],
        lines: Positions,
        ends: Positions,
        non_data_rows: Mapping[int, str],
        misfits: Mapping[int, list[str]],
    ) -> None:
        """`ends` are the lines just after the rows. `misfits` has the cells of the rows of another width."""
        self.columns, self.lines, self._ends, self.misfits = columns, lines, ends, misfits
        self.non_data_rows = dict(non_data_rows)  # the rows known not to be data; the rules add to it
        self.count = len(lines)
        self._texts: dict[tuple[int, int], list[str | None]] = {}

    def cell(self, at: int, column: int) -> str:
        page, place = divmod(at, _PAGE_ROWS)
        if (texts := self._texts.get((column, page))) is None:
            texts = self._texts[column, page] = decoded(self.columns[column].slice(at - place, _PAGE_ROWS)).to_pylist()
        return (texts[place] or "").strip()

    def cells(self, at: int) -> list[str]:
        if self.count < 500:
            return [self.cell(at, column) for column in range(len(self.columns))]
        return [(column[at].as_py() or "").strip() for column in self.columns]

    def written(self, at: int) -> list[str]:
        return self.misfits.get(at) or self.cells(at)

    def near(self, at: int, step: int, most: int = 1) -> list[int]:
        """The nearest rows above (-1) or below (1) that may be data."""
        others = range(at + step, self.count if step > 0 else -1, step)
        return list(islice((other for other in others if other not in self.non_data_rows), most))

    @cached_property
    def filled(self) -> np.ndarray:
        """For each column, which rows have something in it."""
        return np.array([column.is_valid().to_numpy(zero_copy_only=False) for column in self.columns])

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.filled.sum(axis=0)

    @cached_property
    def after_gap(self) -> set[int]:
        """The rows below a blank line, unless the whole file is double-spaced."""
        gaps = set((np.flatnonzero(self.lines[1:] > self._ends[:-1]) + 1).tolist())
        gaps = set() if len(gaps) > 2 and len(gaps) > 0.75 * self.count else gaps
        return gaps | {at + 1 for at in self.non_data_rows if at + 1 < self.count and not any(self.written(at))}

    @cached_property
    def kinds(self) -> list[str]:
        """What each column usually holds, in the fuller of the first rows."""
        rows = [self.cells(at) for at in self.near(-1, 1, _SAMPLED)]
        rows = [row for row in rows if sum(map(bool, row)) > 1] or rows
        return [usual_kind(row[column] for row in rows) for column in range(len(self.columns))]

    def opens_section(self, at: int) -> bool:
        return at == 0 or at in self.after_gap or at - 1 in self.non_data_rows
