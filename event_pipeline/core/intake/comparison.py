"""Compares a source's files with the ledger, a piece at a time, each in a short transaction of its own."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from event_pipeline.core.intake.arrivals import Offer
from event_pipeline.core.intake.offers import offer_of, path_under, prefix_of
from event_pipeline.core.intake.overwrites import overwritten
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.ledger import files, stamps, tombstones
from event_pipeline.settings import FeedSettings
from event_pipeline.settings.sources import SourceSettings
from event_pipeline.sources.listing import Listed
from event_pipeline.sources.patterns import is_wanted
from event_pipeline.sources.pieces import MOST_FILES, Piece
from event_pipeline.sources.scratch import Spool, batched

# After an upgrade or a chmod of everything, a tick must still end in time.
COMPARING_SECONDS = 10
_SUSPECTS_AT_ONCE = 500


class Comparison:
    def __init__(self, pipeline: Pipeline, feed: FeedSettings, source: SourceSettings) -> None:
        self._pipeline, self._feed, self._source = pipeline, feed, source
        self._prefix = prefix_of(source, pipeline.settings.home)

    def offer(self, item: Listed) -> Offer | None:
        """None if the source's patterns leave the file out."""
        if not is_wanted(path := path_under(item, self._prefix), self._source.include, self._source.exclude):
            return None
        return offer_of(item._replace(named=False) if item.named else item, path, self._feed, self._source)

    def unknown(self, items: Sequence[Listed]) -> list[tuple[Listed, Offer, str | None]]:
        """Those that are wanted, not forgotten, and not in the ledger as they are now.

        One that differs only in its stamp comes with the stamp that the ledger has, which may be empty.
        """
        with self._pipeline.ledger.read() as db:
            known, found = stamps.versions(db, self._feed.name, [item.uri for item in items]), []
            for item in items:
                if (was := known.get(item.uri, "")) != item.fingerprint + item.stamp and (offer := self.offer(item)):
                    fingerprint, _, stamp = was.partition("@") if item.stamp else (was, "", "")
                    is_known = fingerprint == offer.listed.fingerprint
                    if not (is_known and offer.fault):
                        found.append((item, offer, stamp if is_known else None))
            if not (found and tombstones.exist(db)):
                return found
            listings = [tombstones.of_listing(item.uri, offer.listed.fingerprint) for item, offer, _ in found]
            forgotten = tombstones.among(db, listings)
        return [each for each, listing in zip(found, listings, strict=True) if listing not in forgotten]

    def news(self, pieces: Iterable[Piece], idle: "IdlePieces") -> Iterator[Listed]:
        """The files that are new or overwritten, in no order."""
        stamped, unstamped = Spool(), Spool()
        for piece in pieces:
            if idle.had(piece) or not (found := self.unknown(piece.files())):
                idle.add(piece)
                continue
            stamped.extend(item for item, _, stamp in found if stamp)
            unstamped.extend(item for item, _, stamp in found if stamp == "")
            yield from (item for item, _, stamp in found if stamp is None)
        # After an upgrade no file has a stamp, and those must not keep the likelier ones waiting.
        yield from self._overwritten(chain(stamped, unstamped))

    def _overwritten(self, suspects: Iterable[Listed]) -> Iterator[Listed]:
        deadline = time.monotonic() + COMPARING_SECONDS
        for group in batched(suspects, _SUSPECTS_AT_ONCE):
            with self._pipeline.ledger.read() as db:
                earlier = files.among(db, "origin", [item.uri for item in group], feed=self._feed.name, parent_id=None)
            latest = {file.origin: file for file in earlier}
            listed_again = [(item, latest[item.uri]) for item in group if item.uri in latest]
            changed = overwritten(self._pipeline, listed_again, deadline - time.monotonic())
            yield from (item for item, last in listed_again if last.id in changed)
            if time.monotonic() > deadline:
                return


class IdlePieces:
    """The pieces of a listing in which a tick found nothing to do. The next need not ask the ledger about them."""

    def __init__(self, pipeline: Pipeline, feed: FeedSettings, source: SourceSettings, cursor: str | None) -> None:
        self._namespace, self._now = source.namespace, list[str]()
        try:
            namespace, last_file, digests = json.loads(cursor or "")
        except ValueError:
            namespace, last_file, digests = None, 0, []
        self._before = set(digests) if digests and namespace == source.namespace else set()
        with pipeline.ledger.read() as db:
            self._last_file = files.last_id(db)
            # `ingest` may have noted another version, which the source has replaced with the earlier one again.
            self._sent_again = files.sent_again(db, feed.name, last_file, MOST_FILES) if self._before else set()
        if len(self._sent_again) == MOST_FILES:
            self._before = set()

    def had(self, piece: Piece) -> bool:
        if piece.digest not in self._before:
            return False
        return not self._sent_again or self._sent_again.isdisjoint(item.uri for item in piece.files())

    def add(self, piece: Piece) -> None:
        self._now.append(piece.digest)

    def as_cursor(self) -> str:
        return json.dumps([self._namespace, self._last_file if self._now else 0, self._now], separators=(",", ":"))
