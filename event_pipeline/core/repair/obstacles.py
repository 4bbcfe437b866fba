"""What would make a repair fail, found while it is planned, so that nobody is asked to approve it."""

from collections.abc import Sequence

from event_pipeline.core.commit.other_engines import check_rebuild
from event_pipeline.core.commit.quarantine import QuarantinedLines
from event_pipeline.core.commit.recovery import recover
from event_pipeline.core.modes import mode_of
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.core.repair.work import Work, loaded_files
from event_pipeline.core.write.table_write import check_removable
from event_pipeline.errors import PipelineError, UnreadableFile
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.column_losses import column_losses
from event_pipeline.plans.plan import Plan
from event_pipeline.plans.state import TableState
from event_pipeline.schema.changes import apply_changes
from event_pipeline.schema.types import TableTypes
from event_pipeline.settings import Settings


def check_applicable(pipeline: Pipeline, table: TableState, work: Work) -> None:
    """The commit checks the same again, since the table and the settings may change while the plan waits."""
    assert work.plan.repair
    if not table.version:
        return
    check_key_stays(pipeline.settings, work.plan)
    along = work.rebuilt_along(loaded_files(pipeline.ledger, table))
    merges_by_key = mode_of(pipeline.settings, table.name).merges_by_key
    for file in (*work.reload, *along, *(file for file, _ in work.remove)):
        check_removable(file, merges_by_key)
    _check_table_takes(pipeline, table, work.plan, [*work.reload, *along])
    if work.plan.repair.kind != "rollback":
        _check_values_stay(pipeline, table, work.plan, along)


def check_key_stays(settings: Settings, plan: Plan) -> None:
    """On what is left of a key, rows that differ would overwrite each other."""
    for loss in column_losses(plan):
        if loss.kind != "retyped" and loss.column in settings.table(plan.table).key:
            raise PipelineError(
                f"{loss.column} is part of the key of {plan.table} in the settings, so it must stay as it is. "
                "To go ahead, take it out of the key first."
            )


def value_lost(file: FileRecord, line: int, reason: str) -> PipelineError:
    return PipelineError(f"The new type would lose a value ({file.uri}, line {line}, {reason}). Choose a wider one.")


def _check_table_takes(pipeline: Pipeline, table: TableState, plan: Plan, rebuilt: Sequence[FileRecord]) -> None:
    # While somebody is writing, the ledger and the table may differ for a moment, and planning waits for nobody.
    with pipeline.ledger.locks.attempt(f"table {table.name}") as is_idle:
        if not is_idle:
            return
        recover(pipeline.ledger, pipeline.lake, table.name)
        live = pipeline.lake.open(table.name)
        if live and pipeline.table_state(table.name).version == table.version:
            pipeline.lake.evolved(live, plan.changes)
            if unchecked := {file.id for file in rebuilt} - live.files_to_rebuild:
                check_rebuild(pipeline, live, unchecked)


def _check_values_stay(pipeline: Pipeline, table: TableState, plan: Plan, along: Sequence[FileRecord]) -> None:
    types = TableTypes(apply_changes(table.columns, plan.changes))
    quarantined = QuarantinedLines(pipeline.lake, table.name, along)
    for done, file in enumerate(along):
        pipeline.progress("Checking loaded rows", done, len(along))
        was_bad = quarantined.of(file)
        try:
            for rows in convert(pipeline, file, types):
                if lost := next((row for row in rows.bad if row.line not in was_bad), None):
                    raise value_lost(file, rows.chunk.line_in_file(lost.line), lost.reason)
        except UnreadableFile as error:
            raise PipelineError(f"{file.uri}: {error}") from None
