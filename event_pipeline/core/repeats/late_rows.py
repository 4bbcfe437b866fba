"""Rows that a filter or a rule kept out may be in several overlapping exports. If they come in, each does so once."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from event_pipeline.core.commit.quarantine import QuarantinedLines
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.core.read.hashed_files import RowComparison
from event_pipeline.core.repeats.orphans import leaving_out
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.derivations import unpivot_among
from event_pipeline.plans.omissions import Lines
from event_pipeline.schema.types import TableTypes

_STEPS = 3


def once_unfiltered(
    pipeline: Pipeline, types: TableTypes, loaded: Sequence[FileRecord], changed: Sequence[FileRecord]
) -> list[FileRecord]:
    """The `changed` files, each leaving out those of its new lines for which an overlapping export stands."""
    overlapping, before = _Overlapping(pipeline, types, loaded, changed), {file.id: file for file in loaded}
    for file in sorted(changed, key=lambda file: file.arrival):
        if file.rows_filtered and file.rows_omitted and _is_refiltered(before[file.id], file):
            gained = np.setdiff1d(_lines(pipeline, types, file), _lines(pipeline, types, before[file.id]))
            overlapping.leave_out(file, gained, by_period=True)
    return [overlapping.files[file.id] for file in changed]


def once_allowed(
    pipeline: Pipeline, types: TableTypes, loaded: Sequence[FileRecord], changed: Sequence[FileRecord]
) -> list[FileRecord]:
    """The `changed` files, each leaving out those of its quarantined rows that an overlapping export has too."""
    if not changed:
        return []
    overlapping = _Overlapping(pipeline, types, loaded, changed)
    newest_first = sorted(changed, key=lambda file: -file.arrival)
    quarantined = QuarantinedLines(pipeline.lake, changed[0].table_name or "", newest_first)
    for file in newest_first:
        if file.rows_quarantined and overlapping.near(file):
            # A file that replaced its period may have left its own copy of the row out.
            overlapping.leave_out(file, np.array(sorted(quarantined.of(file)), np.int64), by_period=False)
    return [overlapping.files[file.id] for file in changed]


class _Overlapping:
    def __init__(
        self, pipeline: Pipeline, types: TableTypes, loaded: Sequence[FileRecord], changed: Sequence[FileRecord]
    ) -> None:
        self.files = {file.id: file for file in (*loaded, *changed)}
        self._comparison = RowComparison(pipeline, types)
        self._links: dict[int, set[int]] = defaultdict(set)
        for file in self.files.values():
            for other in {each.by for each in (file.read_spec.omissions if file.read_spec else ())} & self.files.keys():
                self._links[file.id].add(other)
                self._links[other].add(file.id)

    def near(self, file: FileRecord) -> list[FileRecord]:
        """The exports that it overlaps, those that they do, and those to which these have left their own copies."""
        reached = {file.id}
        for _ in range(_STEPS):
            reached = reached.union(*(self._links[each] for each in reached))
        return [self.files[each] for each in sorted(reached - {file.id})]

    def leave_out(self, file: FileRecord, lines: Lines, by_period: bool) -> None:
        others = self.near(file)
        if not by_period:
            others = [each.replace(read_spec=each.read_spec and each.read_spec.replace(covers=None)) for each in others]
        self.files[file.id] = leaving_out(self._comparison, file, lines, others)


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
