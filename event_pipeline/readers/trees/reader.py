"""The reader of any format whose records are trees: one pass to learn their shape, and another to give them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.blocks import Positions
from event_pipeline.readers.read_ahead import read_ahead
from event_pipeline.readers.rows import Ambiguity, BadRow, Chunk
from event_pipeline.readers.trees.keyed import Keyed
from event_pipeline.readers.trees.keys import first_notes, name_headers, no_records, renamings, too_many_columns
from event_pipeline.readers.trees.outlines import Outline, Rules, name_keys
from event_pipeline.schema.names import header_key
from event_pipeline.schema.types import ColumnType

BATCH_BYTES = 1 << 21
# Sparse records grow to the full width as arrays, and each column of each chunk has a fixed cost.
_CELLS_IN_CHUNK = 1 << 23
_CELLS_IN_RECORD = 1 << 26
_NARROW_ITEM = 12  # a batch has too few bytes for such items to fill a chunk
_WIDEST_READ_AHEAD = 100

ColumnSource = Callable[[str, Outline, str], pa.Array]  # from a key, its outline, and words for where it is


class Records(Protocol):
    """Some consecutive records."""

    @property
    def records(self) -> list[dict[str, Any]]: ...

    @property
    def samples(self) -> list[dict[str, Any]]:
        """At least those that are the first in the file to have some key, or some kind of value, at any depth.

        After the first pass, the first in the batch.
        """

    @property
    def lines(self) -> Sequence[int] | Positions: ...

    @property
    def raw(self) -> Callable[[int], str]: ...

    @property
    def bad(self) -> Sequence[BadRow]: ...

    def list_items(self) -> Positions:
        """How many each record has, at any depth. An empty list counts as one."""

    def respelled(self, spellings: Mapping[str, str]) -> "Records": ...

    def columns(self, start: int, stop: int, width: int) -> ColumnSource: ...


@dataclass(frozen=True)
class Batch:
    records: list[dict[str, Any]]
    lines: Sequence[int]
    raw: Callable[[int], str]
    bad: Sequence[BadRow] = ()

    @property
    def samples(self) -> list[dict[str, Any]]:
        return self.records

    def list_items(self) -> Positions:
        return np.array(list(map(_list_items, self.records)), np.int64)

    def respelled(self, spellings: Mapping[str, str]) -> "Batch":
        return replace(self, records=with_spellings(self.records, spellings))

    def columns(self, start: int, stop: int, width: int) -> ColumnSource:
        keyed = Keyed(self.records[start:stop], width)
        return lambda key, outline, place: keyed.array(key, outline.array, place)


def _list_items(holder: dict[str, Any] | list[Any]) -> int:
    own, values = (len(holder) or 1, holder) if isinstance(holder, list) else (0, holder.values())
    return own + sum(_list_items(value) for value in values if type(value) in (dict, list))


def with_spellings(records: list[dict[str, Any]], spellings: Mapping[str, str]) -> list[dict[str, Any]]:
    return [{spellings.get(key, key): value for key, value in one.items()} for one in records] if spellings else records


class TreeReader:
    comma_likely = False

    def __init__(
        self,
        batches: Callable[[], Iterator[Records]],
        rules: Rules,
        ambiguities: Sequence[Ambiguity] = (),
        notes: Sequence[str] = (),
        declared_keys: Sequence[str] = (),
        is_typed: bool = True,
        reads_ahead: bool = False,
    ) -> None:
        self._batches, self._rules, self._reads_ahead = batches, rules, reads_ahead
        self._outlines = {key: Outline(rules) for key in declared_keys}
        self._scan()
        if not declared_keys and (spellings := _respellings(list(self._outlines), batches)):
            self._batches, self._outlines = partial(_respelled, batches, spellings), {}
            self._scan()
        keys = list(self._outlines)
        self.headers: Sequence[str] = name_keys(keys, rules, name_headers)
        columns = dict(zip(self.headers, self._outlines.values(), strict=True))
        self.native: Mapping[str, ColumnType] = {name: part.native() for name, part in columns.items() if is_typed}
        self.ambiguities = ambiguities
        inside = chain.from_iterable(outline.notes(header) for header, outline in columns.items())
        renamed = renamings(list(map(rules.label, keys)), self.headers)
        self.notes: Sequence[str] = [*notes, *first_notes([*renamed, *inside])]

    def _scan(self) -> None:
        limits, first_bad = self._rules.limits, None
        for batch in self._batches():
            first_bad = first_bad or next(iter(batch.bad), None)
            keys = dict.fromkeys(chain.from_iterable(samples := batch.samples))
            if len(keys.keys() | self._outlines.keys()) > limits.columns:
                raise too_many_columns(limits)
            size, keyed = self._size, Keyed(samples, len(keys))
            for key in keys:
                outline = self._outlines.get(key) or self._outlines.setdefault(key, Outline(self._rules))
                size -= outline.size
                outline.add(keyed.values(key))
                if (size := size + outline.size) > 10 * limits.columns:
                    raise too_many_columns(limits)
        if len(self._outlines) > limits.columns:
            raise too_many_columns(limits)
        if not self._outlines and first_bad:
            raise UnreadableFile(
                f"it holds no record that can be read (record {first_bad.line}: {first_bad.reason}). "
                "Ask for one object for each row."
            )
        if not self._outlines:
            raise no_records()

    @property
    def _size(self) -> int:
        return sum(outline.size for outline in self._outlines.values())

    def chunks(self) -> Iterator[Chunk]:
        return read_ahead(self._chunks()) if self._reads_ahead and self._size <= _WIDEST_READ_AHEAD else self._chunks()

    def _chunks(self) -> Iterator[Chunk]:
        size, widest_item = self._size, max(outline.widest_item for outline in self._outlines.values())
        for batch in self._batches():
            for start, stop in _spans(batch, size, widest_item):
                lines, column = batch.lines[start:stop], batch.columns(start, stop, len(self.headers))
                span = f" in records {lines[0]:,} to {lines[-1]:,}" if len(lines) else ""
                columns = [
                    column(key, outline, f'"{header}"{span}')
                    for header, (key, outline) in zip(self.headers, self._outlines.items(), strict=True)
                ]
                yield Chunk(
                    pa.RecordBatch.from_arrays(columns, self.headers),
                    pa.array(lines, pa.int64()),
                    () if start else batch.bad,
                    partial(_raws, batch.raw, start),
                )


def _spans(batch: Records, size: int, widest_item: int) -> Iterator[tuple[int, int]]:
    """The records of each chunk. As arrays, every record and every item of a list has all the fields of its kind."""
    cells = np.full(len(batch.lines), size)
    if widest_item > _NARROW_ITEM and len(cells):
        cells += widest_item * batch.list_items()
        if cells[largest := int(cells.argmax())] > _CELLS_IN_RECORD:
            raise UnreadableFile(
                f"record {batch.lines[largest]:,} is too large: its lists' items times their {widest_item - 1} fields "
                f"are more than {_CELLS_IN_RECORD:,}. Ask for the items as records of their own."
            )
    before, start = np.append(0, cells.cumsum()), 0
    while start < (len(cells) or bool(batch.bad)):
        stop = max(start + 1, int(before.searchsorted(before[start] + _CELLS_IN_CHUNK, "right")) - 1)
        yield start, stop
        start = stop


def _respellings(keys: list[str], batches: Callable[[], Iterator[Records]]) -> dict[str, str]:
    """Keys that are alike but for case or spacing are one key, unless some record has two of them."""
    groups: dict[str, list[str]] = {}
    for key in keys:
        groups.setdefault(header_key(key), []).append(key)
    alike = {key: name for name, group in groups.items() if len(group) > 1 for key in group}
    for batch in batches() if alike else ():
        for record in batch.records if _met_twice(set(chain.from_iterable(batch.samples)), alike) else ():
            for name in _met_twice(record, alike):
                for key in groups[name]:
                    del alike[key]
        if not alike:
            break
    return {key: max(groups[name]) for key, name in alike.items()}


def _met_twice(keys: Iterable[str], names: Mapping[str, str]) -> list[str]:
    met = list(map(names.__getitem__, filter(names.__contains__, keys)))
    return [name for name, count in Counter(met).items() if count > 1] if len(set(met)) < len(met) else []


def _respelled(batches: Callable[[], Iterator[Records]], spellings: Mapping[str, str]) -> Iterator[Records]:
    return (batch.respelled(spellings) for batch in batches())


def _raws(raw: Callable[[int], str], start: int, positions: Sequence[int]) -> list[str]:
    return [raw(start + position) for position in positions]
