"""Takes files in: notes them in the ledger, seals them into batches, and archives their bytes."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import IO

import sqlalchemy as sa

from event_pipeline.archive.local import Archive
from event_pipeline.core.failures import bugs
from event_pipeline.core.failures.poison import screened
from event_pipeline.core.failures.retries import failed, postponed, start_over
from event_pipeline.core.intake import pauses
from event_pipeline.core.intake.overwrites import overwritten
from event_pipeline.core.intake.repeated_listings import batches_before, without_repeated_listings
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.ledger import batches, erasure, files, moves, registry, sightings, stamps, tombstones, transitions
from event_pipeline.ledger.database import Ledger, now
from event_pipeline.ledger.file_record import IN_MOTION, Cause, FileRecord, State
from event_pipeline.plans.readings import passed_over
from event_pipeline.readers.parts import Part, parts_of
from event_pipeline.settings import BatchSettings
from event_pipeline.sources.listing import Listed, SourceUnavailable

FETCHERS = 8

_BEING_FORGOTTEN = "its partner is being forgotten. Run `event-pipeline forget --finish`, and ingest it again."


@dataclass(frozen=True)
class Offer:
    """A listed file, and where it is headed."""

    listed: Listed
    feed: str
    partner: str
    table: str | None
    fault: str | None = None  # why it has nowhere to go
    uploaded_by: str | None = None

    def as_record(self) -> FileRecord:
        uri, fingerprint, size, *_ = self.listed
        record = FileRecord(
            origin=uri,
            uri=uri,
            fingerprint=fingerprint,
            size=size,
            arrived_at=now(),
            feed=self.feed,
            partner=self.partner,
            named_table=self.table,
            uploaded_by=self.uploaded_by,
        )
        return transitions.FAIL(record, reason=self.fault) if self.fault else record


@dataclass
class Intake:
    """Files to run, and files that were finished before and have not changed."""

    fresh: list[FileRecord] = field(default_factory=list)
    unchanged: list[FileRecord] = field(default_factory=list)
    has_more: bool = False  # a sensor has found further files, which its next look takes

    @property
    def batches(self) -> list[str]:
        return list(dict.fromkeys(file.batch for file in self.fresh))


def register(pipeline: Pipeline, offers: Sequence[Offer]) -> Intake:
    """Each arrival is noted once, however many processes see it."""
    intake = Intake()
    if not offers:
        return intake
    # Comparing bytes takes long, so it is done before the lock is taken.
    with pipeline.ledger.read() as db:
        latest = _latest(db, [offer for offer in offers if offer.listed.stamp])
    again_listed = [(offer.listed, last) for offer in offers if (last := latest.get((offer.feed, offer.listed.uri)))]
    changed = overwritten(pipeline, again_listed)
    with pipeline.ledger.locks.hold("intake"), pipeline.ledger.write() as db:
        moves.check_not_moved(db)
        latest = _latest(db, offers)
        held_off = tombstones.being_forgotten(db)
        forgotten = tombstones.among(db, (tombstones.of_listing(o.listed.uri, o.listed.fingerprint) for o in offers))
        new: list[FileRecord] = []
        for offer in offers:
            record, last = offer.as_record(), latest.get((offer.feed, offer.listed.uri))
            if offer.partner in held_off:
                intake.unchanged.append(transitions.FAIL(record, reason=_BEING_FORGOTTEN))
                continue
            if last is None or _identity(last) != _identity(record) or last.id in changed:
                if forgotten and _listing_hash(record) in forgotten:
                    intake.unchanged.append(_as_forgotten(record))
                else:
                    new.append(record)
                continue
            parts = files.find(db, origin=last.origin, parent_id=last.id) if last.state is State.UNPACKED else [last]
            again = (State.FAILED, State.REJECTED) if offer.listed.named else (State.FAILED,)
            if not offer.fault and any(part.state in (*again, *IN_MOTION, State.HELD) for part in parts):
                start_over(db, [part for part in parts if part.state in again])
                intake.fresh.append(last)
            elif offer.listed.named and not offer.fault:
                new.append(record)
            else:
                intake.unchanged += parts
        asked_for = {offer.listed.uri for offer in offers if offer.listed.named}
        settled = {offer.listed.uri: offer.listed.stamp for offer in offers if offer.listed.is_settled}
        for group in _sealed(new, pipeline.settings.batches):
            batch = batches.create(db, group[0].feed, _partners_to_name(db, group))
            intake.fresh += files.add(db, [record.replace(batch=batch) for record in group])
            added = intake.fresh[-len(group) :]
            sightings.add(db, [(file, "asked") for file in added if file.origin in asked_for])
            stamps.put(db, [(file, settled[file.origin]) for file in added if settled.get(file.origin)])
    return intake


def register_and_archive(pipeline: Pipeline, offers: Sequence[Offer]) -> Intake:
    """For bytes that only this process has, and only now. No other gets to fetch them in between."""
    ledger = pipeline.ledger
    with ExitStack() as fetching:
        with ledger.locks.hold("archive"):
            intake = register(pipeline, offers)
            for batch in intake.batches:
                fetching.enter_context(ledger.locks.hold(f"fetching {batch}"))
        # A file that is sent again may be the only way to mend its copy.
        with ledger.read() as db:
            parts = files.among(db, "parent_id", [file.id for file in intake.fresh])
        for file in (*intake.fresh, *parts):
            pipeline.damaged_copies.fetch_again(pipeline.archive, file)
        with bugs.deferring():
            for batch in intake.batches:
                _archive(pipeline, batch, FETCHERS)
    return intake


def unfinished(ledger: Ledger, file_ids: Collection[int]) -> Intake:
    """Those of these files, or of their members and sheets, that are still on their way."""
    with ledger.read() as db:
        return Intake([f for column in ("id", "parent_id") for f in files.among(db, column, file_ids, state=IN_MOTION)])


def _partners_to_name(db: sa.Connection, group: Sequence[FileRecord]) -> set[str]:
    """A stranger may be a forgotten partner whose files have come again, which only their bytes will show."""
    partners = {record.partner for record in group}
    is_unsure = len(partners) == 1 and tombstones.exist(db) and not files.find(db, partner=partners, limit=1)
    return set() if is_unsure else partners


def _latest(db: sa.Connection, offers: Sequence[Offer]) -> dict[tuple[str, str], FileRecord]:
    """The last arrival at each of their places, by feed and origin."""
    earlier = files.among(db, "origin", {offer.listed.uri for offer in offers}, parent_id=None)
    return {(file.feed, file.origin): file for file in earlier}


def archive_batch(pipeline: Pipeline, batch: str) -> None:
    """Archive the bytes of the batch's new files."""
    with bugs.deferring():
        _archive_order(pipeline, batch)


def archive_early(pipeline: Pipeline, batch: str) -> None:
    """Ahead of the batch's run. Whatever goes wrong is left for the run to meet, record and report."""
    with suppress(Exception), bugs.collected_in(None):
        _archive_order(pipeline, batch)


def _archive_order(pipeline: Pipeline, batch: str) -> None:
    for key in (*batches_before(pipeline.ledger, pipeline.settings, batch), batch):
        with ExitStack() as fetching:
            with pipeline.ledger.locks.hold("archive"):
                fetching.enter_context(pipeline.ledger.locks.hold(f"fetching {key}"))
            with screened(pipeline, key, "fetch", (State.SEEN,), _rehearse) as keeps_dying:
                # Files that each fit in memory may not fit together.
                _archive(pipeline, key, 1 if keeps_dying else FETCHERS)


def _rehearse(pipeline: Pipeline, file: FileRecord) -> None:
    with pipeline.archive.scratch() as scratch:
        _fetch(pipeline, file, scratch)


@contextmanager
def archive_to_itself(ledger: Ledger) -> Iterator[None]:
    """Wait for the fetches under way and hold off others, so that the ledger names every blob that is needed."""
    with ledger.locks.hold("archive"):
        with ledger.read() as db:
            unfetched = batches.with_files(db, State.SEEN)
        for batch in unfetched:
            with ledger.locks.hold(f"fetching {batch}"):
                pass
        yield


def _archive(pipeline: Pipeline, batch: str, fetchers: int) -> None:
    with pipeline.ledger.read() as db:
        seen = files.find(db, batch=batch, state=State.SEEN)
        # Forgetting waits for this batch's fetches, so the answer holds for all of them.
        take = fetch if tombstones.exist(db) else _fetch
    if not seen:
        return
    archive, fetched = pipeline.archive, []
    with pipeline.keyring.kept(), ThreadPoolExecutor(fetchers) as pool:
        try:
            for future in [pool.submit(copy_context().run, take, pipeline, file, archive) for file in seen]:
                fetched.append(future.result())
                pipeline.progress("Archiving", len(fetched), len(seen))
        finally:
            pool.shutdown(cancel_futures=True)
    archive.sync_names(
        {blob for parts in fetched for file in parts for blob in (file.raw_content, file.content) if blob}
    )
    fetched, repeats = without_repeated_listings(pipeline, fetched)
    with pipeline.ledger.write() as db:
        arrived = [file for file, *_ in fetched]
        tombstones.add(db, {_listing_hash(file) for file in arrived if file.cause is Cause.FORGOTTEN})
        saved = {
            file.id for file in files.save(db, [_nameless(f) if f.cause is Cause.FORGOTTEN else f for f in arrived])
        }
        files.add(db, [part for file, *parts in fetched if file.id in saved for part in parts])
        sightings.add(db, [(file, repeats[file.id]) for file in arrived if file.id in saved and file.id in repeats])
    if any(file.cause is Cause.FORGOTTEN for file in arrived):
        # Its path was in the ledger until its bytes showed what it is.
        erasure.wipe_ledger(pipeline.ledger)


def fetch(pipeline: Pipeline, file: FileRecord, archive: Archive) -> list[FileRecord]:
    """The file, followed by its members and sheets if it has several. Forgotten bytes never reach the archive."""
    if file.state is State.FAILED:
        return [file]
    with pipeline.ledger.read() as db:
        needs_screening = tombstones.exist(db)
    if not needs_screening:
        return _fetch(pipeline, file, archive)
    with archive.scratch() as scratch:
        fetched = _fetch(pipeline, file, scratch)
        with pipeline.ledger.read() as db:
            barred = tombstones.barred(db, scratch.contents(), file.partner)
        if not barred:
            archive.adopt(scratch, scratch.contents())
            return fetched
        whole, *parts = fetched
        others = {part.content for part in parts if part.content} - barred
        if whole.raw_content in barred or not others:
            return [_as_forgotten(file)]
        # A container with a forgotten member is not kept either, but its other members are.
        archive.adopt(scratch, others)
    kept = (_as_forgotten(each).replace(content=None) if each.content in barred else each for each in fetched)
    return [each.replace(raw_content=None) for each in kept]


def _as_forgotten(file: FileRecord) -> FileRecord:
    return transitions.FORGET(file, reason="it has been forgotten, and cannot be loaded again.", cause=Cause.FORGOTTEN)


def _fetch(pipeline: Pipeline, file: FileRecord, archive: Archive) -> list[FileRecord]:
    settings = pipeline.settings
    try:
        with _bytes_of(pipeline, file) as stream:
            content = archive.store(stream, file.size, settings.limits.file_bytes)
        file = file.replace(raw_content=content)
        parts = _parts(pipeline, file, content, archive)
    except SourceUnavailable as error:
        return [postponed(file, error)]
    except Exception as error:
        return [failed(file, error)]
    if len(parts) == 1:
        return [_as_part(file, parts[0])]
    names = ("#".join(filter(None, (file.origin, part.member, part.sheet))) for part in parts)
    members = (_as_part(file.replace(parent_id=file.id, uri=uri), part) for part, uri in zip(parts, names, strict=True))
    return [transitions.UNPACK(file), *members]


def _parts(pipeline: Pipeline, file: FileRecord, content: str, archive: Archive) -> list[Part]:
    """Without the sheets that a reviewer has passed over, where the one that they chose is beside them again."""
    file_format, opener = pipeline.settings.file_format(file.feed, file.partner), pipeline.keyring.opener(file.partner)
    parts = parts_of(content, file.origin, archive, file_format, pipeline.settings.limits, opener)
    sheets = {(part.member, part.sheet.casefold()) for part in parts if part.sheet}
    if len(sheets) < 2:
        return parts
    with pipeline.ledger.read() as db:
        others = passed_over(registry.answers_of(db, file.partner))
    chosen = {(member, name) for member, name in sheets if name in others}
    unwanted = {(member, other) for member, name in chosen for other in others[name]} - chosen
    return [part for part in parts if (part.member, (part.sheet or "").casefold()) not in unwanted]


@contextmanager
def _bytes_of(pipeline: Pipeline, file: FileRecord) -> Iterator[IO[bytes]]:
    """An earlier try may have archived them, and the source need not have them any longer."""
    if file.raw_content and not pipeline.archive.fault(file.raw_content, deep=True):
        with pipeline.archive.path(file.raw_content).open("rb") as archived:
            yield archived
    else:
        source = pipeline.sources.at(file.origin, pipeline.settings.home)
        with pauses.honoured(pipeline.ledger, file.origin), source.open(file.fingerprint) as stream:
            yield stream


def _as_part(file: FileRecord, part: Part) -> FileRecord:
    file = file.replace(content=part.content, size=part.size, member=part.member, sheet=part.sheet)
    return transitions.FAIL(file, reason=part.fault) if part.fault else transitions.ARCHIVE(file)


def _listing_hash(file: FileRecord) -> str:
    return tombstones.of_listing(file.origin, file.fingerprint)


def _nameless(file: FileRecord) -> FileRecord:
    """A receipt for a forgotten file that came again, without its path or partner."""
    name = f"forgotten file {_listing_hash(file)[:12]}"
    return file.replace(origin=name, uri=name, partner="", fingerprint="", size=0)


def _identity(file: FileRecord) -> tuple[str | None, ...]:
    return file.fingerprint, file.partner, file.named_table


def _sealed(records: Sequence[FileRecord], caps: BatchSettings) -> Iterator[list[FileRecord]]:
    group, size = list[FileRecord](), 0
    for record in records:
        if group and (
            len(group) >= caps.max_files or size + record.size > caps.max_bytes or record.feed != group[0].feed
        ):
            yield group
            group, size = [], 0
        group.append(record)
        size += record.size
    if group:
        yield group
