"""Tells a new delivery from an old one that was only touched, renamed or put in a second source.

Other tables know a repeat by its rows. In a snapshot or upsert table those rows may have gone, and would come back.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import sqlalchemy as sa

from event_pipeline.core.modes import mode_of
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.ledger import files, sightings, tables, transitions
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.ledger.sightings import Kind
from event_pipeline.settings import Settings
from event_pipeline.sources.listing import SourceUnavailable
from event_pipeline.sources.registry import absolute

Fetched = list[FileRecord]  # a file, then its members or sheets

_NEVER_TAKEN = (State.FAILED, State.REJECTED, State.UNLOADED)


def _replacing_tables(settings: Settings) -> set[str]:
    return {name for name in settings.tables if mode_of(settings, name).resending_takes_effect}


def batches_before(ledger: Ledger, settings: Settings, batch: str) -> list[str]:
    """Those with earlier files of this batch's partners, whose bytes must be known before these can be judged."""
    if not _replacing_tables(settings):
        return []
    mine, other = tables.files.alias(), tables.files.alias()
    own = sa.select(mine.c.partner, sa.func.min(mine.c.id).label("first")).filter_by(batch=batch)
    own = own.where(files.unindexed(mine.c.state) == State.SEEN)
    firsts = own.group_by(mine.c.partner).subquery()
    is_earlier = (files.unindexed(other.c.partner) == firsts.c.partner) & (other.c.id < firsts.c.first)
    query = sa.select(other.c.batch).join(firsts, is_earlier)
    query = query.where(other.c.state == State.SEEN).group_by(other.c.batch).order_by(sa.func.min(other.c.id))
    with ledger.read() as db:
        return list(db.scalars(query))


def without_repeated_listings(pipeline: Pipeline, fetched: Sequence[Fetched]) -> tuple[list[Fetched], dict[int, Kind]]:
    """The files, with each repeated listing made a duplicate, and which kind of repeated listing each of those is."""
    if not _replacing_tables(pipeline.settings):
        return list(fetched), {}
    judge, judged, repeats = _Judge(pipeline, fetched), [], {}
    for parts in fetched:
        file = parts[0]
        if found := judge.repeated(file):
            first, repeats[file.id] = found
            what = "has only been touched" if repeats[file.id] == "touched" else f"is {first.origin}, moved or copied"
            reason = f"it {what}. To load these rows again, ingest it by name."
            parts = [transitions.FIND_DUPLICATE(file, reason=reason, table_name=first.table_name)]
        judged.append(parts)
    return judged, repeats


class _Judge:
    def __init__(self, pipeline: Pipeline, fetched: Sequence[Fetched]) -> None:
        self._pipeline, settings = pipeline, pipeline.settings
        self._tables = _replacing_tables(settings)
        self._places = [absolute(s.uri, settings.home).rstrip("/") for feed in settings.feeds for s in feed.sources]
        self._fingerprint_now = cache(self._look_up)
        wholes = [parts[0] for parts in fetched]
        with pipeline.ledger.read() as db:
            alike = files.among(db, "content", {part.content for parts in fetched for part in parts if part.content})
            origins = {file.origin for file in (*alike, *wholes)}
            arrivals = {file.id: file for file in (*files.among(db, "origin", origins, parent_id=None), *wholes)}
            self._kinds = sightings.kinds(db, arrivals)
        self._at: dict[str, list[FileRecord]] = defaultdict(list)
        self._with_bytes: dict[tuple[str, str | None], list[FileRecord]] = defaultdict(list)
        for _, file in sorted(arrivals.items()):
            if file.raw_content:
                self._at[file.origin].append(file)
                self._with_bytes[file.partner, file.raw_content].append(file)

    def repeated(self, file: FileRecord) -> tuple[FileRecord, Kind] | None:
        """The delivery that this arrival only repeats. Files are to be given in order of arrival."""
        if file.state in _NEVER_TAKEN or file.id in self._kinds:
            return None
        earlier = [other for other in self._with_bytes[file.partner, file.raw_content] if self._counts(other, file)]
        deliveries = [other for other in earlier if self._kinds.get(other.id, "asked") == "asked"]
        if not deliveries:
            return None
        if next((other for other in reversed(self._at[file.origin]) if other.id < file.id), None) in earlier:
            self._kinds[file.id] = "touched"
        elif self._is_copy(file, earlier, len(deliveries)):
            self._kinds[file.id] = "copied"
        else:
            return None
        return deliveries[-1], self._kinds[file.id]

    def _counts(self, other: FileRecord, file: FileRecord) -> bool:
        table = other.table_name or other.named_table
        if other.id >= file.id or other.state in _NEVER_TAKEN:
            return False
        if other.origin != file.origin and other.read_spec and other.read_spec.mapping.uses_path:
            return False
        return (table is None or table in self._tables) and file.named_table in (None, table)

    def _is_copy(self, file: FileRecord, earlier: Sequence[FileRecord], deliveries: int) -> bool:
        """It is a new delivery once its source has had these bytes as often as they have been delivered."""
        place, had = self._place(file), 0
        here = [other for other in earlier if self._place(other) == place and self._kinds.get(other.id) != "touched"]
        if len(here) < deliveries:
            return True
        for other in here:
            had += other.origin == file.origin or self._is_still_there(other)
        return had < deliveries

    def _is_still_there(self, file: FileRecord) -> bool:
        same = {other.fingerprint for other in self._at[file.origin] if other.raw_content == file.raw_content}
        return self._fingerprint_now(file.origin) in same

    def _look_up(self, origin: str) -> str | None:
        try:
            listing = self._pipeline.sources.at(origin, self._pipeline.settings.home).list()
            return next((item.fingerprint for item in listing if item.uri == origin), None)
        except SourceUnavailable:  # as a path that has gone is, to most sources
            return None

    def _place(self, file: FileRecord) -> str:
        return max((place for place in self._places if f"{file.origin}/".startswith(f"{place}/")), key=len, default="")
