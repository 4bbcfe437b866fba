"""Finds a table's header from the pattern of the rows: below notes and ruled lines, and of one row or several."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.rows import Ambiguity
from event_pipeline.readers.tables.headers import (
    COMMENT_MARKS,
    GridRow,
    are_labels,
    clean,
    column_votes,
    excerpt,
    filled,
    find_header,
    follows_gap,
    heads_values,
    is_table,
    kind,
    usual_width,
)
from event_pipeline.readers.tables.non_data_rows import is_ruled, is_unit
from event_pipeline.schema.formats import FileFormat
from event_pipeline.schema.names import header_key

_MAX_NOTES, _MAX_DEPTH, _BODY_ROWS = 40, 3, 12
_PROSE = re.compile(r"^ |\d{4}|:|\S+ \S+ \S")


@dataclass(frozen=True)
class TableTop:
    index: int | None  # of the header's first row, among the rows given; None if there is no header
    depth: int = 1
    ambiguity: Ambiguity | None = None


class _Row(NamedTuple):
    line: int
    span: int
    cells: list[str]


def find_top(rows: Sequence[GridRow], file_format: FileFormat) -> TableTop:
    """`rows` are the first that are not empty."""
    if file_format.edition < 2 or file_format.header_row is not None:
        choice = find_header(rows, file_format.header_row)
        depth = int(dict(file_format.settled).get("header_rows", 1))
        if choice.index is not None and choice.index + depth > len(rows):
            raise UnreadableFile(f"it ends within its header of {depth} rows. Ask for it to be sent again.")
        readings = [(index, 1) for index in (choice.index, *choice.rivals)]
        return TableTop(choice.index, depth, _ambiguity(rows, readings) if choice.rivals else None)
    plain = _without_rules(rows) or list(rows)
    readings = _readings(plain)
    index, depth = readings[0]
    place = None if index is None else [row.line for row in rows].index(plain[index].line)
    return TableTop(place, depth, _ambiguity(plain, readings) if len(readings) > 1 else None)


def joined(rows: Sequence[GridRow]) -> list[str]:
    """One name for each column. A group's name joins its members' only where those would repeat."""
    if len(rows) == 1:
        return rows[0].cells
    width = max(len(row.cells) for row in rows)
    levels = [[*map(clean, row.cells), *[""] * (width - len(row.cells))] for row in rows]
    stacks = [[level[0] for level in levels]]
    for at in range(1, width):
        stack = [level[at] for level in levels]
        highest = next((level for level, cell in enumerate(stack) if cell), 0)
        # A group reaches to the right only from a column that is one of its members.
        stacks.append((stacks[-1][:highest] if any(stacks[-1][highest:]) else []) + stack[highest:])
        stacks[-1][:0] = [""] * (len(levels) - len(stacks[-1]))
    parts = [list(dict.fromkeys(filter(None, stack))) for stack in stacks]
    own = [names[-1] if names else "" for names in parts]
    grouped = len({names[0] for names in parts if names}) < filled(own)
    if grouped and len({header_key(name) for name in own if name}) == filled(own):
        return own
    return [" ".join(names) for names in parts]


_Reading = tuple[int | None, int]  # where the header starts, and its depth


def _readings(rows: Sequence[GridRow]) -> list[_Reading]:
    """The likely ones, best first."""
    choice = find_header(rows)
    by_words: list[_Reading] = [(index, 1) for index in (choice.index, *choice.rivals)]
    if choice.index == 0 and not choice.rivals and heads_values(rows, 0) and not _may_be_header(rows[1].cells):
        return by_words
    lowest = _above_body(rows)
    if choice.index is not None and lowest in (None, choice.index) and (others := _among_words(rows, choice.index)):
        return list(dict.fromkeys([*others, *by_words]))
    if lowest is None:
        return by_words if choice.rivals or choice.index is None else _unless_data(rows, choice.index)
    if all(is_unit(clean(cell)) for cell in rows[lowest].cells if clean(cell)) and lowest:
        return by_words
    if stack := _stack(rows, lowest):
        reading, is_sure = stack
        return [reading] if is_sure else list(dict.fromkeys([reading, *by_words, (lowest, 1)]))
    if (is_clear := _is_below_notes(rows, lowest, choice.index)) is None:
        return by_words
    if is_clear or by_words == [(lowest, 1)]:
        return [(lowest, 1)]
    return list(dict.fromkeys([(lowest, 1), *by_words]))


def _ambiguity(rows: Sequence[GridRow], readings: list[_Reading]) -> Ambiguity:
    options: dict[str, FileFormat] = {}
    shown: dict[int, str] = {}
    for index, depth in readings:
        if index is None:
            options["none"] = FileFormat(header_row=0)
            continue
        first, last = rows[index].line, rows[index + depth - 1].line
        settled = (("header_rows", str(depth)),) if depth > 1 else ()
        options[f"lines {first}-{last}" if settled else f"line {first}"] = FileFormat(header_row=first, settled=settled)
        shown |= {row.line: f"line {row.line} reads {excerpt(row)}" for row in rows[index : index + depth]}
    return Ambiguity("header_row", f"Which line is the header, if any? Here {'; '.join(shown.values())}.", options)


def _without_rules(rows: Sequence[GridRow]) -> list[GridRow]:
    """A ruled line leaves no gap behind."""
    kept: list[GridRow] = []
    for row in rows:
        if not is_ruled(row.cells):
            kept.append(row)
        elif kept:
            kept[-1] = _Row(kept[-1].line, kept[-1].span + row.span, kept[-1].cells)
    return kept


def _places(*rows: GridRow) -> set[int]:
    return {at for row in rows for at, cell in enumerate(row.cells) if cell.strip()}


def _may_be_header(cells: Sequence[str]) -> bool:
    kinds = set(map(kind, cells)) - {"missing"}
    return bool(kinds) and not kinds & {"number", "address"}


def _unless_data(rows: Sequence[GridRow], index: int) -> list[_Reading]:
    """A row that holds a date or a number is a header only if the rows beneath it show that."""
    kinds = [kind(cell) for cell in rows[index].cells]
    is_last = index == len(rows) - 1
    if not {"date", "number", "address"} & set(kinds) and not (is_last and kinds.count("year") == 1):
        return [(index, 1)]
    return [(index, 1)] if heads_values(rows, index) else [(None, 1), (index, 1)]


def _among_words(rows: Sequence[GridRow], index: int) -> list[_Reading]:
    """Better readings, where the row does not fit the columns beneath it and no types tell what does."""
    header, below = rows[index], rows[index + 1 : index + 1 + _BODY_ROWS]
    if len(below) < 3 or not are_labels(below[0].cells):
        return []
    if max(_places(header)) >= max(len(row.cells) for row in below) and not heads_values(rows, index):
        return [] if column_votes(rows, index + 1)["alike"] else [(index + 1, 1)]
    always = set.intersection(*map(_places, below[-2:]))
    if not (unnamed := always - _places(header) - {0}):
        return []
    if unnamed <= _places(below[0]) < always <= _places(header, below[0]) and 0 not in _places(below[0]):
        return [(index, 2)]
    full = next(at for at, row in enumerate(below, index + 1) if always <= _places(row))
    is_named = are_labels(rows[full].cells) and not column_votes(rows, full)["alike"]
    return [(full, 1)] if full > 1 and is_named and all(are_labels(row.cells) for row in below) else []


def _above_body(rows: Sequence[GridRow]) -> int | None:
    """The first row of names that stands on rows of values, and with the rows just above it names all their columns."""
    for index, row in enumerate(rows[: min(_MAX_NOTES, len(rows) - 1)]):
        body = rows[index + 1 : index + 1 + _BODY_ROWS]
        if filled(row.cells) < 2 or not _may_be_header(row.cells) or row.cells[0].startswith(COMMENT_MARKS):
            continue
        first = body[0].cells
        if filled(first) < 2 or (_may_be_header(first) and heads_values(rows, index + 1)):
            continue
        named = _places(*rows[max(0, index + 1 - _MAX_DEPTH) : index + 1])
        fullest = max(filled(first) + 1, filled(row.cells))
        steady = sum(filled(other.cells) <= fullest for other in body) * 2 > len(body)
        if steady and _places(body[0]) - {0} <= named and heads_values(rows, index):
            return None if column_votes(rows, index)["alike"] else index
    return None


def _stack(rows: Sequence[GridRow], lowest: int) -> tuple[_Reading, bool] | None:
    """A header of several rows that ends at `lowest`, and whether that is sure."""
    body = rows[lowest + 1 : lowest + 1 + _BODY_ROWS]
    used, top = _places(*body[:3]), lowest
    while top and lowest - top + 1 < _MAX_DEPTH and rows[top].line == rows[top - 1].line + len(_lines(rows[top - 1])):
        above, header = rows[top - 1], rows[top : lowest + 1]
        names = [name for name in joined(header) if name.strip()]
        repeats = len(set(map(header_key, names))) < len(names)
        lacking = used - _places(*header)
        if not _may_be_header(above.cells) or _places(above) == {0} or not _places(above) <= used | _places(*header):
            break
        taller = [name for name in joined([above, *header]) if name]
        if not (
            lacking & _places(above)
            or (repeats and _has_groups(above, rows[lowest]) and len(set(taller)) > len(set(names)))
        ):
            break
        top -= 1
    if top == lowest:
        return None
    votes = column_votes(rows, lowest)
    has_groups = _has_groups(rows[top], rows[lowest])
    is_whole = used - {0} <= _places(*rows[top : lowest + 1])
    is_sure = has_groups and is_whole and votes["header"] + votes["year"] > 1 and not is_table(rows[:top])
    return (top, lowest - top + 1), is_sure


def _has_groups(upper: GridRow, lower: GridRow) -> bool:
    """Whether some name of the upper row stands for several columns, by blanks after it or by repeating."""
    names = [cell for cell in upper.cells if cell.strip()]
    return bool(_places(lower) - _places(upper)) or len(set(names)) < len(names)


def _lines(row: GridRow) -> range:
    """A row's own lines, without the ruled lines beneath it."""
    return range(min(row.span, 1 + sum(cell.count("\n") for cell in row.cells)))


def _is_below_notes(rows: Sequence[GridRow], index: int, first_guess: int | None) -> bool | None:
    """Whether all above are surely notes, or only perhaps. None if the pattern does not tell."""
    header, body = rows[index], rows[index + 1 : index + 1 + _BODY_ROWS]
    places = _places(header)
    if not index or not are_labels(header.cells) or not _places(body[0]) - {0} <= places:
        return None
    if len(header.cells) > usual_width(body) and max(places) >= usual_width(body):
        return None
    if any(is_table(rows[start:index]) for start in range(index) if not start or follows_gap(rows, start)):
        return None
    votes, is_sure = column_votes(rows, index), True
    for at, note in enumerate(rows[:index]):
        own = _places(note)
        if own == places:
            if at == first_guess:
                return None
            is_sure = False
        elif own > places and are_labels(note.cells):
            # It may be the header, with columns that the rows leave empty.
            is_sure &= 0 in places and (votes["header"] > 1 or any(map(_PROSE.search, note.cells)))
        elif len(own) * 2 > len(places) and len(note.cells) == len(header.cells) and at == index - 1:
            is_sure &= follows_gap(rows, index) or index > 1 or any(map(_PROSE.search, note.cells))
    return is_sure
