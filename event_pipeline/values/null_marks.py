"""What programs and people write for no value. Among numbers, dates or booleans such a cell is null."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.values.shapes import ZERO, Vector, bytes_of

_WORDS = r"null|\(null\)|<null>|\\N|n/a|n\.a\.?|na|<na>|none|nil|nat|[-–—−－]|--|---"
# A spreadsheet's errors, which it writes in its user's language: #DIV/0!, #NAME?, #WERT!, #N/A, #NV.
_ERRORS = r"#\pL[\pL/_0]*[!?]|#[¡¿][\pL/0]+[!?]|#(?:n/a|n/d|n/b|nv|na|н/д|getting_data)|err:5\d\d"
_ZERO_CLOCK = r"[ T]00:00(?::00(?:\.0+)?)?(?:Z|\+00(?::?00)?)?"
_ZERO_DATE = rf"(?:0000[-/.]00[-/.]00|00[-/.]00[-/.](?:00)?00|00000000)(?:{_ZERO_CLOCK})?"
_MARK = rf"(?i)^[\s\x{{a0}}]*(?:{_WORDS}|{_ERRORS}|{_ZERO_DATE})[\s\x{{a0}}]*$"
# By its first byte, the most bytes that a mark may have. This rules out most cells far faster than the pattern would.
_LONGEST = np.zeros(256, np.uint8)
_LONGEST[list(b"nNeE(<\\-\xe2\xef")] = 12
_LONGEST[list(b"#0 \t\r\n\xc2")] = 64


def are_null_marks(array: pa.Array) -> Vector:
    found = np.zeros(len(array), bool)
    data, offsets = bytes_of(array)
    if not len(data):
        return found
    first = data.take(offsets[:-1], mode="clip")
    rows = np.flatnonzero(longest := _LONGEST.take(first))
    starts, first = offsets[rows], first[rows]
    lengths, second = offsets[rows + 1] - starts, data.take(starts + 1, mode="clip")
    is_negative = (first == ord("-")) & (second - ZERO < 10) & (lengths > 1)
    is_short = (lengths <= longest[rows]) | (data.take(starts + lengths - 1, mode="clip") == ord(" "))
    rows = rows[is_short & np.where(first == ZERO, second == ZERO, ~is_negative)]
    if len(rows):
        found[rows] = pc.match_substring_regex(array.take(rows), _MARK).fill_null(False).to_numpy(zero_copy_only=False)
    return found
