"""Finds the files that sources hold: all that are at a place, or those that are new to a sensor."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from event_pipeline.core.intake import pauses
from event_pipeline.core.intake.arrivals import Intake, Offer, register, register_and_archive
from event_pipeline.core.intake.comparison import Comparison, IdlePieces
from event_pipeline.core.intake.offers import is_under, offer_of, path_under, prefix_of
from event_pipeline.core.intake.positions import Position
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError
from event_pipeline.ledger.file_record import State
from event_pipeline.plans.mapping import digest
from event_pipeline.schema.names import check_table_name
from event_pipeline.settings import FeedSettings
from event_pipeline.settings.sources import SourceSettings
from event_pipeline.sources.listing import Listed, Polled, Polling, Settling
from event_pipeline.sources.patterns import is_wanted
from event_pipeline.sources.pieces import MOST_FILES, Piecewise, in_pieces
from event_pipeline.sources.registry import absolute
from event_pipeline.sources.scratch import Spool, batched

FILES_AT_ONCE = 4000
_BACKLOG = "backlog "


def watch(pipeline: Pipeline, feed: FeedSettings, source: SourceSettings) -> Intake:
    """Note the oldest few thousand of the files that the source has and the ledger lacks.

    The rest are stored in order with the cursor. Later calls take them from there before they look at the source again.
    """
    settings, comparison = pipeline.settings, Comparison(pipeline, feed, source)
    place = absolute(source.uri, settings.home)
    if Path(place).is_relative_to(settings.home) and not Path(place).exists():
        Path(place).mkdir(parents=True)
    # Other patterns may want files that this cursor has passed, and a folder's backlog is void once its home has moved.
    where = place if Path(place).is_absolute() else source.uri
    key = digest([feed.name, where, source.queue, source.include, source.exclude, source.folders], 24)
    with pipeline.ledger.locks.hold(f"cursor {key}"):
        position = Position(pipeline.ledger, key)
        pages, polled = position.pages, None
        if not pages.names(_BACKLOG):
            polled = _look(pipeline, feed, source, comparison, position)
            whole_batches = max(1, FILES_AT_ONCE // settings.batches.max_files) * settings.batches.max_files
            for number, group in enumerate(batched(polled.files, whole_batches)):
                pages.put(f"{_BACKLOG}{number:09}", group)
        intake, backlog = Intake(), pages.names(_BACKLOG)
        if backlog:
            offers = [offer for _, offer, _ in comparison.unknown([Listed(*row) for row in pages.get(backlog[0])])]
            # The run may be on another machine.
            intake = (register_and_archive if polled and polled.is_held_here else register)(pipeline, offers)
            pages.put(backlog[0], [])
            intake.has_more = len(backlog) > 1
        # The files of a partner that is being forgotten are not recorded yet, and must come again.
        if any(file.state is State.FAILED and not file.id for file in intake.unchanged):
            if intake.has_more or not polled:
                position.save(None)
        elif position.save(polled.cursor if polled else position.cursor) and polled:
            polled.acknowledge()
    return intake


def _look(
    pipeline: Pipeline, feed: FeedSettings, source: SourceSettings, comparison: Comparison, position: Position
) -> Polled:
    """What is new, oldest first."""
    watched, quiet = pipeline.sources.watched(source), pipeline.settings.sensors.quiet_seconds
    if isinstance(watched, Polling):
        with pauses.honoured(pipeline.ledger, source.uri):
            return _poll(watched, comparison, position)
    idle = IdlePieces(pipeline, feed, source, position.cursor)

    def news_in(listing: Iterable[Listed]) -> Iterator[Listed]:
        return comparison.news(in_pieces(listing), idle)

    if isinstance(watched, Settling):
        news = watched.settled(position.pages, news_in)
    elif isinstance(watched, Piecewise):
        news = comparison.news(watched.pieces(quiet), idle)
    else:
        news = news_in(watched.list(quiet))
    return Polled(Spool(news), idle.as_cursor())


def _poll(watched: Polling, comparison: Comparison, position: Position) -> Polled:
    unfit = Spool()

    def wanted(item: Listed) -> bool:
        """A file that does not fit gets its receipt, and is still to be reported once it is moved."""
        if (offer := comparison.offer(item)) and offer.fault:
            unfit.extend([item])
        return offer is not None and not offer.fault

    polled = watched.poll(position.cursor, position.pages, wanted)
    groups = (group for files in (unfit, polled.files) for group in batched(files, MOST_FILES))
    return polled._replace(files=Spool(item for group in groups for item, _, _ in comparison.unknown(group)))


def offers_at(
    pipeline: Pipeline,
    uris: Sequence[str],
    partner: str | None = None,
    table: str | None = None,
    feed: str | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
) -> list[Offer]:
    """The files at these places. A watched one is treated as by its sensor, but no cursor moves."""
    settings = pipeline.settings
    table = check_table_name(table) if table else None
    if partner is not None and not partner.strip():
        raise PipelineError("The partner's name is empty.")
    feeds = [settings.feed(feed)] if feed else settings.feeds
    watched = [(prefix_of(source, settings.home), each, source) for each in feeds for source in each.sources]
    usual = min(feeds, key=lambda each: (each.table != table, each.table is not None))
    offers = {}
    for uri in uris:
        place = absolute(uri, Path.cwd())
        there = pipeline.sources.at(uri, Path.cwd())
        with pauses.honoured(pipeline.ledger, place, insist=True):
            listing = _in_order(there.finished() if isinstance(there, Settling) else there.list())
        if not listing:
            raise PipelineError(f"{place} holds no files. Hidden and half-written ones are left alone.")
        for item in listing:
            if not is_wanted(path_under(item, f"{place.rstrip('/')}/"), include, exclude):
                continue
            owners = [(path_under(item, at), owner, source) for at, owner, source in watched if is_under(item.uri, at)]
            wanting = [each for each in owners if is_wanted(each[0], each[2].include, each[2].exclude)]
            if not owners:
                chosen = table or (usual.table if feed else None)
                offers[item.uri] = Offer(item, usual.name, partner or item.folder or usual.name, chosen)
            elif wanting or item.named:
                offers[item.uri] = offer_of(item, *(wanting or owners)[0], partner, table)
    if uris and not offers:
        raise PipelineError("The include and exclude patterns, given here or in the settings, leave no file.")
    return list(offers.values())


def _in_order(listing: Iterable[Listed]) -> list[Listed]:
    return sorted(listing, key=lambda item: (item.modified, item.uri))
