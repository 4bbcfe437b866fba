"""The blocks of an Avro file, each decompressed no further than is allowed. The library would take any size."""

import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

import fastavro
import pyarrow as pa

from event_pipeline.readers.archives.containers import decompressed
from event_pipeline.readers.archives.expansion import Allowance
from event_pipeline.readers.columnar.sizes import beyond_usual
from event_pipeline.readers.columnar.wire import Cursor, CutOff, Malformed

_PIECE_BYTES = 1 << 20
_STREAMS: dict[str, Callable[[IO[bytes]], Any]] = {
    "bzip2": lambda stream: decompressed(stream, "bzip2"),
    "zstandard": lambda stream: decompressed(stream, "zstd"),
    "xz": lzma.open,
}


def blocks(file: io.BufferedReader, header: dict[str, Any], at_once: Allowance) -> Iterator[tuple[int, bytes]]:
    """How many records each has, and their bytes. `file` stands just after its header."""
    codec = header["meta"].get("avro.codec", b"null").decode()
    while file.peek(1):
        count, length = (fastavro.schemaless_reader(file, "long") for _ in range(2))
        if not (isinstance(count, int) and isinstance(length, int)) or min(count, length) < 0:
            raise Malformed("a block has a negative size")
        if len(stored := file.read(length)) < length:
            raise CutOff
        if file.read(len(header["sync"])) != header["sync"]:
            raise Malformed("a block does not end with the file's marker")
        parts, size = [], 0
        for piece in _pieces(stored, codec, at_once):
            at_once.check(beyond_usual(size := size + len(piece), length))
            parts.append(piece)
        yield count, b"".join(parts)


def _pieces(stored: bytes, codec: str, at_once: Allowance) -> Iterator[bytes]:
    if codec == "null":
        yield stored
    elif codec == "snappy":  # it states its size, and a checksum follows it
        at_once.check(beyond_usual(size := Cursor(stored).varint(), len(stored)))
        yield pa.decompress(stored[:-4], size, "snappy", asbytes=True)
    elif codec == "lz4":
        at_once.check(beyond_usual(size := int.from_bytes(stored[:4], "little"), len(stored)))
        yield pa.decompress(stored[4:], size, "lz4_raw", asbytes=True)
    elif codec == "deflate":
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        while not inflater.eof and (piece := inflater.decompress(stored, _PIECE_BYTES + len(stored))):
            yield piece
            stored = inflater.unconsumed_tail
    elif codec in _STREAMS:
        stream = _STREAMS[codec](io.BytesIO(stored))
        yield from iter(lambda: stream.read(_PIECE_BYTES), b"")
    else:
        raise Malformed(f"it is compressed by {codec}, which is not read")
