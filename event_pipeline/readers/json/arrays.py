"""A file that is one array, as blocks with an item on each line."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.blocks import CR, LF, Positions, places_of
from event_pipeline.readers.encodings import Text
from event_pipeline.readers.json.bulk import Lines
from event_pipeline.readers.json.cursor import DECODER
from event_pipeline.readers.json.marks import CLOSE_LIST, COMMA, SPACE, Marks
from event_pipeline.readers.json.passes import Block
from event_pipeline.readers.json.records import sorted_out
from event_pipeline.readers.trees.reader import BATCH_BYTES, Batch
from event_pipeline.schema.formats import Limits

_SPACES = b" \t\r\n"
_NOT_TEXT = 0xFF  # it keeps its line from being proved


class NotPlain(UnreadableFile):
    """The array is broken, or has comments or a very long item. The cursor reads it, or says what is wrong."""


def array_blocks(text: Text, limits: Limits) -> Iterator[Block]:
    pieces, longest = text.pieces(BATCH_BYTES), min(BATCH_BYTES, limits.field_bytes, limits.document_bytes)
    piece, carried = next(pieces, b"").lstrip(_SPACES), b""
    if not piece.startswith(b"["):
        raise NotPlain
    piece = piece[1:]
    while True:
        marks = Marks(b"".join([b"\n", carried, piece]))
        ends, is_last = _item_ends(marks)
        carried = marks.data[ends[-1] + 1 :]
        if max(np.diff(ends).max(initial=0), len(carried)) > longest:
            raise NotPlain
        if len(ends) > 1:
            written = partial(_item, text, marks.data, ends)
            yield Block(_as_lines(marks, ends), written, partial(_batch, written, limits), is_bulky=False)
        if is_last:
            break
        if (following := next(pieces, None)) is None:
            raise NotPlain
        piece = following
    if carried.strip(_SPACES) or any(piece.strip(_SPACES) for piece in pieces):
        raise NotPlain


def _item_ends(marks: Marks) -> tuple[Positions, bool]:
    """The place before the first item and that after each whole one, and whether the array ends there."""
    commas = np.flatnonzero(marks.signs == COMMA)
    ends = commas[np.append(0, marks.depths).take(marks.brackets.searchsorted(commas)) == 0]
    if len(closing := marks.brackets[marks.depths < 0][:1]):
        if marks.signs[closing[0]] != CLOSE_LIST:
            raise NotPlain
        ends = np.append(ends[ends < closing[0]], closing)
    return np.append(0, marks.places.take(ends)), bool(len(closing))


def _as_lines(marks: Marks, ends: Positions) -> Lines:
    codes = marks.codes[: ends[-1] + 1].copy()
    for breaks in (places_of(LF, codes), places_of(CR, codes)):
        codes[breaks] = np.where(marks.are_in_string(breaks), _NOT_TEXT, SPACE)
    codes[ends] = LF
    return Lines(codes.tobytes())


def _item(text: Text, data: bytes, ends: Positions, at: int) -> str:
    return text.decode(data[ends[at] + 1 : ends[at + 1]].strip(_SPACES))


def _batch(written: partial[str], limits: Limits, first: int, chosen: Sequence[int]) -> Batch:
    try:
        parsed = [(first + at, DECODER.decode(item := written(at)), item) for at in chosen]
    except (ValueError, RecursionError):
        raise NotPlain from None
    return sorted_out(parsed, limits)
