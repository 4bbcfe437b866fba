"""Finds the punctuation of a block of JSON, without a step in Python for any value."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from event_pipeline.readers.bits import Bits, are_set, odd_so_far
from event_pipeline.readers.blocks import LF, Positions
from event_pipeline.readers.json.escapes import Codes, escapes_in
from event_pipeline.readers.spans import between

Mask = npt.NDArray[np.bool_]

QUOTE, COMMA, COLON, OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST, SPACE, TAB = b'",:{}[] \t'
_LIST_TO_OBJECT = OPEN_OBJECT - OPEN_LIST  # the one bit in which the two kinds of bracket differ
_SCANNED_BYTES = 1 << 17  # few enough to stay in the processor's cache


class Marks:
    """The line ends, and the commas, colons and brackets outside strings. `data` starts with a line end.

    What lies between mark `n` and the next is gap `n`.
    """

    def __init__(self, data: bytes) -> None:
        self.data, self.codes = data, np.frombuffer(data, np.uint8)
        self.escapes = escapes_in(self.codes) if b"\\" in data else np.empty(0, np.int64)
        is_quote = self.codes == QUOTE
        is_quote[self.escapes[self.escapes < len(data) - 1] + 1] = False
        self._quotes = _packed(is_quote)
        self._in_string = odd_so_far(self._quotes)
        is_mark = self._where(_is_punctuation) & ~self._in_string | self._where(lambda codes: codes == LF)
        self.places = self._places(is_mark)
        self.signs: Codes = self.codes.take(self.places)

    def are_in_string(self, places: Positions) -> Mask:
        return are_set(self._in_string, places)

    @property
    def quote_count(self) -> int:
        return int(np.bitwise_count(self._quotes).sum())

    def quotes(self) -> Positions:
        return self._places(self._quotes)

    @cached_property
    def brackets(self) -> Positions:
        """Which marks they are."""
        as_objects = self.signs | _LIST_TO_OBJECT
        return np.flatnonzero((as_objects == OPEN_OBJECT) | (as_objects == CLOSE_OBJECT))

    @cached_property
    def opens(self) -> Mask:
        """For each bracket."""
        return self.signs.take(self.brackets) | _LIST_TO_OBJECT == OPEN_OBJECT

    @cached_property
    def depths(self) -> Positions:
        """After each bracket."""
        return np.cumsum(self.opens * 2 - 1)

    @cached_property
    def pairs(self) -> tuple[Positions, Positions]:
        """The brackets that open and those that close them, the outermost first. Every line must balance."""
        levels = self.depths + ~self.opens
        order = np.argsort(levels.astype(np.int16), kind="stable")
        return order[::2], order[1::2]

    def past_space(self, places: Positions, step: int) -> tuple[Positions, Codes]:
        """The nearest byte that is not space, from each place on in this direction, and what it is."""
        places = places + (self.codes.take(places) == SPACE) * np.int8(step)
        found = self.codes.take(places)
        if len(more := np.flatnonzero((found == SPACE) | (found == TAB))):
            edges = self._space_edges
            places[more] = edges.take(edges.searchsorted(places[more], "right") - (step < 0)) - (step < 0)
            found = self.codes.take(places)
        return places, found

    def texts(self, starts: Positions, stops: Positions) -> pa.Array:
        return between(self.data, starts, stops)

    @cached_property
    def _space_edges(self) -> Positions:
        """Where each run of space starts, and where it has ended."""
        spaces = self._where(lambda codes: (codes == SPACE) | (codes == TAB)) & ~self._in_string
        before = spaces << 1
        before[1:] |= spaces[:-1] >> 63
        return self._places(np.bitwise_xor(spaces, before))

    def _where(self, test: Callable[[Codes], Mask]) -> Bits:
        starts = range(0, len(self.codes), _SCANNED_BYTES)
        return np.concatenate([_packed(test(self.codes[at : at + _SCANNED_BYTES])) for at in starts])

    def _places(self, bits: Bits) -> Positions:
        return np.flatnonzero(np.unpackbits(bits.view(np.uint8), count=len(self.codes), bitorder="little").view(bool))


def _is_punctuation(codes: Codes) -> Mask:
    as_objects = codes | _LIST_TO_OBJECT
    return (codes == COMMA) | (codes == COLON) | (as_objects == OPEN_OBJECT) | (as_objects == CLOSE_OBJECT)


def _packed(mask: Mask) -> Bits:
    packed = np.packbits(mask, bitorder="little")
    return np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)]).view("<u8")
