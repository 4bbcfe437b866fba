"""Dates that a spreadsheet has left as counts of days, such as 45750."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.values.datetimes import DAY
from event_pipeline.values.shapes import Vector

EPOCHS = {"days_1900": np.datetime64("1899-12-30", "ms"), "days_1904": np.datetime64("1904-01-01", "ms")}
_DAY_NUMBER = r"^\s*[1-6][0-9]{4}(?:[.,][0-9]+)?\s*$"  # 1927 to 2091


def are_day_numbers(array: pa.Array) -> Vector:
    return pc.match_substring_regex(array, _DAY_NUMBER).fill_null(False).to_numpy(zero_copy_only=False)


def as_dates(array: pa.Array, epoch: str) -> pa.Array:
    """With each day number spelled as a date and time, to the millisecond that a spreadsheet keeps."""
    chosen = pa.array(are_day_numbers(array))
    days = pc.replace_substring(pc.utf8_trim_whitespace(array.filter(chosen)), ",", ".").cast(pa.float64()).to_numpy()
    times = EPOCHS[epoch] + np.rint(days * (DAY // 1000)).astype("timedelta64[ms]")
    return pc.replace_with_mask(array, chosen, pa.array(np.datetime_as_string(times), pa.string()))
