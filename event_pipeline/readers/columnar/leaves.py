"""The values of Parquet and ORC columns at any depth: typed where a cast can take them so, and otherwise text."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.readers.trees.keys import name_fields
from event_pipeline.readers.trees.leaves import finish_leaves
from event_pipeline.schema.formats import Limits
from event_pipeline.values.arrow import is_list
from event_pipeline.values.nested import as_json, is_nested, offsets_of
from event_pipeline.values.spelling import spell, spelled

_LONGEST_SPELLING = 100
# Each type that stays typed, and a pattern that all its spellings start with.
_TYPED = (
    (pa.types.is_integer, r"-?\d+$"),
    (pa.types.is_floating, r"-?(?:\d|nan|inf)"),
    (pa.types.is_decimal128, r"-?\d"),
    (pa.types.is_boolean, "true|false"),
    (pa.types.is_timestamp, r"-?\d+-|NaT"),
    (pa.types.is_date32, r"-?\d+-"),
    (pa.types.is_time, r"\d+:|<"),
)


class Leaves:
    def __init__(self, null_words: Sequence[str], limits: Limits) -> None:
        self._null_words, self._limits = null_words, limits

    def of(self, array: pa.Array, coarser: pa.Array, place: str, is_column: bool = False) -> pa.Array:
        """`coarser` has the same values, with any INT96 timestamps in milliseconds."""
        type = array.type
        if isinstance(type, pa.BaseExtensionType) and type.storage_type.num_fields:
            return self.of(array.storage, coarser.storage, place)
        if pa.types.is_struct(type) and type.num_fields:
            fields = [self.of(*pair, place) for pair in zip(array.flatten(), coarser.flatten(), strict=True)]
            return pa.StructArray.from_arrays(fields, name_fields([f.name for f in type]), mask=array.is_null())
        if is_sequence(type):
            if pa.types.is_map(type):
                array, coarser = (maps.cast(pa.list_(item_type(maps.type))) for maps in (array, coarser))
            items = self.of(array.flatten(), coarser.flatten(), place)
            return pa.ListArray.from_arrays(offsets_of(array), items, mask=array.is_null())
        if pa.types.is_union(type):
            array = self._spell_union(array, place)
        elif type != coarser.type:
            array = _old_timestamps(array, coarser)
        form = next((form for matches, form in _TYPED if matches(array.type)), None)
        if form and self._limits.field_bytes >= _LONGEST_SPELLING:
            words = [word for word in self._null_words if re.match(form, word)]
            return pc.if_else(pc.is_in(spell(array), pa.array(words)), None, array) if words else array
        cells = spell(array)
        return cells if is_nested(cells) else finish_leaves(cells, self._null_words, self._limits, place, is_column)

    def _spell_union(self, array: pa.Array, place: str) -> pa.Array:
        """ORC's unions are sparse: each branch has a value for every row."""
        branches = [spelled(self.of(field, field, place)) for field in map(array.field, range(array.type.num_fields))]
        codes = np.frombuffer(array.buffers()[1], np.int8, len(array), array.offset)
        chosen = pc.index_in(pa.array(codes), pa.array(array.type.type_codes, pa.int8()))
        return pc.choose(chosen, *(as_json(branch) if is_nested(branch) else branch for branch in branches))


def is_sequence(type: pa.DataType) -> bool:
    return is_list(type) or isinstance(type, pa.MapType | pa.ListViewType | pa.LargeListViewType)


def item_type(type: pa.DataType) -> pa.DataType:
    return pa.struct([("key", type.key_type), ("value", type.item_type)]) if pa.types.is_map(type) else type.value_type


def _old_timestamps(fine: pa.Array, coarse: pa.Array) -> pa.Array:
    """INT96 read as nanoseconds wraps around outside the years 1677 to 2262, and as milliseconds loses digits."""
    nanoseconds, milliseconds = (times.cast(pa.int64()).fill_null(0).to_numpy() for times in (fine, coarse))
    if np.array_equal(nanoseconds // 10**6, milliseconds):
        return fine
    seconds = milliseconds // 1000
    digits = pc.utf8_lpad(pa.array(nanoseconds - seconds * 10**9).cast(pa.string()), 9, "0")
    whole = spell(pa.array(seconds, pa.timestamp("s"), mask=np.array(fine.is_null())))
    text = pc.ascii_rtrim(pc.ascii_rtrim(pc.binary_join_element_wise(whole, digits, "."), "0"), ".")
    return pc.binary_join_element_wise(text, "Z", "") if fine.type.tz else text
