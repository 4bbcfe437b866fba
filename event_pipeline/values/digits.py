"""Full-width and Arabic digits, and the signs that go with them, as ASCII."""

import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.values.shapes import bytes_of

_ZEROS = "０٠۰"
_ASCII = {ord(zero) + digit: str(digit) for zero in _ZEROS for digit in range(10)}
_ASCII |= dict(zip(map(ord, "．，－＋／：（）％＄\u3000٫٬"), ".,-+/:()%$ .,", strict=True))
_ANY_DIGIT = "[" + "".join(f"{zero}-{chr(ord(zero) + 9)}" for zero in _ZEROS) + "]"
_LOWEST_LEAD_BYTE = min(zero.encode()[0] for zero in _ZEROS)


def with_ascii_digits(array: pa.Array) -> pa.Array:
    if bytes_of(array)[0].max(initial=0) < _LOWEST_LEAD_BYTE:
        return array
    chosen = pc.match_substring_regex(array, _ANY_DIGIT).fill_null(False)
    if not chosen.true_count:
        return array
    cells = [cell.translate(_ASCII) for cell in array.filter(chosen).to_pylist()]
    return pc.replace_with_mask(array, chosen, pa.array(cells, pa.string()))
