"""Checks that the archive has the bytes of every file in the ledger, and resumes those that waited for some."""

from collections.abc import Iterable

from event_pipeline.archive.local import Archive
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.ledger import batches, files, plans, transitions
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import Cause, FileRecord, State


def lost_blobs(pipeline: Pipeline, records: Iterable[FileRecord], deep: bool) -> list[tuple[FileRecord, str, str]]:
    """Each file whose bytes are lost, with their hash and `missing` or `corrupt`."""
    faults: dict[str, str | None] = {}
    lost = []
    for done, file in enumerate(records):
        pipeline.progress("Checking the archive", done, None)
        for content in filter(None, (file.content, file.raw_content)):
            if content not in faults:
                faults[content] = pipeline.archive.fault(content, deep)
            if fault := faults[content]:
                lost.append((file, content, fault))
                break
    return lost


def stopped_by_damage(ledger: Ledger, archive: Archive, table: str | None) -> list[FileRecord]:
    """Files that failed only for a damaged copy, their own or another's, that is no longer in their way."""
    causes = (Cause.OWN_COPY_DAMAGED, Cause.NEEDED_COPY_DAMAGED)
    with ledger.read() as db:
        stopped = [f for f in files.find(db, state=State.FAILED, cause=causes) if table in (None, f.table_name)]
    stopped = [
        file for file in stopped if not file.awaited_content or _is_cleared(ledger, archive, file.awaited_content)
    ]
    return [file for file in stopped if file.content and not archive.fault(file.content, deep=True)]


def _is_cleared(ledger: Ledger, archive: Archive, content: str) -> bool:
    """Whether the copy is whole again, or has been given up."""
    with ledger.read() as db:
        states = {file.state for file in files.find(db, content=content)}
    return (State.UNLOADED in states and State.LOADED not in states) or not archive.fault(content, deep=True)


def resume(ledger: Ledger, stopped: list[FileRecord]) -> None:
    """They are planned again, with their edits, and with their approval if they had one."""
    with ledger.write() as db:
        for file in stopped:
            decision = plans.decision(db, file.decision_id)
            approval = decision.id if decision and decision.resolved_id == file.plan_id else None
            files.save(db, [transitions.RETRY(file, decision_id=approval)])
        batches.touch(db, {file.batch for file in stopped})
