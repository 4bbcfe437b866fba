"""The values in well-formed lines of JSON, sorted by the path of keys that leads to each."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from event_pipeline.readers.blocks import LF, Positions
from event_pipeline.readers.json.cursor import DECODER
from event_pipeline.readers.json.escapes import unescaped
from event_pipeline.readers.json.marks import CLOSE_LIST, COLON, COMMA, OPEN_LIST, Marks
from event_pipeline.readers.trees.outlines import Outline
from event_pipeline.values.sparse import spread

_KIND_COUNT = 6
_NUMBER, _TEXT, _BOOLEAN, _NULL, _OBJECT, _LIST = range(_KIND_COUNT)
_KINDS = np.full(256, _NUMBER, np.uint8)  # by a value's first byte
_KINDS[list(b'"tfn{[')] = _TEXT, _BOOLEAN, _BOOLEAN, _NULL, _OBJECT, _LIST
_FEW_VALUES = 1000  # where columns have fewer, it is quicker to cut them all out together
_RECORD = 0  # the path to a record itself
_NONE: Positions = np.empty(0, np.int64)


class Members:
    """A member is a key's value, or an item of a list. Objects and lists are holders, numbered outermost first."""

    def __init__(self, marks: Marks, spellings: Mapping[str, str], flat_keys: Sequence[str] = ()) -> None:
        """`flat_keys` are those of a flat form that the lines are known to fit."""
        self._marks, signs = marks, marks.signs
        is_before = signs == COLON
        if OPEN_LIST in signs:
            is_before[:-1] |= _are_before_items(signs)
        self._gaps = np.flatnonzero(is_before)
        self._starts, firsts = marks.past_space(marks.places.take(self._gaps) + 1, 1)
        if CLOSE_LIST in firsts:  # an empty list has no item
            self._gaps, self._starts, firsts = (at[firsts != CLOSE_LIST] for at in (self._gaps, self._starts, firsts))
        self._kinds = _KINDS.take(firsts)
        opening, _ = marks.pairs
        self._levels = marks.depths.take(opening)
        # After a bracket, marks belong to the holder that last opened at that depth.
        count, current = len(marks.brackets), np.zeros(len(marks.brackets), np.int64)
        current[opening] = np.arange(len(opening))
        inside = np.flatnonzero(~marks.opens & (marks.depths > 0))
        current[inside] = (self._levels * count + opening).searchsorted(marks.depths.take(inside) * count + inside) - 1
        self._holder_at = np.repeat(np.append(0, current), np.diff(marks.brackets, prepend=0, append=len(signs)))
        self._holders = self._holder_at.take(self._gaps)
        self._inner: dict[int, dict[str | None, int]] = defaultdict(dict)  # by path, then key. An item has none.
        if flat_keys and len(self._gaps) == len(flat_keys) * len(opening):
            self._inner[_RECORD] = {spellings.get(key, key): path for path, key in enumerate(flat_keys, 1)}
            self._paths = np.tile(np.arange(1, len(flat_keys) + 1), len(opening))
        else:
            self._paths = self._number_paths(spellings)
        sizes = np.bincount(self._paths, minlength=1)
        self._bounds = np.append(0, sizes.cumsum())
        self._order = np.argsort(self._paths.astype(np.min_scalar_type(len(sizes))), kind="stable")

    def repeats(self) -> Positions:
        """A byte of each value whose key its object has had before."""
        holders = self._holders.take(self._order)
        alike = np.flatnonzero(holders[1:] == holders[:-1])
        earlier, later = self._order.take(alike), self._order.take(alike + 1)
        has_key = self._marks.signs.take(self._gaps.take(later)) == COLON
        return self._starts.take(later[has_key & (self._paths.take(earlier) == self._paths.take(later))])

    def samples(self, null_words: Sequence[str]) -> Positions:
        """The records in which each path first has each kind of value. They have the shape of all together."""
        count, blanks = len(self._gaps), {"", *null_words}
        firsts = np.full((len(self._bounds) - 1, _KIND_COUNT), count)
        np.minimum.at(firsts.ravel(), self._paths * _KIND_COUNT + self._kinds, np.arange(count))
        chosen = firsts[firsts < count].tolist()
        # Text that stands for null shows less than other text does.
        texts = np.sort(firsts[firsts[:, _TEXT] < count, _TEXT])
        starts_blank = np.zeros(len(firsts), np.bool_)
        starts_blank[self._paths.take(texts[~self._are_telling(texts, blanks)])] = True
        if starts_blank.any():
            texts = np.flatnonzero(starts_blank.take(self._paths) & (self._kinds == _TEXT))
            telling = texts[self._are_telling(texts, blanks)]
            chosen += telling.take(np.unique(self._paths.take(telling), return_index=True)[1]).tolist()
        return np.unique(np.flatnonzero(self._marks.signs == LF).searchsorted(self._gaps[chosen]) - 1)

    def _are_telling(self, texts: Positions, blanks: set[str]) -> np.ndarray:
        cells = self._scalars(texts).dictionary_encode()
        is_telling = np.array([text.strip() not in blanks for text in cells.dictionary.to_pylist()], np.bool_)
        return is_telling.take(cells.indices.to_numpy())

    def column(self, key: str, outline: Outline, place: str) -> tuple[Positions, pa.Array]:
        """The records that have a value for the key, and those values."""
        path = self._inner[_RECORD].get(key)
        if path and outline.is_scalar and len(self._gaps) < _FEW_VALUES * len(self._inner[_RECORD]):
            records, cells, bounds = self._all_scalars
            return records[bounds[path] : bounds[path + 1]], outline.finish(
                cells[bounds[path] : bounds[path + 1]], place
            )
        members = self._filled(self._at(path))
        return self._holders.take(members), self._array(members, outline, place)

    def _array(self, members: Positions, outline: Outline, place: str) -> pa.Array:
        """What `outline.array` gives for these values, of which none is null."""
        kinds = self._kinds.take(members)
        if outline.is_scalar and len(members):
            return outline.finish(self._scalars(members), place)
        wanted = _LIST if outline.item else _OBJECT if outline.fields else None
        if not (len(members) and (kinds == wanted).all()):
            return outline.array(self._decoded(members), place)
        own, inner = self._own(members), self._inner[self._paths[members[0]]]
        if outline.item:
            items = self._at(inner.get(None))
            filled = np.flatnonzero(self._kinds.take(items) != _NULL)
            cells = spread(self._array(items.take(filled), outline.item, place), filled, len(items))
            offsets = np.append(self._holders.take(items).searchsorted(own), len(items))
            return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), cells)
        fields = []
        for key, field in outline.fields.items():
            found = self._filled(self._at(inner.get(key)))
            fields.append(spread(self._array(found, field, place), own.searchsorted(self._holders[found]), len(own)))
        return pa.StructArray.from_arrays(fields, outline.names)

    @cached_property
    def _all_scalars(self) -> tuple[Positions, pa.Array, list[int]]:
        """Path by path: their holders, their text, and where each path's start."""
        is_scalar = self._kinds < _NULL
        in_order = self._order[is_scalar.take(self._order)]
        cells = self._scalars(np.flatnonzero(is_scalar)).take(is_scalar.cumsum().take(in_order) - 1)
        bounds = self._paths.take(in_order).searchsorted(np.arange(len(self._bounds)))
        return self._holders.take(in_order), cells, bounds.tolist()

    def _at(self, path: int | None) -> Positions:
        return _NONE if path is None else self._order[self._bounds[path] : self._bounds[path + 1]]

    def _filled(self, members: Positions) -> Positions:
        return members[self._kinds.take(members) != _NULL]

    def _own(self, members: Positions) -> Positions:
        """The holders that these objects or lists are."""
        return self._holder_at.take(self._gaps.take(members) + 1)

    def _stops(self, members: Positions) -> Positions:
        return self._marks.past_space(self._marks.places.take(self._gaps.take(members) + 1) - 1, -1)[0] + 1

    def _scalars(self, members: Positions) -> pa.Array:
        """Numbers and booleans as they are written."""
        is_text = self._kinds.take(members) == _TEXT
        cells = self._marks.texts(self._starts.take(members) + is_text, self._stops(members) - is_text)
        return unescaped(cells) if len(self._marks.escapes) and is_text.any() else cells

    def _decoded(self, members: Positions) -> list[Any]:
        if not len(members):
            return []
        stops, is_holder = self._stops(members), self._kinds.take(members) >= _OBJECT
        stops[is_holder] = self._holder_stops.take(self._own(members[is_holder]))
        return DECODER.decode(f"[{','.join(self._marks.texts(self._starts.take(members), stops).to_pylist())}]")

    @cached_property
    def _holder_stops(self) -> Positions:
        return self._marks.places.take(self._marks.brackets.take(self._marks.pairs[1])) + 1

    def _keys(self) -> tuple[Positions, list[str | None]]:
        """Each member's key as a number, and the key for each number."""
        marks, keyed = self._marks, np.flatnonzero(self._marks.signs.take(self._gaps) == COLON)
        colons = self._gaps.take(keyed)
        written = marks.texts(marks.places.take(colons - 1) + 1, marks.places.take(colons)).dictionary_encode()
        keys: list[str | None] = [None, *json.loads(f"[{','.join(written.dictionary.to_pylist())}]", strict=False)]
        numbers = np.zeros(len(self._gaps), np.int64)
        numbers[keyed] = written.indices.to_numpy() + 1
        return numbers, keys

    def _number_paths(self, spellings: Mapping[str, str]) -> Positions:
        numbers, keys = self._keys()
        paths, count = np.empty(len(numbers), np.int64), 1
        holder_paths, levels = np.full(len(self._levels), _RECORD), self._levels.take(self._holders)
        for level in range(1, self._levels[-1] + 1):
            members = np.flatnonzero(levels == level)
            steps = holder_paths.take(self._holders.take(members)) * len(keys) + numbers.take(members)
            distinct, found = pa.array(steps).dictionary_encode(), []
            for step in distinct.dictionary.to_pylist():
                outer, key = step // len(keys), keys[step % len(keys)]
                key = spellings.get(key, key) if outer == _RECORD and key is not None else key
                found.append(self._inner[outer].setdefault(key, count))
                count += found[-1] == count
            paths[members] = np.array(found, np.int64).take(distinct.indices.to_numpy())
            holders = members[self._kinds.take(members) >= _OBJECT]
            holder_paths[self._own(holders)] = paths.take(holders)
        return paths


def list_items(marks: Marks) -> Positions:
    """How many each line has, at any depth. An empty list counts as one."""
    return np.diff(np.flatnonzero(_are_before_items(marks.signs)).searchsorted(np.flatnonzero(marks.signs == LF)))


def _are_before_items(signs: np.ndarray) -> np.ndarray:
    return np.asarray((signs[:-1] == OPEN_LIST) | ((signs[:-1] == COMMA) & (signs[1:] != COLON)))
