"""The tags and texts of regular XML, as arrays. The patterns here say what is regular."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.readers.blocks import Positions, places_of
from event_pipeline.readers.spans import between
from event_pipeline.readers.spreadsheets.zipped_xml import Attributes, Parser
from event_pipeline.values.shapes import bytes_of

SPACE = r"[ \t\r\n]*"
VALUE = r'"[ !#-%\x27-;?-~]*"'  # an attribute's, without the marks " & < = >
_LETTER = r"[^<&>\]\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_SEPARATOR = "\ufdd0"  # a noncharacter, which XML allows and texts do not use
_ESCAPE = re.compile("_x((?![dD][89a-fA-F])[0-9a-fA-F]{4})_")


def _text(numbers: str) -> str:
    """Never with ]]> in it."""
    letter = f"(?:{_LETTER}|&(?:amp|lt|gt|quot|apos|#(?:{numbers}));)"
    return rf"(?:\]*{letter}|\]?>)*\]*"


_TEXT = _text("[0-9]+|x[0-9a-fA-F]+")  # `Tags.texts` checks the numbers of its characters
UNREAD_TEXT = _text("9|10|13|x[9aAdD]")


def element(name: str, content: str, attributes: str = "") -> str:
    return f"<{name}{attributes} ?(?:/>|>{content}</{name}>)"


def text_element(name: str) -> str:
    return element(name, _TEXT, '(?: xml:space="preserve")?')


class Tags:
    """The start tags of some regular elements, each known by its number."""

    def __init__(self, elements: pa.Array, prefix: str) -> None:
        _, offsets, self._data = elements.buffers()
        self.bounds = np.frombuffer(offsets, np.int32)[elements.offset : elements.offset + len(elements) + 1]
        first, last = self.bounds[[0, -1]]
        self.codes = np.frombuffer(self._data, np.uint8)
        marks = places_of(ord("<"), self.codes[first:last]) + first
        opening = np.flatnonzero(self.codes[marks + 1] != ord("/"))
        self.starts, self.stops = marks[opening], marks[opening + 1]  # with the text after each
        self._name_at = 1 + len(prefix)
        self.initials = self.codes[self.starts + self._name_at]

    def named(self, initial: str) -> Positions:
        return np.flatnonzero(self.initials == ord(initial))

    def between(self, starts: Positions, stops: Positions) -> pa.Array:
        return between(self._data, starts, stops)

    def find(self, tags: Positions, mark: str, usual: int) -> Positions:
        """Where the mark ends, or -1. It is mostly `usual` bytes into the tag's name, and never sooner."""
        starts = self.starts[tags]
        ends = starts + (self._name_at + usual + len(mark))
        is_usual = ends <= self.stops[tags]
        for back, code in enumerate(reversed(mark.encode()), 1):
            is_usual &= self.codes.take(ends - back, mode="clip") == code
        if len(others := np.flatnonzero(~is_usual)):
            found = pc.find_substring(self.between(starts[others], self.stops[tags[others]]), mark).to_numpy()
            ends[others] = np.where(found < 0, -1, starts[others] + found + len(mark))
        return ends

    def count(self, starts: Positions, lowest: str, base: int, least: int) -> tuple[Positions, Positions]:
        """The numbers that start at these places, and their ends. The digit `lowest` is worth `least`."""
        numbers, ends = np.zeros(len(starts), np.int64), starts.copy()
        while True:
            digits = self.codes[ends] - np.uint8(ord(lowest))
            if (is_digit := digits < base).all():
                numbers = numbers * base + (digits + least)
            elif is_digit.any():
                numbers = np.where(is_digit, numbers * base + (digits + least), numbers)
            if not is_digit.any():
                return numbers, ends
            ends += is_digit

    def text_spans(self, tags: Positions) -> tuple[Positions, Positions]:
        """Of elements whose name is one letter."""
        starts = self.find(tags, ">", 1)
        return starts, np.where(self.codes[starts - 2] == ord("/"), starts, self.stops[tags])

    def texts(self, tags: Positions) -> pa.Array:
        written = self.between(*self.text_spans(tags))
        is_encoded = holding(written, b"&\r")
        if not is_encoded.any():
            return written
        return pc.replace_with_mask(written, is_encoded, _decoded(written.filter(is_encoded)))


def attributes_of(tags: pa.Array) -> list[Attributes]:
    """Of start tags. The parser refuses a repeated attribute, which no pattern can."""
    found: list[Attributes] = []
    empty = "".join(tag.rstrip().removesuffix(">").removesuffix("/") + "/>" for tag in tags.to_pylist())
    parser = Parser(lambda _, attributes: found.append(attributes))
    parser.feed(f"<all>{empty}</all>".encode())
    parser.close()
    return found[1:]


def holding(texts: pa.Array, marks: bytes) -> np.ndarray:
    """Which texts have one of these bytes."""
    (codes, bounds), found = bytes_of(texts), np.zeros(len(texts), np.bool_)
    for mark in marks:
        found[np.searchsorted(bounds, places_of(mark, codes), "right") - 1] = True
    return found


def _decoded(written: pa.Array) -> pa.Array:
    """By the parser, in one call."""
    pieces: list[str] = []
    parser = Parser(text=pieces.append)
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(written)], written), _SEPARATOR)
    parser.feed(b"<all>%s</all>" % joined[0].as_buffer())
    parser.close()
    texts = "".join(pieces).split(_SEPARATOR)
    if len(texts) != len(written):
        raise ValueError("a text holds the separator")
    return pa.array(texts, pa.string())


def unescaped(text: str) -> str:
    """Excel writes a control character as _x000D_."""
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text


def all_unescaped(texts: pa.Array) -> pa.Array:
    if not holding(texts, b"_").any():
        return texts
    is_escaped = pc.match_substring(texts, "_x")
    plain = pa.array(map(unescaped, texts.filter(is_escaped).to_pylist()), pa.string())
    return pc.replace_with_mask(texts, is_escaped, plain)
