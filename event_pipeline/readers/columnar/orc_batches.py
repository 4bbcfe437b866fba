"""Works out how many rows of each ORC stripe can be read at a time, from the lengths of its texts and lists."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import cramjam
import pyarrow as pa

from event_pipeline.readers.archives.expansion import Allowance
from event_pipeline.readers.columnar.orc_lengths import first_version_runs, second_version_runs
from event_pipeline.readers.columnar.sizes import CELL_BYTES, ITEM_BYTES, READ_BYTES, beyond_usual, rows_in_chunk
from event_pipeline.readers.columnar.wire import Cursor, CutOff, Fields, Malformed, protobuf_message

_NONE, _ZLIB = 0, 1
_DECOMPRESSORS = {
    2: cramjam.snappy.decompress_raw_into,
    4: cramjam.lz4.decompress_block_into,
    5: cramjam.zstd.decompress_into,
}
_MAX_BLOCK_BYTES = 1 << 23
_LIST, _MAP = 10, 11
_LENGTHS, _DICTIONARY_DATA = 2, 3
_ROWS_UNSEEN = 1000  # at a time, where the codec is one that only Arrow reads


class _Lengths(NamedTuple):
    longest: int = 0
    total: int = 0
    is_dictionary: bool = False


class Stripes:
    def __init__(self, source: pa.NativeFile, at_once: Allowance) -> None:
        self._source, self._at_once = source, at_once
        end = source.size() - 1
        end -= (length := self._stored(end, 1)[0])
        postscript = protobuf_message(self._stored(end, length))
        self._codec = postscript.count(2, _NONE)
        self._block = bytearray(min(postscript.count(3, 1 << 18), _MAX_BLOCK_BYTES))
        self._is_seen = self._codec in (_NONE, _ZLIB, *_DECOMPRESSORS)
        length = postscript.count(1)
        footer = protobuf_message(self._read(end - length, length) if self._is_seen else b"")
        self._stripes, self._types = footer.parts(3), footer.parts(4)

    def batch_size(self, number: int) -> int:
        """Refuses the file if the stripe's dictionaries, or one row, would take more than is allowed at once."""
        if not self._is_seen:
            return _ROWS_UNSEEN
        rows = max(self._stripes[number].count(5, 0), 1)
        columns = zip(self._types, self._lengths(self._stripes[number]), strict=True)
        longest, total = _decoded_bytes(columns, rows, CELL_BYTES)
        self._at_once.check(longest)
        most = rows_in_chunk(len(self._types) - 1)
        return most if total <= READ_BYTES else max(1, min(most, READ_BYTES // longest))

    def _lengths(self, stripe: Fields) -> list[_Lengths]:
        at = stripe.count(1, 0)
        footer = protobuf_message(self._read(at + stripe.count(2, 0) + stripe.count(3, 0), stripe.count(4, 0)))
        found, encodings, stored = [_Lengths()] * len(self._types), footer.parts(2), 0
        for stream in footer.parts(1):
            kind, column, length = (stream.count(number, 0) for number in (1, 2, 3))
            if kind == _LENGTHS and column < min(len(found), len(encodings)):
                is_second, is_dictionary = divmod(encodings[column].count(1, 0), 2)
                longest = total = 0
                runs = second_version_runs if is_second else first_version_runs
                for greatest, added in runs(Cursor(self._read(at, length))):
                    longest, total = max(longest, greatest), total + added
                found[column] = _Lengths(longest, total, bool(is_dictionary))
            stored += length * (kind == _DICTIONARY_DATA)
            at += length
        self._at_once.check(beyond_usual(sum(each.total for each in found if each.is_dictionary), stored))
        return found

    def _stored(self, at: int, length: int) -> bytes:
        if at < 0 or at + length > self._source.size():
            raise CutOff
        return self._source.read_at(length, at)

    def _read(self, at: int, length: int) -> bytes:
        if self._codec == _NONE:
            return self._stored(at, length)
        cursor, parts, size = Cursor(memoryview(self._stored(at, length))), [], 0
        while cursor.has_more:
            count, is_plain = divmod(int.from_bytes(cursor.take(3), "little"), 2)
            parts.append(cursor.take(count) if is_plain else self._decompressed(cursor.take(count)))
            self._at_once.check(beyond_usual(size := size + len(parts[-1]), length))
        return b"".join(parts)

    def _decompressed(self, block: bytes | memoryview) -> bytes:
        try:
            if self._codec == _ZLIB:
                return zlib.decompressobj(-zlib.MAX_WBITS).decompress(block, len(self._block) or 1)
            return bytes(self._block[: _DECOMPRESSORS[self._codec](bytes(block), self._block)])
        except (zlib.error, cramjam.DecompressionError) as error:
            raise Malformed(str(error)) from error


def _decoded_bytes(columns: Iterator[tuple[Fields, _Lengths]], count: int, fixed: int) -> tuple[int, int]:
    """The most that one value of the next column takes, and that `count` of them do. Its children follow it."""
    if (column := next(columns, None)) is None:
        raise Malformed("it lacks some of its types")
    type, lengths = column
    is_list = type.count(1, 0) in (_LIST, _MAP)
    within = (lengths.total, ITEM_BYTES) if is_list else (count, fixed)
    children = [_decoded_bytes(columns, *within) for _ in range(_child_count(type))]
    if children:
        longest, total = map(sum, zip(*children, strict=True))
        longest *= lengths.longest if is_list else 1
    else:
        longest, total = lengths.longest, count * lengths.longest if lengths.is_dictionary else lengths.total
    return fixed + min(longest, total), count * fixed + total


def _child_count(type: Fields) -> int:
    """Their numbers are packed, and each ends with a byte below 128."""
    packed = type.get(2, [])
    if not isinstance(packed, list):
        raise Malformed("a type's children are not packed")
    return sum(byte < 0x80 for part in packed for byte in part)
