"""What another engine's work on a table means for ours.

A rollback, or a change to one of our columns, stops the table until `verify --repair` undoes it. Changes to rows stand.
They only keep a file from being rebuilt over them, and from being called a duplicate of rows that are gone.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from event_pipeline.convert.compare.hashed_rows import paired
from event_pipeline.convert.compare.overlap import scratch_database
from event_pipeline.convert.lineage import QUARANTINE_COLUMNS, Lineage, lines_of_keys
from event_pipeline.core.modes import mode_of
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.core.read.hashed_files import RowComparison
from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.errors import OutOfStep
from event_pipeline.ledger import files, registry, transitions
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.plans.omissions import lines_of
from event_pipeline.plans.summaries import counted
from event_pipeline.schema.names import owner_table, quarantine_table
from event_pipeline.schema.types import LINEAGE

if TYPE_CHECKING:
    from event_pipeline.iceberg.table import LakeTable


def check_in_step(ledger: Ledger, live: "LakeTable") -> None:
    """For a table or a quarantine, with the lock held. If nobody else has written, it reads no file."""
    from event_pipeline.iceberg.restoration import set_properties
    from event_pipeline.iceberg.table import repair_step

    if lacking := unlisted_fields(ledger, live):
        live = set_properties(live, lacking)
    live.check_columns()
    if live.is_rolled_back or (not live.is_descent_known and _has_rows_back(ledger, live)):
        raise OutOfStep(
            f"{live.name} is stopped: another engine rolled it back to an earlier snapshot. {repair_step(live.name)}"
        )


def unlisted_fields(ledger: Ledger, live: "LakeTable") -> dict[str, str]:
    """The properties that list our fields, if the table lacks them."""
    from event_pipeline.iceberg.restoration import claim

    if live.lists_own_fields:
        return {}
    if live.name != owner_table(live.name):
        return claim(live, (*QUARANTINE_COLUMNS, *LINEAGE))
    with ledger.read() as db:
        latest = registry.history(db, live.name, last=1)
    return claim(live, (*latest[0].schema.columns, *LINEAGE)) if latest else {}


def without_false_duplicates(pipeline: Pipeline, judged: Sequence[FileRecord]) -> list[FileRecord]:
    """The same files, with each repeat of rows that are no longer in the table turned away instead.

    A loaded file among them is one that was offered again, and so repeats itself.
    """
    repeated = [{State.DUPLICATE: file.covered_by, State.LOADED: file.id}.get(file.state) or 0 for file in judged]
    if not any(repeated):
        return list(judged)
    with pipeline.ledger.read() as db:
        originals = files.among(db, "id", set(repeated), state=State.LOADED)
    gone = rows_taken_out(pipeline, originals)
    return [
        transitions.FIND_ROWS_GONE(file, reason=gone[original]) if original in gone else file
        for file, original in zip(judged, repeated, strict=True)
    ]


def rows_taken_out(pipeline: Pipeline, loaded: Sequence[FileRecord]) -> dict[int, str]:
    """For each of these loaded files that lacks rows in its table, what to tell whoever sends them again."""
    reasons = {}
    for name in {file.table_name or "" for file in loaded}:
        live, own = pipeline.lake.open(name), [file for file in loaded if file.table_name == name]
        if live and not live.foreign_write:
            continue
        live = live and _by_own_names(pipeline.ledger, live)
        counts = live.rows_by_file([file.id for file in own]) if live else {}
        for file in own:
            missing = max(_standing(file) - counts.get(file.id, 0), 0)
            if missing := missing + (_omitted_and_gone(pipeline, live, file) if live else file.rows_omitted):
                reasons[file.id] = (
                    f"its rows came with {file.uri}, but another engine has since taken {missing:,} of them out of "
                    f"{name}. To put them back: event-pipeline verify {name} --repair"
                )
    return reasons


def check_rebuild(pipeline: Pipeline, live: "LakeTable", file_ids: Collection[int]) -> None:
    """Writing a file's rows afresh from the archive would undo whatever another engine has done to them."""
    name = live.name
    if name != owner_table(name):
        return
    quarantine = pipeline.lake.open(quarantine_table(name))
    touched = [each for each in (live, quarantine) if each and each.foreign_write]
    with pipeline.ledger.read() as db:
        loaded = files.among(db, "id", file_ids, state=State.LOADED) if touched else []
    for each in touched:
        counts = each.rows_by_file(file_ids)
        expected = {file.id: _standing(file) if each is live else file.rows_quarantined for file in loaded}
        changed = {file_id for file_id, count in expected.items() if counts.get(file_id, 0) != count}
        if changed := changed or (files_with_changed_values(pipeline, live, loaded) if each is live else set()):
            first = next(file for file in loaded if file.id in changed)
            others = f" and {counted(len(changed) - 1, 'other file')}" if len(changed) > 1 else ""
            raise OutOfStep(
                f"Another engine has deleted or changed rows of {first.uri}{others} in {each.name}. Rebuilding them "
                "from the archive would undo that, so nothing was written. To give those changes up, run "
                f"`event-pipeline verify {name} --deep --repair`, and then this again."
            )


def files_with_changed_values(
    pipeline: Pipeline, live: "LakeTable", loaded: Sequence[FileRecord], excluding: Collection[str] = ()
) -> set[int]:
    """Those with a stored row that their archived bytes do not give, leaving the `excluding` columns aside."""
    from event_pipeline.iceberg.times import spelled_as

    table, live = pipeline.table_state(live.name), live.own_part()
    as_stored = live.as_stored()
    is_keyed = mode_of(pipeline.settings, live.name).merges_by_key
    comparable = [each.name for each in table.columns if not each.processor and each.name not in excluding]
    groups: dict[tuple[str, ...], list[FileRecord]] = {}
    for file in loaded:
        # An upserted row may have kept values of the row that it overwrote.
        filled = file.read_spec.mapping.destinations if is_keyed and file.read_spec else comparable
        groups.setdefault(tuple(name for name in comparable if name in filled), []).append(file)

    def archived(group: list[FileRecord], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        for file in group:
            lineage = Lineage(file.id, file.partner, file.uri, "", file.arrived_at)
            yield from (lineage.rows(rows, schema) for rows in convert(pipeline, file, table.types))

    found = set[int]()
    for names, group in groups.items():
        schema = pa.schema(map(live.arrow_schema.field, ("_file_id", "_line", *names)))
        stored = pa.schema(map(as_stored.arrow_schema.field, schema.names))
        sides = {
            "archived": (spelled_as(batch, stored) for batch in archived(group, schema)),
            "stored": as_stored.batches(schema.names, [file.id for file in group]),
        }
        with scratch_database() as db:
            for side, batches in sides.items():
                db.from_arrow(stored.empty_table()).create(side)
                for batch in batches:
                    db.from_arrow(batch).insert_into(side)
            differing = db.execute("SELECT DISTINCT _file_id FROM (FROM stored EXCEPT FROM archived)").fetchall()
        found.update(file_id for (file_id,) in differing)
    return found


def _omitted_and_gone(pipeline: Pipeline, live: "LakeTable", file: FileRecord) -> int:
    """How many of the rows that it left to other files those files no longer have in the table."""
    if not (file.read_spec and (omissions := file.read_spec.omissions)):
        return 0
    with pipeline.ledger.read() as db:
        others = files.among(db, "id", {each.by for each in omissions}, state=State.LOADED)
    counts, gone = live.rows_by_file([other.id for other in others]), 0
    comparison = RowComparison(pipeline, pipeline.table_state(live.name).types)
    whole = file.replace(read_spec=file.read_spec.replace(omissions=()))
    for other in others:
        if (lost := _standing(other) - counts.get(other.id, 0)) <= 0:
            continue
        lines = lines_of(tuple(each for each in omissions if each.by == other.id))
        try:
            if not (basis := comparison.basis(other, whole)):
                continue
            theirs = comparison.rows(other, basis).mended_like(comparison.mended(whole, basis))
            own = comparison.rows(whole, basis).mended_like(comparison.mended(other, basis))
        except PipelineError:  # without the archive's copies, any of them may be among the lost
            gone += min(lost, len(lines))
            continue
        own = own.where(np.isin(own.lines, lines))
        stored = pa.chunked_array([batch[0] for batch in live.batches(["_row_key"], [other.id])], pa.int64())
        left = theirs.where(np.isin(theirs.lines, lines_of_keys(stored)))
        gone += len(paired(theirs, own)[1]) - len(paired(left, own)[1])
    return gone


def _by_own_names(ledger: Ledger, live: "LakeTable") -> "LakeTable":
    from event_pipeline.iceberg.restoration import restored

    live = live.as_if(unlisted_fields(ledger, live))
    return restored(live)[0] if live.alterations else live


def _has_rows_back(ledger: Ledger, live: "LakeTable") -> bool:
    """Once the snapshots between have expired, a rollback shows only in rows that we had taken out."""
    counts = live.rows_by_file(None)
    with ledger.read() as db:
        known = files.among(db, "id", counts, table_name=owner_table(live.name))
    is_main = live.name == owner_table(live.name)
    return any(
        file.state is not State.LOADED or (is_main and file.rows_superseded and counts[file.id] > _standing(file))
        for file in known
    )


def _standing(file: FileRecord) -> int:
    return file.rows_loaded - file.rows_superseded
