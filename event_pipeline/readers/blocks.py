"""A stream of text as blocks of whole physical lines."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np
import numpy.typing as npt

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.read_ahead import read_ahead
from event_pipeline.schema.formats import Limits

Positions = npt.NDArray[np.int64]

LF, CR = 10, 13
_DOS_END = b"\x1a"
_MAX_LINES = 1 << 17
_ROW_BYTES_BESIDE_LONGEST_FIELD = 16 * 2**20
SCANNED_BYTES = 1 << 19  # few enough to stay in the processor's cache


def places_of(code: int, codes: npt.NDArray[np.uint8]) -> Positions:
    starts = range(0, len(codes) or 1, SCANNED_BYTES)
    return np.concatenate([(codes[at : at + SCANNED_BYTES] == code).nonzero()[0] + at for at in starts])


def _count(code: int, piece: bytes) -> int:
    codes = np.frombuffer(piece, np.uint8)
    starts = range(0, len(codes) if code in piece else 0, SCANNED_BYTES)
    return sum(int(np.count_nonzero(codes[at : at + SCANNED_BYTES] == code)) for at in starts)


class Block:
    """Line `n` is `data[bounds[n]:bounds[n + 1]]`. Lines from `used` on are carried into the next block."""

    def __init__(self, data: bytes, first_line: int, final: bool, feeds: Positions | None = None) -> None:
        """`feeds` are the places of the line feeds, if the caller has found them and the block is not the last."""
        if final and _DOS_END in data[-3:] and data.rstrip(b"\r\n").endswith(_DOS_END):
            data = data.rstrip(b"\r\n").rstrip(_DOS_END)
        self.unterminated = final and bool(data) and not data.endswith((b"\n", b"\r"))
        self.data = data + b"\n" if self.unterminated else data
        self.first_line = first_line
        self.final = final
        self.codes = np.frombuffer(self.data, np.uint8)
        ends = places_of(LF, self.codes) if feeds is None else feeds
        self.has_returns = b"\r" in data
        if self.has_returns:
            returns = places_of(CR, self.codes if final else self.codes[:-1])  # a last CR may be half of a CRLF
            if len(lone := returns[self.codes.take(returns + 1, mode="clip") != LF]):
                ends = np.sort(np.concatenate((ends, lone)))
        self.bounds: Positions = np.concatenate(([0], ends + 1))
        self.count = self.used = len(self.bounds) - 1

    @cached_property
    def _offsets(self) -> memoryview:
        return self.bounds.data  # indexes several times faster than the array

    def lines(self, start: int, stop: int) -> bytes:
        return self.data[self._offsets[start] : self._offsets[stop]]

    def size(self, start: int, stop: int) -> int:
        return self._offsets[stop] - self._offsets[start]

    def rest(self, start: int) -> bytes:
        return self.data[self._offsets[start] : len(self.data) - self.unterminated]


def blocks(
    pieces: Iterable[bytes], limits: Limits, from_line: int = 1, prepare: Callable[[Block], None] | None = None
) -> Iterator[Block]:
    """The last block holds the last two pieces, so that whatever closes the file is seen together.

    Most pieces become a block as they are. `prepare` is given each as one, ahead of its turn and on another thread.
    """
    carried, line = b"", 1
    fresh: list[bytes] = []
    ended = _with_end(short for read in pieces for short in _with_few_lines(read))
    coming = read_ahead(_prepared(ended, prepare), 1) if prepare else ((*each, None) for each in ended)
    for piece, feeds, ready in coming:
        fresh.append(piece)
        final = feeds is None
        # Doubling keeps the work on a very long row linear.
        if not final and sum(map(len, fresh)) < min(len(carried), _ROW_BYTES_BESIDE_LONGEST_FIELD):
            continue
        data = b"".join([carried, *fresh] if carried else fresh)
        if feeds is not None and (before := len(data) - len(piece)):
            feeds = np.concatenate((places_of(LF, np.frombuffer(data, np.uint8, before)), feeds + before))
        block = ready if ready and len(data) == len(piece) else Block(data, line, final, feeds)
        block.first_line, fresh = line, []
        if line < from_line:
            skipped = min(from_line - line, block.count)
            block = Block(block.rest(skipped), line + skipped, final)
        yield block
        carried, line = block.rest(block.used), block.first_line + block.used
        if len(carried) > limits.field_bytes + _ROW_BYTES_BESIDE_LONGEST_FIELD:
            raise field_too_long(line, limits)


def _prepared(
    pieces: Iterable[tuple[bytes, Positions | None]], prepare: Callable[[Block], None]
) -> Iterator[tuple[bytes, Positions | None, Block | None]]:
    """Not the first, which has the header, nor one after a cut line, since each is joined to or cut from others."""
    starts_line = False
    for piece, feeds in pieces:
        if block := Block(piece, 0, False, feeds) if starts_line and feeds is not None else None:
            prepare(block)
        yield piece, feeds, block
        starts_line = piece.endswith(b"\n")


def field_too_long(line: int, limits: Limits) -> UnreadableFile:
    return UnreadableFile(
        f"the row at line {line} is too long: the limit for a field is {limits.field_bytes:,} bytes. "
        "Check its quotes and line ends, or raise limits.field_bytes."
    )


def _with_few_lines(piece: bytes, feeds: Positions | None = None) -> Iterator[tuple[bytes, Positions]]:
    """A malformed row costs hundreds of bytes however short it is, so lines are bounded as well as bytes."""
    feeds = places_of(LF, np.frombuffer(piece, np.uint8)) if feeds is None else feeds
    if len(piece) <= _MAX_LINES or max(len(feeds), _count(CR, piece)) <= _MAX_LINES:
        yield piece, feeds
    else:
        middle = len(piece) // 2
        before = int(feeds.searchsorted(middle))
        yield from _with_few_lines(piece[:middle], feeds[:before])
        yield from _with_few_lines(piece[middle:], feeds[before:] - middle)


def _with_end(pieces: Iterable[tuple[bytes, Positions]]) -> Iterator[tuple[bytes, Positions | None]]:
    """The last two come as one, and without their line feeds."""
    held: list[tuple[bytes, Positions]] = []
    for piece in pieces:
        held.append(piece)
        if len(held) > 2:
            yield held.pop(0)
    yield b"".join(piece for piece, _ in held), None
