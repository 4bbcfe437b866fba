"""Checks that the archive has the bytes of every file in the ledger, and fetches lost ones again."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from typing import IO

from event_pipeline.errors import PipelineError
from event_pipeline.ledger.files import FileRecord
from event_pipeline.reading.parts import parts_of
from event_pipeline.workflow.pipeline import Pipeline


def blob_fault(pipeline: Pipeline, content: str, deep: bool) -> str | None:
    return pipeline.archive.fault(content, deep)


def lost_blobs(pipeline: Pipeline, records: Iterable[FileRecord], deep: bool) -> list[tuple[FileRecord, str]]:
    """Each file whose bytes are `missing` or `corrupt`."""
    faults: dict[str, str | None] = {}
    lost = []
    for done, file in enumerate(records):
        pipeline.progress("Checking the archive", done, None)
        for content in _blobs_of(file):
            if content not in faults:
                faults[content] = blob_fault(pipeline, content, deep)
            if fault := faults[content]:
                lost.append((file, fault))
                break
    return lost


def fetch_again(pipeline: Pipeline, file: FileRecord) -> None:
    """Bytes that are not the very same never enter the archive."""
    settings, raw = pipeline.settings, file.raw_content
    if raw is None:
        return
    with suppress(PipelineError):
        if blob_fault(pipeline, raw, deep=True):
            source = pipeline.sources.at(file.origin, settings.home)
            listed = next((item for item in source.list() if item.uri == file.origin), None)
            if listed is None:
                return
            with source.open(listed.fingerprint) as stream:
                if _digest(stream) != raw:
                    return
            _discard_if_corrupt(pipeline, raw)
            with source.open(listed.fingerprint) as stream:
                pipeline.archive.store(stream, listed.size, settings.limits.file_bytes)
        if file.content and blob_fault(pipeline, file.content, deep=True):
            _discard_if_corrupt(pipeline, file.content)
            parts_of(raw, file.origin, pipeline.archive, settings.file_format(file.feed, file.partner), settings.limits)


def _discard_if_corrupt(pipeline: Pipeline, content: str) -> None:
    if blob_fault(pipeline, content, deep=True) == "corrupt":
        pipeline.archive.discard(content)


def _blobs_of(file: FileRecord) -> list[str]:
    return [content for content in (file.content, file.raw_content) if content]


def _digest(stream: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while block := stream.read(2**20):
        digest.update(block)
    return digest.hexdigest()
