"""Writes an intent into the home, and works out a first one from a sample file."""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from event_pipeline.archive.local import Archive
from event_pipeline.convert.profiler import profile_file
from event_pipeline.core.intake.arrivals import fetch
from event_pipeline.core.intake.discovery import offers_at
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import open_as_told
from event_pipeline.errors import PipelineError, UnreadableFile, few_of
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.matching.intent import read_intent
from event_pipeline.plans.declaration import Declaration, declaration_of
from event_pipeline.plans.intent_text import intent_text
from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.names import column_name, header_key
from event_pipeline.schema.types import Column
from event_pipeline.values.fits import fit


def write_intent(path: Path, table: str, declaration: Declaration) -> None:
    """It is read back before it takes its place, since an intent that cannot be read would stop every load."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
            written = Path(scratch) / path.name
            written.write_text(intent_text(table, declaration), encoding="utf-8")
            try:
                declaration_of(read_intent(written), {})
            except PipelineError as error:
                raise PipelineError(f"Nothing was written. {str(error).replace(scratch, str(path.parent))}") from None
            written.replace(path)
    except OSError as error:
        raise PipelineError(f"{path} cannot be written: {error.strerror}.") from None


def from_sample(pipeline: Pipeline, table: str, uri: str, part: str | None) -> tuple[Declaration, list[str]]:
    """With notes on what the sample leaves open. It is read as `ingest` would read it, and nothing of it is kept."""
    offers = offers_at(pipeline, [uri], table=table)
    if len(offers) != 1:
        raise PipelineError(f"{uri} holds {len(offers):,} files. Name one of them as the sample.")
    trial = Pipeline(pipeline.settings, progress=pipeline.progress, warn=pipeline.patience.warn)
    with closing(trial), tempfile.TemporaryDirectory() as scratch:
        trial.archive = Archive(Path(scratch), fallback=pipeline.archive)
        file = _chosen(fetch(pipeline, offers[0].as_record(), trial.archive), part)
        try:
            opened = open_as_told(trial, file, {})
            profile = profile_file(opened.reader, file.uri)
        except UnreadableFile as error:
            raise PipelineError(f"{file.uri}: {error}") from None
    columns: dict[str, Column] = {}
    notes = [
        f"Check the fields, since the sample can be read in several ways. {each.text}" for each in opened.questions
    ]
    for header in profile.headers:
        name, found = column_name(header, columns), profile.of(header)
        kind = fit(found, None, ValueFormat(), comma_likely=opened.reader.comma_likely).type
        # Where the name has lost something of the header, the description keeps it for the matcher.
        columns[name] = Column(name=name, type=kind, doc=header if header_key(header) != header_key(name) else "")
        if not found.filled:
            notes.append(f"{name}: the sample has no value for it. Check its type, which is {kind}.")
    return Declaration(columns=tuple(columns.values())), notes


def _chosen(fetched: Sequence[FileRecord], part: str | None) -> FileRecord:
    files = {file.uri.removeprefix(f"{file.origin}#"): file for file in fetched if file.state is not State.UNPACKED}
    found = [file for name, file in files.items() if not part or part in (name, file.member, file.sheet)]
    if len(found) != 1:
        cause = f'no single sheet or member called "{part}"' if part else f"{len(files):,} sheets or members"
        step = f"Choose one with --part: {few_of(files, part or '')}." if len(files) > 1 else "Leave out --part."
        raise PipelineError(f"{fetched[0].uri} has {cause}. {step}")
    if found[0].state is not State.ARCHIVED:
        raise PipelineError(f"{found[0].uri}: {found[0].reason}")
    return found[0]
