"""The backslash escapes of many JSON strings at once."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from event_pipeline.readers.blocks import Positions, places_of

Codes = npt.NDArray[np.uint8]

_BACKSLASH, _U = b"\\u"
_HIGH, _LOW = 0xD800, 0xDC00
_MEANINGS = np.zeros(256, np.uint8)
_MEANINGS[list(b'"\\/bfnrtu')] = list(b'"\\/\b\f\n\r\tu')
_DIGITS = np.full(256, -(1 << 16), np.int64)  # one that is no digit makes its whole unit negative
_DIGITS[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


def escapes_in(codes: Codes) -> Positions:
    """Where each starts. Of a run of backslashes, every second one does."""
    places = places_of(_BACKSLASH, codes)
    follows = np.diff(places, prepend=-2) == 1
    if not follows.any():
        return places
    return places[(places - np.maximum.accumulate(np.where(follows, 0, places))) & 1 == 0]


def unsound(codes: Codes, escapes: Positions) -> Positions:
    """Those that JSON does not have, and halves of surrogate pairs."""
    letters = codes.take(escapes + 1, mode="clip")
    wide = escapes[letters == _U]
    units = _units(codes, wide)
    is_high, is_low = units & ~0x3FF == _HIGH, units & ~0x3FF == _LOW
    is_wrong = (units < 0) | is_high | is_low
    pairs = np.flatnonzero(is_high[:-1] & is_low[1:] & (np.diff(wide) == 6))
    is_wrong[pairs] = is_wrong[pairs + 1] = False
    return np.concatenate([escapes[_MEANINGS.take(letters) == 0], wide[is_wrong]])


def unescaped(cells: pa.Array) -> pa.Array:
    """`cells` are fresh from a `take`, with no null and no unsound escape."""
    _, bounds, text = cells.buffers()
    offsets = np.frombuffer(bounds, np.int32, len(cells) + 1)
    codes = np.frombuffer(text or b"", np.uint8, offsets[-1])
    if not len(escapes := escapes_in(codes)):
        return cells
    codes, is_kept = codes.copy(), np.ones(len(codes), np.bool_)
    letters = codes.take(escapes + 1)
    codes[escapes + 1], is_kept[escapes] = _MEANINGS.take(letters), False
    saved = np.ones(len(escapes), np.int32)
    if len(wide := np.flatnonzero(letters == _U)):
        saved[wide] = 6 - _write_characters(codes, is_kept, escapes[wide])
    saved_before = np.concatenate([np.zeros(1, np.int32), saved.cumsum(dtype=np.int32)])
    offsets = offsets - saved_before.take(escapes.searchsorted(offsets))
    return pa.Array.from_buffers(pa.string(), len(cells), [None, pa.py_buffer(offsets), pa.py_buffer(codes[is_kept])])


def _units(codes: Codes, wide: Positions) -> Positions:
    units = np.zeros(len(wide), np.int64)
    for place in range(2, 6):
        units = units * 16 + _DIGITS.take(codes.take(wide + place, mode="clip"))
    return units


def _write_characters(codes: Codes, is_kept: npt.NDArray[np.bool_], wide: Positions) -> Positions:
    """Puts the UTF-8 of each in its first bytes, and tells how many those are. A pair's go in its first half."""
    units = _units(codes, wide)
    encoded = np.frombuffer(units.astype("<u2").tobytes().decode("utf-16-le").encode(), np.uint8)
    sizes = 1 + (units >= 0x80) + (units >= 0x800)
    sizes[units & ~0x3FF == _HIGH], sizes[units & ~0x3FF == _LOW] = 4, 0
    for place in range(1, 6):
        is_kept[wide + place] = False
    places = np.arange(len(encoded)) + np.repeat(wide - sizes.cumsum() + sizes, sizes)
    codes[places], is_kept[places] = encoded, True
    return sizes
