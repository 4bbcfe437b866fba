"""The reader of any format whose records are trees: one pass to learn their shape, and another to give them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.rows import Ambiguity, BadRow, Chunk
from event_pipeline.readers.trees.keys import first_notes, name_headers, no_records, renamings, too_many_columns
from event_pipeline.readers.trees.outlines import Outline, Rules, name_keys, values_at
from event_pipeline.schema.names import header_key
from event_pipeline.schema.types import ColumnType

BATCH_BYTES = 1 << 21
_CELLS_IN_CHUNK = 1 << 21


@dataclass(frozen=True)
class Batch:
    records: list[dict[str, Any]]
    lines: Sequence[int]
    raw: Callable[[int], str]
    bad: Sequence[BadRow] = ()


class TreeReader:
    comma_likely = False

    def __init__(
        self,
        batches: Callable[[], Iterator[Batch]],
        rules: Rules,
        ambiguities: Sequence[Ambiguity] = (),
        notes: Sequence[str] = (),
        declared_keys: Sequence[str] = (),
        is_typed: bool = True,
    ) -> None:
        self._batches, self._rules = batches, rules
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
            keys = dict.fromkeys(chain.from_iterable(batch.records))
            if len(keys.keys() | self._outlines.keys()) > limits.columns:
                raise too_many_columns(limits)
            size = sum(outline.size for outline in self._outlines.values())
            for key in keys:
                outline = self._outlines.get(key) or self._outlines.setdefault(key, Outline(self._rules))
                size -= outline.size
                outline.add(values_at(batch.records, key))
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

    def chunks(self) -> Iterator[Chunk]:
        # Sparse records grow to the full width as arrays.
        step = max(1, _CELLS_IN_CHUNK // sum(outline.size for outline in self._outlines.values()))
        for batch in self._batches():
            for start in range(0, len(batch.records) or bool(batch.bad), step):
                records, lines = batch.records[start : start + step], batch.lines[start : start + step]
                span = f" in records {lines[0]:,} to {lines[-1]:,}" if lines else ""
                columns = [
                    outline.array(values_at(records, key), f'"{header}"{span}')
                    for header, (key, outline) in zip(self.headers, self._outlines.items(), strict=True)
                ]
                yield Chunk(
                    pa.RecordBatch.from_arrays(columns, self.headers),
                    pa.array(lines, pa.int64()),
                    () if start else batch.bad,
                    partial(_raws, batch.raw, start),
                )


def _respellings(keys: list[str], batches: Callable[[], Iterator[Batch]]) -> dict[str, str]:
    """Keys that are alike but for case or spacing are one key, unless some record has two of them."""
    groups: dict[str, list[str]] = {}
    for key in keys:
        groups.setdefault(header_key(key), []).append(key)
    alike = [set(group) for group in groups.values() if len(group) > 1]
    for batch in batches() if alike else ():
        alike = [group for group in alike if all(len(group & record.keys()) < 2 for record in batch.records)]
        if not alike:
            break
    return {key: max(group) for group in alike for key in group}


def _respelled(batches: Callable[[], Iterator[Batch]], spellings: Mapping[str, str]) -> Iterator[Batch]:
    for batch in batches():
        records = [{spellings.get(key, key): value for key, value in record.items()} for record in batch.records]
        yield replace(batch, records=records)


def _raws(raw: Callable[[int], str], start: int, positions: Sequence[int]) -> list[str]:
    return [raw(start + position) for position in positions]
