"""Checks that the archive has the bytes of every file in the ledger, and fetches lost ones again."""

from collections.abc import Iterable
from contextlib import suppress

from event_pipeline.archive.local import BLAMELESS
from event_pipeline.core.failures.damaged_copies import NEEDED, is_cleared
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import batches, files, plans, tables
from event_pipeline.ledger.files import FileRecord, State
from event_pipeline.readers.parts import parts_of


def blob_fault(pipeline: Pipeline, content: str, deep: bool) -> str | None:
    return pipeline.archive.fault(content, deep)


def lost_blobs(pipeline: Pipeline, records: Iterable[FileRecord], deep: bool) -> list[tuple[FileRecord, str, str]]:
    """Each file whose bytes are lost, with their hash and `missing` or `corrupt`."""
    faults: dict[str, str | None] = {}
    lost = []
    for done, file in enumerate(records):
        pipeline.progress("Checking the archive", done, None)
        for content in _blobs_of(file):
            if content not in faults:
                faults[content] = blob_fault(pipeline, content, deep)
            if fault := faults[content]:
                lost.append((file, content, fault))
                break
    return lost


def fetch_again(pipeline: Pipeline, file: FileRecord) -> None:
    """Bytes that are not the very same never enter the archive."""
    settings, archive, raw = pipeline.settings, pipeline.archive, file.raw_content
    if raw is None:
        return
    with suppress(PipelineError):
        if blob_fault(pipeline, raw, deep=True):
            source = pipeline.sources.at(file.origin, settings.home)
            listed = next((item for item in source.list() if item.uri == file.origin), None)
            if listed is None:
                return
            with archive.scratch() as scratch, source.open(listed.fingerprint) as stream:
                if scratch.store(stream, listed.size, settings.limits.file_bytes) != raw:
                    return
                archive.adopt(scratch, [raw])
        if file.content and blob_fault(pipeline, file.content, deep=True):
            with archive.scratch() as scratch:
                parts_of(raw, file.origin, scratch, settings.file_format(file.feed, file.partner), settings.limits)
                archive.adopt(scratch, scratch.contents() & {file.content})
        archive.sync_names(_blobs_of(file))


def stopped_by_damage(pipeline: Pipeline, table: str | None) -> list[FileRecord]:
    """Files that failed only for a damaged copy, their own or another's, that is no longer in their way."""
    for_damage = tables.files.c.reason.contains(BLAMELESS) | tables.files.c.reason.contains(NEEDED)
    with pipeline.ledger.read() as db:
        stopped = [file for file in files.find(db, for_damage, state=State.FAILED) if table in (None, file.table_name)]
    stopped = [file for file in stopped if BLAMELESS in (file.reason or "") or is_cleared(pipeline, file.reason or "")]
    return [file for file in stopped if file.content and not blob_fault(pipeline, file.content, deep=True)]


def resume(pipeline: Pipeline, stopped: list[FileRecord]) -> None:
    """They are planned again, with their edits, and with their approval if they had one."""
    with pipeline.ledger.write() as db:
        for file in stopped:
            decision = plans.decision(db, file.decision_id)
            approval = decision.id if decision and decision.resolved_id == file.plan_id else None
            files.save(db, [file.replace(state=State.ARCHIVED, reason=None, retry_at=None, decision_id=approval)])
        batches.touch(db, {file.batch for file in stopped})


def _blobs_of(file: FileRecord) -> list[str]:
    return [content for content in (file.content, file.raw_content) if content]
