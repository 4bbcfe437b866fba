"""Proves that a block's quotes are well-formed, with a bit for each byte, so that 64 bytes are judged at a time."""

import numpy as np
import numpy.typing as npt

from event_pipeline.readers.blocks import CR, LF, SCANNED_BYTES, Block, Positions

Bits = npt.NDArray[np.uint64]  # the lowest bit of the first word stands for the first byte

_ONE, _LAST = np.uint64(1), np.uint64(63)


def record_starts(block: Block, quote: int, delimiter: int) -> Positions | None:
    """The lines that start outside quotes. None unless every quote opens a field, closes one or is doubled."""
    codes = block.codes[: block.bounds[-1]]
    quotes = _bits(codes, [quote])
    may_touch = quotes | _bits(codes, [delimiter, LF, CR] if block.has_returns else [delimiter, LF])
    inside = _odd_so_far(quotes)
    follows, precedes = may_touch << _ONE, may_touch >> _ONE
    follows[0] |= _ONE
    follows[1:] |= may_touch[:-1] >> _LAST
    precedes[:-1] |= may_touch[1:] << _LAST
    if (quotes & ~((inside & follows) | (~inside & precedes))).any():
        return None
    ends = block.bounds[1:] - 1
    is_inside = (inside.view(np.uint8).take(ends >> 3) >> (ends & 7)) & 1
    return np.concatenate(([0], np.flatnonzero(is_inside == 0) + 1))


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


def _odd_so_far(bits: Bits) -> Bits:
    """Where an odd number of bits are set, up to and including this one."""
    odd = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        odd ^= odd << np.uint64(shift)
    # After an odd number in the words before it, all of a word's bits flip.
    odd[1:] ^= np.bitwise_xor.accumulate(odd[:-1].view(np.int64) >> 63).view(np.uint64)
    return odd
