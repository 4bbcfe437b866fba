"""The one shape that holds all of a file's records, and their values as Arrow arrays of that shape.

Values are dicts, lists, text, booleans and numbers. A number kept as it was written is `bytes`. They are taken a
column at a time through `map` and `chain`, which keeps the loops over cells out of Python.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from types import NoneType
from typing import Any

import pyarrow as pa

from event_pipeline.readers.trees.keyed import Keyed
from event_pipeline.readers.trees.keys import name_fields, renamings, too_deep
from event_pipeline.readers.trees.leaves import finish_leaves
from event_pipeline.schema.formats import Limits
from event_pipeline.schema.types import BOOLEAN, DOUBLE, LONG, TEXT, Column, ColumnType, decimal
from event_pipeline.values.spelling import spell

# A declared number type that holds no value, so that the digits choose the column's type as they do in a CSV.
WRITTEN_NUMBER = decimal(0, -1)
# An object with more fields than this, counted at every depth, has data for keys.
MAX_FIELDS = 500


@dataclass(frozen=True)
class Rules:
    limits: Limits
    null_words: Sequence[str] = ()
    label: Callable[[str], str] = str  # the part of a key that people see
    text_key: str | None = None  # the field for bare text, where others in its place are objects
    keeps_depth: bool = False  # whether lists of different depths are JSON text, and not wrapped to the deepest


class Outline:
    """Of a column, or of a field or the items inside one."""

    def __init__(self, rules: Rules, depth: int = 0) -> None:
        self._rules, self._depth = rules, depth
        self._kinds: set[type] = set()
        self.fields: dict[str, Outline] = {}
        self.item: Outline | None = None
        self._is_irregular = False
        self._is_wrapped = False  # some of its lists stand for a single value
        self._is_ragged = False  # its lists differ in depth
        self.size = 1

    def add(self, values: list[Any]) -> None:
        kinds = set(map(type, values)) - {NoneType}
        if str in kinds and (self._kinds | kinds) & {dict, list}:
            values = self._without_null_words(values)
            kinds = set(map(type, values)) - {NoneType}
        elif str in kinds and str not in self._kinds and str not in map(type, self._without_null_words(values)):
            kinds.remove(str)
        if self._depth >= self._rules.limits.nesting and kinds & {dict, list}:
            raise too_deep(self._rules.limits)
        if self._is_ragged:
            _check_depth(values, self._depth, self._rules.limits)
            return
        seen = self._kinds | kinds
        if list in kinds and not self.item:
            self._become_list()
        self._kinds |= kinds
        if self.item:
            self.item.add(list(chain.from_iterable(filter(None, _as_lists(values)))))
            self.size = 1 + self.item.size
            self._is_wrapped |= seen != {list}
            if self._rules.keeps_depth and (self.item._is_wrapped or self.item._is_ragged):
                self.item, self.size, self._is_ragged, self._is_irregular = None, 1, True, True
        elif dict in self._kinds:
            self._add_objects(values)

    def _without_null_words(self, values: list[Any]) -> list[Any]:
        words = {"", *self._rules.null_words}
        return [None if type(value) is str and value.strip() in words else value for value in values]

    def _become_list(self) -> None:
        """What came before were lists of one item."""
        item = Outline(self._rules)
        vars(item).update(vars(self))
        item._deepen()
        self.item, self._kinds, self.fields, self._is_irregular = item, set(), {}, False

    def _deepen(self) -> None:
        self._depth += 1
        for part in (*self.fields.values(), *filter(None, [self.item])):
            part._deepen()

    def _add_objects(self, values: list[Any]) -> None:
        text_key = self._rules.text_key
        self._is_irregular |= len(self._kinds) > 1 and not text_key
        if not self._is_irregular:
            objects = list(filter(None, self._as_objects(values)))
            keys = dict.fromkeys(chain(self.fields, chain.from_iterable(objects)))
            if text_key and str in self._kinds:
                keys[text_key] = None
            self.size, keyed = 1 + len(keys), Keyed(objects, len(keys))
            for key in keys:
                if self.size > MAX_FIELDS:
                    break
                field = self.fields.get(key) or self.fields.setdefault(key, Outline(self._rules, self._depth + 1))
                field.add(keyed.values(key))
                self.size += field.size - 1
            self._is_irregular = self.size > MAX_FIELDS
        if self._is_irregular:
            self.fields, self.size = {}, 1
            _check_depth(values, self._depth, self._rules.limits)

    def _as_objects(self, values: list[Any]) -> list[Any]:
        if set(map(type, values)) <= {dict, NoneType}:
            return values
        values = self._without_null_words(values)
        return [{self._rules.text_key: value} if type(value) is str else value for value in values]

    @property
    def is_scalar(self) -> bool:
        return not (self.item or self._is_irregular or dict in self._kinds)

    @property
    def widest_item(self) -> int:
        """The most fields that an item of a list in it has."""
        return self.item.size if self.item else max((field.widest_item for field in self.fields.values()), default=0)

    @property
    def names(self) -> list[str]:
        return name_keys(list(self.fields), self._rules, name_fields)

    def native(self) -> ColumnType:
        if self.item:
            return ColumnType(kind="list", item=self.item.native())
        if self._is_irregular:
            return TEXT
        if dict in self._kinds:
            parts = zip(self.names, self.fields.values(), strict=True)
            return ColumnType(
                kind="struct", fields=tuple(Column(name=name, type=part.native()) for name, part in parts)
            )
        if len(self._kinds) == 1:
            return {bytes: WRITTEN_NUMBER, int: LONG, float: DOUBLE, bool: BOOLEAN}.get(next(iter(self._kinds)), TEXT)
        return WRITTEN_NUMBER if self._kinds & {bytes, int, float} else TEXT

    def notes(self, path: str) -> Iterator[str]:
        if self._is_irregular:
            yield f"{path} is kept as JSON text, since its values have no common shape."
        if self.item:
            yield from self.item.notes(f"{path}[]")
        names = self.names
        yield from renamings(list(map(self._rules.label, self.fields)), names, path)
        for name, field in zip(names, self.fields.values(), strict=True):
            yield from field.notes(f"{path}.{name}")

    def array(self, values: list[Any], place: str) -> pa.Array:
        kinds = set(map(type, values)) - {NoneType}
        if str in kinds and self._kinds & {dict, list}:
            values = self._without_null_words(values)
        if self.item:
            lists = _as_lists(values)
            lengths = map(len, _or_else(lists, ()))
            items = self.item.array(list(chain.from_iterable(filter(None, lists))), place)
            return pa.ListArray.from_arrays(
                pa.array(accumulate(lengths, initial=0), pa.int32()), items, mask=_nulls(lists)
            )
        if self._is_irregular:
            cells = pa.array([None if value is None else json_text(value) for value in values], pa.string())
        elif dict in self._kinds:
            if not self.fields:
                return pa.array(values, pa.struct([]))
            keyed = Keyed(_or_else(self._as_objects(values), {}), len(self.fields))
            fields = [keyed.array(key, field.array, place) for key, field in self.fields.items()]
            return pa.StructArray.from_arrays(fields, self.names, mask=_nulls(values))
        elif kinds <= {str, bytes}:
            cells = pa.array(values, pa.string())
        elif len(kinds) == 1:
            cells = spell(pa.array(values))
        else:
            cells = pa.array([_scalar_text(value) for value in values], pa.string())
        return self.finish(cells, place)

    def finish(self, cells: pa.Array, place: str) -> pa.Array:
        return finish_leaves(cells, self._rules.null_words, self._rules.limits, place, not self._depth)


def name_keys(keys: list[str], rules: Rules, name: Callable[[Sequence[str]], list[str]]) -> list[str]:
    """Keys that share a label are told apart in an order of their own, not the file's."""
    ordered = sorted(keys, key=lambda key: (key != rules.label(key), key))
    names = dict(zip(ordered, name(list(map(rules.label, ordered))), strict=True))
    return [names[key] for key in keys]


_ENCODER = json.JSONEncoder(ensure_ascii=False)


def json_text(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{json_text(key)}:{json_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(json_text, value)) + "]"
    return value.decode() if isinstance(value, bytes) else _ENCODER.encode(value)


def _scalar_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json_text(value)


def _as_lists(values: list[Any]) -> list[Any]:
    if set(map(type, values)) <= {list, NoneType}:
        return values
    return [value if value is None or type(value) is list else [value] for value in values]


def _or_else(values: list[Any], empty: Any) -> list[Any]:
    return [value or empty for value in values] if None in values else values


def _nulls(values: list[Any]) -> pa.Array | None:
    return pa.array([value is None for value in values], pa.bool_()) if None in values else None


def _check_depth(values: list[Any], depth: int, limits: Limits) -> None:
    while nested := [value for value in values if type(value) in (dict, list)]:
        if (depth := depth + 1) > limits.nesting:
            raise too_deep(limits)
        values = list(chain.from_iterable(value.values() if type(value) is dict else value for value in nested))
