"""Reads a long list of XML elements: in bulk those that a pattern proves regular, and the rest with the parser."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import IO, Protocol
from xml.parsers.expat import ExpatError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.readers.blocks import Positions, places_of
from event_pipeline.readers.spreadsheets.zipped_xml import PIECE_BYTES, Attributes, Parser, parse

_LEAST_BYTES = 1 << 15  # below this, compiling the patterns costs more than it saves
_LEAST_RUN = 8  # likewise, for fewer elements between irregular ones
_BLOCK_BYTES = 1 << 21
# What the parser would make of these, or refuse them for, is left for it to say.
_IRREGULAR = (ExpatError, ValueError, LookupError, ArithmeticError)

Take = Callable[[int, int], None]


class Handler(Protocol):
    element: str  # the name of the listed elements

    def start(self, tag: str, attributes: Attributes) -> None: ...

    def end(self, tag: str) -> None: ...

    def text(self, text: str) -> None: ...

    @property
    def is_in_list(self) -> bool:
        """Whether an element that came next would be read as any other of the list."""

    def pattern(self, prefix: str) -> str:
        """Of a regular element and what comes before it, whose tags all have this prefix."""

    def read(self, elements: pa.Array, prefix: str) -> Take:
        """Reads regular elements. What it returns takes a range of them, as if the parser had just met those."""


def parse_in_bulk(open_part: Callable[[], IO[bytes]], handler: Handler) -> Iterator[None]:
    """As `parse`, with the same outcome."""
    try:
        with open_part() as stream:
            yield from _Feeder(handler).feed(stream)
    except ExpatError:
        for _ in parse(open_part()):  # it tells the error's place only if it has seen all that lies before
            pass
        raise


class _Feeder:
    """Whole, well-formed elements can be kept from the parser just after it has ended one: it would be as it was."""

    def __init__(self, handler: Handler) -> None:
        self._handler, self._parser = handler, Parser(handler.start, handler.end, handler.text)
        self._end_tag = re.compile(rb"</((?:[A-Za-z]\w{0,9}:)?)%s>" % handler.element.encode())
        self._is_between_elements = False

    def feed(self, stream: IO[bytes]) -> Iterator[None]:
        carried, size = b"", PIECE_BYTES  # a glance at the first cells reads little
        while piece := stream.read(max(size, self._parser.appetite)):
            data = carried + piece
            found = self._end_tag.search(data) if len(data) >= _LEAST_BYTES else None
            used = self._block(data, found[0], found[1].decode()) if found else self._parse(data)
            carried, size = data[used:], min(4 * size, _BLOCK_BYTES)
            yield
        self._parser.feed(carried)
        self._parser.close()
        yield

    def _block(self, data: bytes, end_tag: bytes, prefix: str) -> int:
        """Gives the number of bytes used."""
        bounds = np.concatenate(([0], _ends_of(end_tag, data)))
        is_regular, take = self._regular(data, bounds, prefix)
        before = np.concatenate(([0], np.cumsum(is_regular)))
        for first, stop in pairwise(_edges(is_regular).tolist()):
            if take and is_regular[first] and self._is_between_elements:
                take(before[first], before[stop])
                continue
            self._parser.feed(data[bounds[first] : bounds[stop] - len(end_tag)])
            has_ended = self._parser.feed_end_tag(end_tag)
            self._is_between_elements = has_ended and self._parser.is_utf8 and self._handler.is_in_list
            if not self._is_between_elements:
                self._parse(data[bounds[stop] : bounds[-1]])
                break
        return int(bounds[-1])

    def _parse(self, data: bytes) -> int:
        self._parser.feed(data)
        self._is_between_elements = False
        return len(data)

    def _regular(self, data: bytes, bounds: Positions, prefix: str) -> tuple[np.ndarray, Take | None]:
        buffers = [None, pa.py_buffer(bounds.astype(np.int32)), pa.py_buffer(data)]
        elements = pa.Array.from_buffers(pa.string(), len(bounds) - 1, buffers)
        try:
            elements.validate(full=True)
            matches = pc.match_substring_regex(elements, f"^(?:{self._handler.pattern(prefix)})$")
            is_regular = matches.to_numpy(zero_copy_only=False)
            is_regular[0] &= self._is_between_elements
            runs = np.diff(_edges(is_regular))
            is_regular &= np.repeat(runs >= _LEAST_RUN, runs)
            if is_regular.any():
                regular = elements if is_regular.all() else elements.filter(is_regular)
                return is_regular, self._handler.read(regular, prefix)
        except _IRREGULAR:
            pass
        return np.zeros(len(elements), np.bool_), None


def _edges(flags: np.ndarray) -> Positions:
    """Of the runs of equal flags."""
    return np.concatenate(([0], np.flatnonzero(np.diff(flags)) + 1, [len(flags)]))


def _ends_of(tag: bytes, data: bytes) -> Positions:
    codes = np.frombuffer(data, np.uint8)
    ends = places_of(tag[-2], codes[:-1]) + 2  # its last letter is rarer than its marks
    ends = ends[ends >= len(tag)]
    for back, code in enumerate(reversed(tag), 1):
        ends = ends[codes[ends - back] == code]
    return ends
