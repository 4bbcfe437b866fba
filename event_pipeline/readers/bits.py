"""A bit for each byte of a text, so that 64 bytes are judged at a time."""

import numpy as np
import numpy.typing as npt

from event_pipeline.readers.blocks import Positions

Bits = npt.NDArray[np.uint64]  # the lowest bit of the first word stands for the first byte


def odd_so_far(bits: Bits) -> Bits:
    """Where an odd number of bits are set, up to and including this one."""
    odd = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        odd ^= odd << np.uint64(shift)
    # After an odd number in the words before it, all of a word's bits flip.
    odd[1:] ^= np.bitwise_xor.accumulate(odd[:-1].view(np.int64) >> 63).view(np.uint64)
    return odd


def are_set(bits: Bits, places: Positions) -> npt.NDArray[np.bool_]:
    return (bits.view(np.uint8).take(places >> 3) >> (places & 7) & 1).astype(np.bool_)
