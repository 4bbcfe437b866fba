"""Proves which lines of a block are each one well-formed JSON object."""

from collections.abc import Callable
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.readers.blocks import LF, Positions
from event_pipeline.readers.json.escapes import unsound
from event_pipeline.readers.json.marks import COLON, COMMA, QUOTE, Marks
from event_pipeline.readers.spans import as_one, is_utf8

_DEEPEST = 64
NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|NaN|-?Infinity"
_BARE = rf"(?:{NUMBER}|true|false|null)[ \t]*[,}}\]]"

# A comma before a key is written ";". A gap is empty, a string, or bare: a number or a word.
_SIGNS, _EMPTY, _STRING, _BARE_GAP = "\n{}[]:,;", 0, 1, 2
_VALUE = (_STRING, _BARE_GAP)
_RULES = (  # the marks before a gap, the gap, and the marks after it
    ("\n", (_EMPTY,), "{"),
    ("{;", (_STRING,), ":"),
    ("{", (_EMPTY,), "}"),
    ("[", (_EMPTY,), "]"),
    (":", _VALUE, ";}"),
    ("[,", _VALUE, ",]"),
    (":[,", (_EMPTY,), "{["),
    ("}]", (_EMPTY,), ";},]"),
    ("}", (_EMPTY,), "\n"),
)
_NUMBERED = bytes.maketrans(_SIGNS.encode(), bytes(range(len(_SIGNS))))
_ALLOWED = bytes(
    any(before in befores and gap in gaps and after in afters for befores, gaps, afters in _RULES)
    for gap, before, after in product(range(4), _SIGNS, _SIGNS)
)
# What each of the signs stands in: a line, an object or a list.
_AROUND = np.array([0, 1, 1, 2, 2, 1, 2, 1], np.uint8)


def doubts(marks: Marks) -> Positions:
    """A byte in each line that fails the first check which any fails. A check relies on those before it."""
    checks: tuple[Callable[[Marks], Positions], ...] = (_not_text, _open_strings, _unbalanced, _misplaced)
    for check in checks:
        if len(found := check(marks)):
            break
    return found


def _line_ends(marks: Marks) -> Positions:
    return np.flatnonzero(marks.signs == LF)


def _not_text(marks: Marks) -> Positions:
    if is_utf8(marks.data):
        return np.empty(0, np.int64)
    is_damaged = [line.decode(errors="replace").encode() != line for line in marks.data.split(b"\n")[1:-1]]
    return marks.places.take(_line_ends(marks))[1:][is_damaged]


def _open_strings(marks: Marks) -> Positions:
    ends = marks.places.take(_line_ends(marks))
    return ends[1:][np.diff(marks.are_in_string(ends))]


def _unbalanced(marks: Marks) -> Positions:
    ends = _line_ends(marks)
    depths = np.append(0, marks.depths).take(marks.brackets.searchsorted(ends))
    if len(unbalanced := ends[1:][np.diff(depths) != 0]):
        return marks.places.take(unbalanced)
    return marks.places.take(marks.brackets[np.abs(marks.depths) > _DEEPEST])


def _misplaced(marks: Marks) -> Positions:
    places, escapes = marks.places, marks.escapes
    starts, firsts = marks.past_space(places[:-1] + 1, 1)
    _, lasts = marks.past_space(places[1:] - 1, -1)
    is_string = (firsts == QUOTE) & (lasts == QUOTE)
    is_bare = (starts != places[1:]) & ~is_string
    signs = np.frombuffer(marks.signs.tobytes().translate(_NUMBERED), np.uint8).copy()
    signs[:-1] += (marks.signs[:-1] == COMMA) & (marks.signs[1:] == COLON)
    steps = (is_bare.view(np.uint8) * _BARE_GAP + is_string) << 6 | signs[:-1] << 3 | signs[1:]
    is_wrong = ~np.frombuffer(steps.tobytes().translate(_ALLOWED), np.bool_)
    # What follows a value in brackets must belong to the same kind of thing as what came before it.
    opening, closing = (marks.brackets.take(side) for side in marks.pairs)
    is_wrong[closing[_AROUND.take(signs.take(opening - 1)) != _AROUND.take(signs.take(closing + 1))]] = True
    # A gap has an even number of quotes, so this count leaves two for each string, and none for any other.
    if marks.quote_count != 2 * np.count_nonzero(is_string):
        is_wrong |= np.diff(marks.quotes().searchsorted(places)) != 2 * is_string
    bare = np.flatnonzero(is_bare & ~is_wrong)
    is_wrong[bare[_no_values(marks.texts(starts.take(bare), places.take(bare + 1) + 1))]] = True
    stray = escapes[~marks.are_in_string(escapes)]
    return np.concatenate([places[1:][is_wrong], stray, unsound(marks.codes, escapes)])


def _no_values(bare: pa.Array) -> Positions:
    """Each ends with its mark, so all can be matched as one text."""
    size = pc.sum(pc.binary_length(bare)).as_py()
    if not size or pc.match_substring_regex(as_one(bare.buffers()[2], size), rf"\A(?:{_BARE})*\z")[0].as_py():
        return np.empty(0, np.int64)
    return np.flatnonzero(~pc.match_substring_regex(bare, rf"\A{_BARE}\z").to_numpy(zero_copy_only=False))
