"""Rows that a filter kept out took no part when their exports overlapped. If they come in, each does so once."""

from collections.abc import Sequence

import numpy as np

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.core.read.hashed_files import RowComparison
from event_pipeline.core.repeats.orphans import leaving_out
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.derivations import unpivot_among
from event_pipeline.plans.omissions import Lines
from event_pipeline.schema.types import TableTypes


def without_doubles(
    pipeline: Pipeline, types: TableTypes, loaded: Sequence[FileRecord], changed: Sequence[FileRecord]
) -> list[FileRecord]:
    """The `changed` files, each leaving out those of its new lines that an export which it overlaps has too."""
    before = {file.id: file for file in loaded}
    after, comparison = before | {file.id: file for file in changed}, RowComparison(pipeline, types)
    for file in sorted(changed, key=lambda file: file.arrival):
        if file.rows_filtered and (near := _suppliers(file) & after.keys()) and _is_refiltered(before[file.id], file):
            near |= {further for each in near for further in _suppliers(after[each]) if further in after}
            gained = np.setdiff1d(_lines(pipeline, types, file), _lines(pipeline, types, before[file.id]))
            after[file.id] = leaving_out(comparison, file, gained, [after[each] for each in sorted(near - {file.id})])
    return [after[file.id] for file in changed]


def _suppliers(file: FileRecord) -> set[int]:
    assert file.read_spec
    return {omission.by for omission in file.read_spec.omissions}


def _is_refiltered(old: FileRecord, new: FileRecord) -> bool:
    """A new unpivot numbers the lines afresh, so they cannot be compared."""
    assert old.read_spec and new.read_spec
    was, now = old.read_spec.mapping.derived, new.read_spec.mapping.derived
    return was != now and unpivot_among(was.values()) == unpivot_among(now.values())


def _lines(pipeline: Pipeline, types: TableTypes, file: FileRecord) -> Lines:
    """Good or bad."""
    parts = [np.empty(0, np.int64)]
    for rows in convert(pipeline, file, types):
        parts += [rows.lines.to_numpy(), np.array([row.line for row in rows.bad], np.int64)]
    return np.concatenate(parts)
