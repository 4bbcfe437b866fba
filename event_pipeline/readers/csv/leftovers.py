"""Signs that a reading has left some of the file's layout in the values."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from event_pipeline.readers.csv.fixed_width import WIDE_GAP
from event_pipeline.readers.csv.records import PADDING
from event_pipeline.readers.csv.samples import Sample
from event_pipeline.readers.tables.headers import kind

# What stands between words in ordinary values: names, dates, addresses, paths, sentences.
ORDINARY = re.compile(
    r"""[-–—.,/\\@:&+'’‘“”„«»()\[\]{}<>?!%$€£¥°，。、・]|\.+|([.,)%?!:”’»(])(?!\1)[.,)%?!:”’»($]{1,2}|://|:\\|\\\\|--"""
)
_RUN = re.compile(r"""<\w{1,6}>|\[[A-Z]{3,5}\]|_[^\w\s]+_|(?:(?!\\["'])[^\w\s"'\0\u0300-\u1fff]|[\t\x1c-\x1e])+""")
_BORDER = re.compile(r"[|;~^¦│┃║]+")
_ROW_ENDS = re.compile(r"[\r\n\x1e]|\\n.*\\n")
_SEPARATOR = re.compile(r"[\t;|\x1f]|,(?! )|(?<=\S) {2,}(?=\S)")
_QUOTES = "\"'`´“”„‘’‚«»‹›「」"
_PIECE = re.compile(rf"[^\w\s\0\u0300-\u1fff{_QUOTES}()\[\]<>{{}}.\\]|[_\t]")
_AFTER_TIME = re.compile(r":\d\d\S* .*[^\W\d]{4}")
_OPENING = re.compile(rf"""(?:[bNu](?='))?\\?([{_QUOTES}])\1{{0,2}}""")
_CLOSING = re.compile(rf"""\\?([{_QUOTES}])\1{{0,2}}$""")
_STRAY_END = re.compile(rf"[^{_QUOTES}]*[^\W\d]([{_QUOTES}])|[^|;~^]*[\w%]([|;~^]+)")
_MAX_LOOKED_AT, _LONGEST_LOOKED_AT = 30, 2000


def nearly_all(signs: Iterable[object]) -> bool:
    found = list(map(bool, signs))
    return bool(found) and sum(found) >= 0.8 * len(found)


def runs_in(line: str) -> list[str]:
    """The runs of punctuation, any of which may be a separator."""
    return _RUN.findall(line[:_LONGEST_LOOKED_AT])


def leftover(sample: Sample) -> str | None:
    """What is absurd about how the reading splits the lines."""
    if _is_one_row(sample):
        return "the whole file would be one row"
    if sample.width <= 1:
        return "each line would be one value" if _are_whole_lines(sample) else None
    if _has_separator_pieces(sample):
        return "a piece of the separator would be left in each value"
    if any(border_of(sample)):
        return "a border would be left on each line"
    if _hides_columns(sample):
        return "several values would be left in one cell"
    return None


def border_of(sample: Sample) -> tuple[str, str]:
    """The marks that begin and end every row."""
    rows = [row.cells for row in sample.table[:_MAX_LOOKED_AT]]
    if len(rows) < 2:
        return "", ""
    opening, closing = rows[0][0][:1], rows[0][-1][-1:]
    are_quotes = sample.width > 1 and {opening, closing} <= set(_QUOTES)
    if are_quotes and all(row[0][:1] == opening and row[-1][-1:] == closing not in row[0][1:] for row in rows):
        return opening, closing
    left, right = _BORDER.match(rows[0][0].lstrip()), _BORDER.match(rows[0][-1].rstrip()[::-1])
    before, after = left[0] if left else "", right[0][::-1] if right else ""
    return (
        before if before and all(row[0].lstrip().startswith(before) for row in rows) else "",
        after if after and nearly_all(row[-1].rstrip().endswith(after) for row in rows) else "",
    )


def is_padded(sample: Sample) -> bool:
    """Whether some column has padding on every value, or is filled out to one width."""
    for column in _columns(sample):
        cells = [cell for cell in column[len(column) > 2 :] if cell]
        padded = [cell for cell in cells if cell.strip(PADDING) not in ("", cell)]
        is_aligned = any(all(cell[end] in PADDING for cell in padded) for end in (0, -1))
        is_chance = not is_aligned or len(padded) < (2 if len(cells) < 5 else 1)
        if not is_chance and (len(padded) == len(cells) or len(set(map(len, cells))) == 1):
            # Accounting formats put a space beside each amount, and it reads as a number all the same.
            if nearly_all(kind(cell) == "number" and not cell.strip(PADDING).isdigit() for cell in cells):
                continue
            return True
    return False


def enclosed_columns(sample: Sample) -> dict[int, tuple[str, str]]:
    """The columns whose values all have the same quotes, or all the same marks as every other cell, and those marks."""
    found = {}
    for at, column in enumerate(_columns(sample)):
        values = (cell for cell in column[1:] if cell and kind(cell) != "missing")
        before, after = _marks_around(first[:_LONGEST_LOOKED_AT]) if (first := next(values, "")) else ("", "")
        if before or after:
            cells = [first, *values]
            # A few values may open with a quotation by chance.
            enough = 2 if after or before == "'" else 3
            shown = cells if len(cells) >= enough else [column[0], *cells]
            if all(cell.startswith(before) and cell.endswith(after) and cell != before + after for cell in shown):
                found[at] = before, after
    return found or _on_every_cell(sample)


def _marks_around(cell: str) -> tuple[str, str]:
    if opening := _OPENING.match(cell):
        closing = _CLOSING.search(cell, opening.end())
        return opening[0], closing[0] if closing else ""
    # A closing mark is data where it follows inches, closes a quotation or ends a list.
    stray = _STRAY_END.fullmatch(cell)
    return "", (stray[1] or stray[2]) if stray else ""


def _on_every_cell(sample: Sample) -> dict[int, tuple[str, str]]:
    top = sample.table[0].cells[0]
    marks = re.fullmatch(r"([^\w\s]{1,2})\w.*?([^\w\s]{1,2})", top)
    if not marks or kind(top) != "text" or len(sample.table) < 2:
        return {}
    cells = (cell for column in _columns(sample) for cell in column if cell)
    is_shared = all(cell.startswith(marks[1]) and cell.endswith(marks[2]) for cell in cells)
    return {0: (marks[1], marks[2])} if is_shared else {}


def _columns(sample: Sample) -> list[tuple[str, ...]]:
    return list(zip(*(row.cells for row in sample.table[:_MAX_LOOKED_AT]), strict=True))


def _is_one_row(sample: Sample) -> bool:
    """Whether the only row holds the ends of others. A header alone may well have a line break in a cell."""
    row = sample.rows[0]
    is_alone = len(sample.rows) == 1 and 1 in (sample.width, row.span)
    return bool(is_alone and _ROW_ENDS.search(row.raw) and _SEPARATOR.search(row.raw))


def _has_separator_pieces(sample: Sample) -> bool:
    rows = [row.cells for row in sample.table[:_MAX_LOOKED_AT]]
    top = rows[0]
    if len(top) > 2 and len(top) % 2 and not any(map(str.isalnum, top[1])):
        # Spreadsheets have empty columns as spacers.
        is_spacer = not top[1].strip() and sample.dialect.delimiter in ",;\t"
        if not is_spacer and top[0].strip() and all(set(row[1::2]) == {top[1]} for row in rows):
            return True
    for cells, edge in ((slice(None, -1), slice(-1, None)), (slice(1, None), slice(1))):
        mark = top[cells][0][edge]
        if _PIECE.fullmatch(mark) and kind(top[cells][0]) == "text":
            is_shown = len(rows) > 1 or top[0][-1:] == top[1][:1]
            if is_shown and nearly_all(all(cell[edge] == mark for cell in row[cells]) for row in rows):
                return True
    return False


def _hides_columns(sample: Sample) -> bool:
    """Whether the top row has gaps or an unusual separator inside its cells, and the other rows have just as many."""
    rows = sample.table[:_MAX_LOOKED_AT]
    top = "a".join(cell.strip() for cell in rows[0].cells)
    unquoted = re.sub(r'"[^"]*"', "", rows[0].raw)  # what is in quotes separates nothing
    marks = {run for run in runs_in(top) if len(run) > 1 and not ORDINARY.fullmatch(run) and run in unquoted}
    if len(rows) < 2 or not (marks or "  " in top) or not sample.is_labelled:
        return False
    texts = ["a".join(cell.strip() for cell in row.cells) for row in rows]
    return any(nearly_all(text.count(mark) == top.count(mark) for text in texts) for mark in marks) or (
        "  " in top and nearly_all(map(WIDE_GAP.search, texts))
    )


def _are_whole_lines(sample: Sample) -> bool:
    lines = ["".join(row.cells).strip()[:_LONGEST_LOOKED_AT] for row in sample.table[:_MAX_LOOKED_AT]]
    if len(lines) < 2 or not nearly_all(map(_may_be_several, lines[1:])):
        return False
    counts = [len(_SEPARATOR.findall(line)) for line in lines]
    usual, alike = Counter(counts[1:]).most_common(1)[0]
    if (counts[0] and nearly_all(counts)) or (usual > 1 and alike > 1 and nearly_all(n == usual for n in counts[1:])):
        return True
    unusual = {run for run in runs_in(lines[0]) if not ORDINARY.fullmatch(run) and lines[0].count(run) > 1}
    return any(nearly_all(run in line for line in lines) for run in unusual) or _are_spaced_values(lines)


def _may_be_several(line: str) -> bool:
    """As opposed to one number, date, address or document."""
    is_text = kind(line) == "text" or WIDE_GAP.search(line) or _AFTER_TIME.search(line)
    return bool(is_text) and line[0] not in "{<"


def _are_spaced_values(lines: Sequence[str]) -> bool:
    """As in a log: several words on the top line, and on the others several numbers or dates among the words."""
    values = (sum(kind(word) in ("number", "date", "year") for word in line.split()) for line in lines[1:])
    return len(lines[0].split()) > 2 and len(lines) > 2 and nearly_all(count > 1 for count in values)
