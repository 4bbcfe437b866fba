"""The pages of one Parquet column in one row group, and what their encodings tell of their decoded size."""

import struct
from array import array
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from event_pipeline.readers.columnar.wire import Cursor, CutOff, Fields, Malformed, thrift_struct

_DATA, _DICTIONARY, _DATA_V2 = 0, 2, 3
_OWN_HEADERS = {_DATA: 5, _DICTIONARY: 7, _DATA_V2: 8}
_PLAIN_DICTIONARY, _RLE, _DELTA_LENGTHS, _DELTA_STRINGS, _RLE_DICTIONARY = 2, 3, 6, 7, 8
_CODECS = {1: "snappy", 2: "gzip", 4: "brotli", 5: "lz4_raw", 6: "zstd", 7: "lz4_raw"}
_HADOOP_LZ4 = 5
_HEADER_BYTES = (1 << 9, 1 << 14, 1 << 24)  # nearly all are short, but one may quote a value
_GROUPS_IN_RUN = 64
_STEP = 1 << 16  # numbers unpacked at a time


@dataclass
class Page:
    source: pa.NativeFile
    start: int
    codec: int
    header: Fields

    def __post_init__(self) -> None:
        self._kind, self.size, self.stored = map(self.header.count, (1, 2, 3))
        self._own = self.header.part(_OWN_HEADERS[self._kind])
        self.values = self._own.count(1)
        self._encoding = self._own.count(4 if self._kind == _DATA_V2 else 2)
        self.is_dictionary = self._kind == _DICTIONARY
        self.uses_dictionary = self._encoding in (_PLAIN_DICTIONARY, _RLE_DICTIONARY)
        self.shares_prefixes = self._encoding == _DELTA_STRINGS
        self.size = self.size if self.codec else self.stored

    @property
    def held_bytes(self) -> int:
        """What Arrow holds while it reads from this page."""
        has_index = self.is_dictionary or self._encoding in (_DELTA_LENGTHS, _DELTA_STRINGS)
        return self.size + 8 * self.values * has_index

    def entry_lengths(self) -> np.ndarray:
        """Of a dictionary of byte strings."""
        data, length_at = self._body(), struct.Struct("<I").unpack_from
        if self.values and len(data) >= 4:
            at_each_byte: np.ndarray = np.ndarray(len(data) - 3, "<u4", data, strides=1)
            for starts in _likely_starts(data, self.values):
                # A guess is right if it starts at 0, and each entry ends where the next begins.
                if len(starts) == self.values and starts[0] == 0:
                    ends = starts + 4 + (found := at_each_byte[starts])
                    if ends[-1] == len(data) and np.array_equal(ends[:-1], starts[1:]):
                        return found
        lengths, at = array("I"), 0
        try:
            for _ in range(self.values):
                (length,) = length_at(data, at)
                lengths.append(length)
                at += length + 4
        except struct.error:
            raise CutOff from None
        if at > len(data):
            raise CutOff
        return np.frombuffer(lengths, np.uint32)

    def looked_up_bytes(self, lengths: np.ndarray, level_kinds: int) -> int:
        """What its values take together at most, in a dictionary whose entries have these lengths."""
        if level_kinds and self._kind == _DATA and self._own.count(3) != _RLE:
            return self.values * int(lengths.max())
        cursor, packed, total = self._after_levels(level_kinds), [], 0
        if not (width := cursor.byte() if cursor.has_more else 0):
            return self.values * int(lengths[0])
        while cursor.has_more:
            count, is_packed = divmod(cursor.varint(), 2)
            part = cursor.take(min(count * width if is_packed else -(-width // 8), len(cursor.data) - cursor.at))
            if is_packed:
                packed.append(part)
            else:
                total += count * int(lengths[min(int.from_bytes(part, "little"), len(lengths) - 1)])
        words, count = _words_at_each_byte(data := b"".join(packed)), 8 * len(data) // width
        for start in range(0, count, _STEP):
            places = _bits(words, np.arange(start, min(start + _STEP, count)) * width, min(width, 32))
            total += int(lengths.take(places, mode="clip").sum())
        return total

    def longest_prefix(self, level_kinds: int) -> int:
        """The most that a value takes over from the one before it."""
        cursor = self._after_levels(level_kinds)
        return _greatest_of_deltas(cursor, self.values) if cursor.has_more else 0

    def _after_levels(self, level_kinds: int) -> Cursor:
        """`level_kinds` counts repetition and definition, where the column has them."""
        cursor = Cursor(self._body())
        for _ in range(level_kinds if self._kind == _DATA else 0):
            cursor.take(int.from_bytes(cursor.take(4), "little"))
        return cursor

    def runs(self, deepest: int) -> Iterator[tuple[int, int]]:
        """Of a column within lists: some consecutive values at a time, and how many of them start a row."""
        if self._kind == _DATA_V2:
            levels: bytes | memoryview = self.source.read_at(min(self._own.count(6), self.stored), self.start)
        elif self._own.count(4) == _RLE:
            cursor = Cursor(self._body())
            levels = cursor.take(int.from_bytes(cursor.take(4), "little"))
        else:
            levels = self._old_levels(deepest.bit_length())
        return _runs_of_levels(Cursor(levels), deepest.bit_length(), self.values)

    def _old_levels(self, width: int) -> bytes:
        """Levels that are all bit-packed have no head, so they are given one that claims more than there are."""
        return b"\xff\xff\xff\xff\x0f" + bytes(self._body()[: -(-self.values // 8) * width])

    def _body(self) -> memoryview:
        """The second kind of data page keeps its levels apart, and they are left out."""
        apart = self._own.count(5) + self._own.count(6) if self._kind == _DATA_V2 else 0
        if apart > min(self.stored, self.size):
            raise CutOff
        stored = memoryview(self.source.read_at(self.stored - apart, self.start + apart))
        if not self.codec or self.size == apart or (self._kind == _DATA_V2 and self._own.get(7) is False):
            return stored
        return _decompressed(stored, self.codec, self.size - apart)


def pages_of(source: pa.NativeFile, column: Fields) -> Iterator[Page]:
    """`column` is its part of the footer. A page's own sizes can be trusted, since Arrow holds it to them."""
    if not (left := column.count(5)):
        return
    at, codec = column.count(9), column.count(4)
    if isinstance(dictionary := column.get(11), int) and 0 < dictionary < at:
        at = dictionary
    file_size = source.size()
    end = min(at + column.count(7), file_size)
    while left > 0 and at < end:
        header, at = _header(source, at)
        if at + header.count(3) > file_size:
            raise CutOff
        if header.count(1) in _OWN_HEADERS:
            yield (page := Page(source, at, codec, header))
            left -= 0 if page.is_dictionary else page.values
        at += header.count(3)


def _likely_starts(dictionary: memoryview, entries: int) -> Iterator[np.ndarray]:
    """Guesses at where each entry's length stands: evenly spaced, or wherever two NUL bytes come before text."""
    if len(dictionary) % entries == 0 and len(dictionary) >= 4 * entries:
        yield np.arange(0, len(dictionary), len(dictionary) // entries)
    is_nul = np.frombuffer(dictionary, np.uint8) == 0
    yield np.flatnonzero(is_nul[2:-1] & is_nul[3:] & np.append(~is_nul[4:], True))


def _header(source: pa.NativeFile, at: int) -> tuple[Fields, int]:
    for size in _HEADER_BYTES:
        cursor = Cursor(source.read_at(min(size, source.size() - at), at))
        try:
            return thrift_struct(cursor), at + cursor.at
        except CutOff:
            continue
    raise CutOff


def _decompressed(stored: memoryview, codec: int, size: int) -> memoryview:
    if codec not in _CODECS:
        raise Malformed("it is compressed by a codec that is not read, such as LZO")
    cursor, frames = Cursor(stored), [(size, stored)]
    if codec == _HADOOP_LZ4:
        # Some writers put the sizes before each frame, and others do not.
        found = []
        while cursor.at + 8 <= len(stored):
            plain, packed = struct.unpack(">II", cursor.take(8))
            found.append((plain, stored[cursor.at : cursor.at + packed]))
            cursor.at += packed
        frames = found if cursor.at == len(stored) and sum(plain for plain, _ in found) == size else frames
    parts = [pa.decompress(frame, plain, _CODECS[codec], asbytes=True) for plain, frame in frames]
    return memoryview(b"".join(parts))


def _runs_of_levels(cursor: Cursor, width: int, left: int) -> Iterator[tuple[int, int]]:
    """A level of zero starts a row."""
    while left > 0 and cursor.has_more:
        length, is_packed = divmod(cursor.varint(), 2)
        if not is_packed:
            left -= (count := min(length, left))
            yield count, 0 if any(cursor.take(-(-width // 8))) else count
            continue
        while length and left and cursor.has_more:
            length -= (groups := min(length, _GROUPS_IN_RUN))
            left -= (count := min(8 * groups, left))
            bits = merged = int.from_bytes(cursor.take(min(groups * width, len(cursor.data) - cursor.at)), "little")
            for shift in range(1, width):
                merged |= bits >> shift
            lowest_bits = ((1 << count * width) - 1) // ((1 << width) - 1)
            yield count, count - (merged & lowest_bits).bit_count()


def _greatest_of_deltas(cursor: Cursor, most: int) -> int:
    """Of 32-bit numbers in DELTA_BINARY_PACKED."""
    block, parts, count, first = cursor.varint(), cursor.varint(), cursor.varint(), cursor.zigzag()
    if not 0 < 8 * parts <= block < 1 << 31 or block % parts or count > most or abs(first) >> 32:
        raise Malformed("a page has impossible lengths")
    step, left, found = block // parts, count - 1, []
    while left > 0:
        least = cursor.zigzag() & 0xFFFFFFFF
        for width in cursor.take(parts)[: -(-left // step)]:
            found.append((8 * cursor.at, width, least))
            cursor.at += step * width // 8
        left -= block
    words = _words_at_each_byte(bytes(cursor.data[: cursor.at]))
    described, greatest, last = np.array(found, np.int64), first, first
    for start in range(0, count - 1, _STEP):
        part, place = np.divmod(np.arange(start, min(start + _STEP, count - 1)), step)
        bit, widths, leasts = described[part].T
        deltas = _bits(words, bit + place * widths, widths)
        numbers = (last + np.cumsum(deltas + leasts)).astype(np.int32)
        greatest, last = max(greatest, int(numbers.max())), int(numbers[-1])
    return max(greatest, 0)


def _words_at_each_byte(data: bytes) -> np.ndarray:
    return np.ndarray(len(data) + 1, "<i8", data + bytes(8), strides=1)


def _bits(words: np.ndarray, starts: np.ndarray, widths: np.ndarray | int) -> np.ndarray:
    """The packed numbers that start at these bits."""
    return (words[np.minimum(starts >> 3, len(words) - 1)] >> (starts & 7)) & ((1 << widths) - 1)
