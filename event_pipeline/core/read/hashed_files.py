"""Reads files from the archive as hashed rows, on the columns that make them comparable."""

from dataclasses import dataclass

import numpy as np

from event_pipeline.convert.compare.export_columns import export_columns
from event_pipeline.convert.compare.hashed_rows import HashedRows, hashed
from event_pipeline.convert.compare.unmapped import identifying_keys, label, telling_keys, with_unmapped
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.derivations import unpivot_among
from event_pipeline.schema.types import TableTypes

_FEWEST_SHARED = 0.6
_MAX_CACHED_ROWS = 1_000_000


@dataclass(frozen=True)
class Basis:
    columns: tuple[str, ...]
    unmapped: tuple[str, ...]


class RowComparison:
    """For one commit, in which a small file may be compared many times."""

    def __init__(self, pipeline: Pipeline, types: TableTypes) -> None:
        self._pipeline, self._types = pipeline, types
        self._cache: dict[object, HashedRows] = {}
        self._cached_rows = 0
        self._of_the_export: dict[object, set[str]] = {}

    def basis(self, old: FileRecord, new: FileRecord) -> Basis | None:
        """None where they share too few columns to be the same rows."""
        assert old.read_spec and new.read_spec
        mappings = old.read_spec.mapping, new.read_spec.mapping
        shared = mappings[0].columns & mappings[1].columns
        if not shared or len(shared) < _FEWEST_SHARED * min(len(mapping.columns) for mapping in mappings):
            return None
        is_whole = any(all(entry.column in shared for entry in mapping.entries) for mapping in mappings)
        unmapped = [] if is_whole else telling_keys(*(convert(self._pipeline, f, self._types) for f in (old, new)))
        return Basis(tuple(name for name in self._types if name in shared), tuple(unmapped))

    def steady_basis(self, old: FileRecord, new: FileRecord) -> Basis | None:
        """Without what may differ from one export to the next. None where that is the same as `basis`."""
        if not (basis := self.basis(old, new)):
            return None
        varying = self._export_columns(old) & self._export_columns(new)
        columns = tuple(name for name in basis.columns if name not in varying)
        unmapped = []
        if basis.unmapped:
            one, other = (convert(self._pipeline, file, self._types) for file in (old, new))
            unmapped = identifying_keys(one, other, basis.unmapped)
        steady = Basis(columns, tuple(unmapped))
        return steady if steady != basis and len(columns) > 1 else None

    def _export_columns(self, file: FileRecord) -> set[str]:
        if (key := (file.id, file.content)) not in self._of_the_export:
            whole = convert(
                self._pipeline,
                file.replace(read_spec=file.read_spec and file.read_spec.replace(omissions=())),
                self._types,
            )
            self._of_the_export[key] = next((export_columns(rows) for rows in whole if len(rows.lines)), set())
        return self._of_the_export[key]

    def rows(self, file: FileRecord, basis: Basis) -> HashedRows:
        key = (file.id, file.content, file.read_spec, basis)
        if (found := self._cache.get(key)) is None:
            batches = with_unmapped(convert(self._pipeline, file, self._types), basis.unmapped)
            found = hashed(file.id, batches, [*basis.columns, *map(label, basis.unmapped)])
            if self._cached_rows > _MAX_CACHED_ROWS:
                self._cache, self._cached_rows = {}, 0
            self._cache[key], self._cached_rows = found, self._cached_rows + len(found)
        return found

    def line_in_file(self, file: FileRecord, line: int) -> int:
        if not (file.read_spec and unpivot_among(file.read_spec.mapping.derived.values())):
            return line
        return next(iter(convert(self._pipeline, file, self._types))).chunk.line_in_file(line)

    def mended(self, file: FileRecord, basis: Basis) -> dict[int, int]:
        """The hash that each fixed row has now, by the hash that it had as a bad row."""
        if not (file.read_spec and file.read_spec.fixes):
            return {}
        now, then = (
            self.rows(each, basis) for each in (file, file.replace(read_spec=file.read_spec.replace(fixes=())))
        )
        _, here, there = np.intersect1d(now.lines, then.lines, return_indices=True)
        is_fixed = now.is_good[here] & ~then.is_good[there]
        return dict(zip(then.hashes[there][is_fixed].tolist(), now.hashes[here][is_fixed].tolist(), strict=True))
