"""Finds the header among the first rows of a grid, and names the columns. It serves any format of rows and cells."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Protocol

from event_pipeline.errors import UnreadableFile
from event_pipeline.schema.names import header_key

COMMENT_MARKS = ("#", "//", "```")
# A number that reads only with a decimal comma.
DECIMAL_COMMA = re.compile(r"^[-+(€$£ ]*(?:\d+,(?:\d\d?|\d{4,})|\d{1,3}(?:\.\d{3})+,\d+)[%)€$£ ]*$")
_ROWS_COMPARED = 12
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_KINDS = re.compile(
    r"(?P<year>(?:19|20)\d\d)"
    rf"|(?P<date>(?:\d{{1,4}}([-/.])\d\d?\3\d{{1,4}}|\d{{4}}-\d\d|(?:\d\d?[- ])?{_MONTH}[- ]\d[\d, ]*)(?:[T ]\d.*)?"
    r"|\d\d?:\d\d[\d:.]*(?: ?[ap]m)?)"
    r"|(?P<number>[-+(−$€£¥ ]{0,3}[.,]?\d[\d.,' \xa0]*(?:e[-+]?\d+)?[%)$€£ ]{0,3})"
    r"|(?P<address>[^@\s]+@[^@\s.]+\.\S+|https?://\S+)"
    r"|(?P<missing>n/?a|null|none|nan|unknown|tb[acd]|[-?]+|#[a-z/0]+[!?])",
    re.IGNORECASE,
)
_VALUES = ("year", "date", "number", "address")
_DIGITS = re.compile(r"\d+")
HEADER_WORD = re.compile(
    r"name|\b(?:id|no|iso|key|code|type|title|label|text|value|status|state|city|country|category|description|"
    r"first|last|notes?|comments?|nom|nombre|nome)\b|_",
    re.IGNORECASE,
)


class GridRow(Protocol):
    @property
    def line(self) -> int: ...
    @property
    def span(self) -> int: ...
    @property
    def cells(self) -> list[str]: ...


@dataclass(frozen=True)
class HeaderChoice:
    index: int | None  # among the rows given; None if there is no header
    rivals: tuple[int | None, ...] = ()


def find_header(rows: Sequence[GridRow], header_row: int | None = None) -> HeaderChoice:
    """`rows` are the first that are not empty."""
    if header_row is not None:
        index = next((index for index, row in enumerate(rows) if row.line == header_row), None)
        if header_row and index is None:
            raise UnreadableFile(f"the header is set to line {header_row}, which holds none. Correct header_row.")
        return HeaderChoice(index)
    top = _first_after_titles(rows)
    choices = _with_rival(rows, top) or _header_or_data(rows, top)
    if choices == [top] and top and _may_be_sparse_header(rows, top):
        choices.append(top - 1)
    if choices == [top] and _may_title_one_column(rows, top):
        choices.insert(0 if " " in rows[top].cells[0].strip() or heads_values(rows, top + 1) else 1, top + 1)
    return HeaderChoice(choices[0], tuple(choices[1:]))


def name_columns(cells: Sequence[str], used: Collection[int]) -> dict[int, str]:
    """Each column's position and unique header. One with a blank header is kept only if it is `used`."""
    written = {at: clean(cell) or f"column {at + 1}" for at, cell in enumerate(cells) if clean(cell) or at in used}
    reserved = {header_key(header) for header in written.values()}
    if len(reserved) == len(written):
        return written
    seen: Counter[str] = Counter()
    names = {}
    # A header that the file really has keeps its name before one that was made up.
    for at in sorted(written, key=lambda at: not clean(cells[at])):
        name, key = written[at], header_key(written[at])
        seen[key] += 1
        if seen[key] > 1:
            while header_key(name := f"{written[at]} ({seen[key]})") in reserved:
                seen[key] += 1
            reserved.add(header_key(name))
        names[at] = name
    return dict(sorted(names.items()))


def layout_notes(
    titles: Sequence[GridRow], header: Sequence[str], names: Mapping[int, str], depth: int
) -> Iterator[str]:
    for title in titles[:5]:
        yield f"Line {title.line}, above the header, was passed over: {excerpt(title)}."
    if len(titles) > 5:
        yield f"So were {len(titles) - 5} more lines above the header."
    if depth > 1:
        yield f"The header takes {depth} rows."
    if not any(header):
        yield "The file has no header, so its columns are named by position."
        return
    for at, name in names.items():
        if name != clean(header[at]):
            flaw = "repeated" if clean(header[at]) else "blank"
            yield f'Column {at + 1} has a {flaw} header, and is called "{name}".'


def clean(cell: str) -> str:
    return cell.strip().strip("\ufeff\u200b").strip()


def filled(cells: Sequence[str]) -> int:
    return len(cells) - list(map(str.strip, cells)).count("")


def usual_width(rows: Sequence[GridRow]) -> int:
    """The commonest count of cells; of two equally common, the earlier."""
    widths = [len(row.cells) for row in rows]
    return max(dict.fromkeys(widths), key=widths.count)


def excerpt(row: GridRow) -> str:
    text = ", ".join(cell.strip() for cell in row.cells if cell.strip())
    return repr(text if len(text) <= 80 else text[:79] + "…")


@lru_cache(maxsize=4096)
def _short_kind(cell: str) -> str:
    found = _KINDS.fullmatch(cell)
    return (found and found.lastgroup) or "text"


def kind(cell: str) -> str:
    cell = cell.strip()
    return "missing" if not cell else "text" if len(cell) > 100 else _short_kind(cell)


def are_labels(cells: Sequence[str]) -> bool:
    return not any(kind(cell) in ("number", "address") for cell in cells) and any(kind(c) == "text" for c in cells)


def follows_gap(rows: Sequence[GridRow], index: int) -> bool:
    return index > 0 and rows[index].line > rows[index - 1].line + rows[index - 1].span


def heads_values(rows: Sequence[GridRow], index: int) -> bool:
    """Whether the row differs from those beneath it as a header does, and nowhere resembles them."""
    votes = column_votes(rows, index)
    return bool(votes["header"] or votes["year"] > 1) and not votes["data"]


def _first_after_titles(rows: Sequence[GridRow]) -> int:
    for index, row in enumerate(rows[:-1]):
        below = [other for other in rows[index + 1 :] if not other.cells[0].startswith(COMMENT_MARKS)]
        below = below[: 2 * _ROWS_COMPARED] or list(rows[index + 1 :])
        first, count = row.cells[0].strip(), filled(row.cells)
        if first.startswith(COMMENT_MARKS) and first != "#":
            lone = count == 1 and (len(row.cells) > 1 or first.startswith(("# ", "//", "```")))
            if lone or (len(row.cells) != usual_width(below) and are_labels(below[0].cells)):
                continue
            if heads_values(rows, index + 1) or rows[index + 1].cells[0].startswith("# "):
                continue
        if count == 1 and any(filled(other.cells) > 1 for other in below):
            half_named = len(row.cells) == 2 and not (first and are_labels(below[0].cells))
            if not half_named or filled(below[0].cells) == 1:
                continue
        if count == 2 and first.endswith(":") and not heads_values(rows, index):
            continue
        return index
    return len(rows) - 1


def _may_be_sparse_header(rows: Sequence[GridRow], top: int) -> bool:
    above, row = rows[top - 1].cells, rows[top].cells
    if follows_gap(rows, top) or above[0].startswith(COMMENT_MARKS) or len(above) != len(row):
        return False
    return " " not in above[0].strip() and top + 1 < len(rows) and not heads_values(rows, top)


def _may_title_one_column(rows: Sequence[GridRow], top: int) -> bool:
    if len(rows) < top + 3 or filled(rows[top].cells) > 1 or not are_labels(rows[top + 1].cells):
        return False
    return follows_gap(rows, top + 1) and not follows_gap(rows, top + 2)


def _with_rival(rows: Sequence[GridRow], top: int) -> list[int | None]:
    """The choices, best first, if a later row may be the header and those above it details or group names."""
    first = rows[top].cells
    widest = filled(first)
    for index in range(top + 1, min(len(rows) - 1, top + 2 * _ROWS_COMPARED)):
        cells, gap = rows[index].cells, follows_gap(rows, index)
        count = filled(cells)
        if count > widest and are_labels(cells):
            if is_table(rows[top:index]):
                return [top, index] if gap else []
            apart = gap or len(cells) > len(first) + 1 or not are_labels(first) or index > top + 1
            if heads_values(rows, index):
                return [index] if apart or widest * 2 <= count else [index, top]
            if not column_votes(rows, index)["data"] and (gap or widest * 2 <= count or len(cells) > len(first)):
                return [index] if gap and widest * 2 <= count else [index, top] if apart else [top, index]
        elif count == widest > 1 and (gap or index == top + 1) and are_labels(cells) and not _same(cells, first):
            if gap and heads_values(rows, index):
                return [top, index] if heads_values(rows[:index], top) else [index, top]
            if len(set(cells)) == len(cells) and heads_values(rows, index) and not column_votes(rows, index)["alike"]:
                return [index, top] if len(set(first) - {""}) < widest else [top, index]
        widest = max(widest, count)
        if index > top + 2 and not gap and count == widest > 2 and not are_labels(cells):
            break
    return []


def is_table(rows: Sequence[GridRow]) -> bool:
    """As opposed to some details of the export, which come as pairs of a label and a value."""
    if len(rows) < 2 or not are_labels(rows[0].cells) or len({filled(row.cells) for row in rows}) > 2:
        return False
    if heads_values(rows, 0):
        return filled(rows[0].cells) > 2 or len(rows) > 3 or not any(kind(row.cells[0]) == "text" for row in rows[1:])
    return len(rows) > _ROWS_COMPARED or (filled(rows[0].cells) > 2 and len(rows) > 2)


def _same(cells: Sequence[str], others: Sequence[str]) -> bool:
    return sorted(map(header_key, cells)) == sorted(map(header_key, others))


def _header_or_data(rows: Sequence[GridRow], top: int) -> list[int | None]:
    cells = rows[top].cells
    if top == len(rows) - 1:
        return [top] if are_labels(cells) or all(kind(cell) != "number" for cell in cells) else [None, top]
    votes = column_votes(rows, top)
    years = [int(cell) for cell in cells if kind(cell) == "year"]
    if len(years) > 1 and {later - year for year, later in pairwise(years)} in ({1}, {-1}) and are_labels(cells):
        return [top] if votes["header"] or votes["year"] else [top, None]
    if votes["header"] or votes["year"] > 1:
        return [top] if not votes["data"] else [top, None] if votes["header"] >= votes["data"] else [None, top]
    if not votes["data"] and not votes["alike"] and _looks_like_the_rest(rows, top):
        return [top, None]
    if not votes["data"]:
        return [top] if not votes["alike"] else [None, top] if votes["alike"] * 2 >= filled(cells) else [top, None]
    numbers = [int(cell) for cell in cells if kind(cell) in ("number", "year") and cell.strip().isdecimal()]
    may_be_numbered = len(numbers) == votes["data"] and numbers == sorted(set(numbers)) and not votes["alike"]
    sure = not top and not may_be_numbered and votes["data"] + votes["alike"] == filled(cells)
    return [None] if sure else [None, top]


def _looks_like_the_rest(rows: Sequence[GridRow], top: int) -> bool:
    """For rows that are all words: a cell comes again in its column, or each is written as those beneath it are."""
    cells = rows[top].cells
    below = [row.cells for row in rows[top + 1 :] if len(row.cells) == len(cells) and not _same(row.cells, cells)]
    if len(below) < 2 or any(map(HEADER_WORD.search, cells)):
        return False
    pairs = [(cell, column) for cell, column in zip(cells, zip(*below, strict=True), strict=True) if cell.strip()]
    if any(cell in column for cell, column in pairs):
        return True
    shares = [(_style(cell), list(map(_style, column)).count(_style(cell)) / len(column)) for cell, column in pairs]
    # One plain word is how most headers are written too, so it proves nothing.
    telling = any(style not in ("Aa", "a") and share >= 0.75 for style, share in shares)
    return telling and all(share for _, share in shares)


def _style(cell: str) -> str:
    """Ann Lee is "Aa Aa", and GB is "AA"."""
    marks = "".join("A" if letter.isupper() else "a" if letter.isalpha() else letter for letter in cell.strip()[:100])
    return re.sub("a+", "a", _DIGITS.sub("0", marks))


def column_votes(rows: Sequence[GridRow], index: int) -> Counter[str]:
    """For each cell of the row, what the cells beneath it suggest that it is."""
    cells = rows[index].cells
    first = cells[0].casefold()
    below = [
        row.cells
        for row in rows[index + 1 : index + 1 + _ROWS_COMPARED]
        if len(row.cells) >= len(cells) and not (row.cells[0].casefold() == first and row.cells[1:] == cells[1:])
    ]
    votes: Counter[str] = Counter()
    for cell, column in zip(cells, zip(*below, strict=False), strict=False):
        own = kind(cell)
        kinds = [found for found in map(kind, column) if found != "missing"]
        if own == "missing" or not kinds:
            continue
        usual = max(dict.fromkeys(kinds), key=kinds.count)
        if usual not in _VALUES:
            pattern = _DIGITS.sub("0", cell)
            alike = pattern != cell and sum(_DIGITS.sub("0", other) == pattern for other in column) * 2 > len(column)
            votes["alike"] += alike or cell in column
        elif own == "year" and usual == "number":
            votes["year"] += 1
        elif own == usual or (own, usual) == ("number", "year"):
            votes["data"] += 1
        else:
            votes["header"] += 1
    return votes
