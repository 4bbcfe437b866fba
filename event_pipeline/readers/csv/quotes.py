"""Proves that a block's quotes are well-formed, with a bit for each byte, so that 64 bytes are judged at a time."""

import numpy as np
import numpy.typing as npt

from event_pipeline.readers.bits import Bits, are_set, odd_so_far
from event_pipeline.readers.blocks import CR, LF, SCANNED_BYTES, Block, Positions

_ONE, _LAST = np.uint64(1), np.uint64(63)


def record_starts(block: Block, quote: int, delimiter: int) -> Positions | None:
    """The lines that start outside quotes. None unless every quote opens a field, closes one or is doubled."""
    codes = block.codes[: block.bounds[-1]]
    quotes = _bits(codes, [quote])
    may_touch = quotes | _bits(codes, [delimiter, LF, CR] if block.has_returns else [delimiter, LF])
    inside = odd_so_far(quotes)
    follows, precedes = may_touch << _ONE, may_touch >> _ONE
    follows[0] |= _ONE
    follows[1:] |= may_touch[:-1] >> _LAST
    precedes[:-1] |= may_touch[1:] << _LAST
    if (quotes & ~((inside & follows) | (~inside & precedes))).any():
        return None
    return np.concatenate(([0], np.flatnonzero(~are_set(inside, block.bounds[1:] - 1)) + 1))


def _bits(codes: npt.NDArray[np.uint8], wanted: list[int]) -> Bits:
    packed = np.zeros(len(codes) // 64 * 8 + 8, np.uint8)
    for start in range(0, len(codes), SCANNED_BYTES):
        some = codes[start : start + SCANNED_BYTES]
        found = some == wanted[0]
        for code in wanted[1:]:
            found |= some == code
        bits = np.packbits(found, bitorder="little")
        packed[start // 8 :][: len(bits)] = bits
    return packed.view("<u8")
