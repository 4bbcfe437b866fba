"""Says whose a listed file is and where it is headed, by its path under its source."""

from pathlib import Path

from event_pipeline.core.intake.arrivals import Offer
from event_pipeline.settings import FeedSettings
from event_pipeline.settings.sources import SourceSettings, is_url
from event_pipeline.sources.listing import Listed
from event_pipeline.sources.patterns import Unfit, destination
from event_pipeline.sources.registry import absolute

UNFIT = "unfit:"  # starts the fingerprint of a file whose path names no partner or table


def prefix_of(source: SourceSettings, home: Path) -> str:
    place = absolute(source.uri, home)
    return place if is_url(place) else f"{place.rstrip('/')}/"


def is_under(uri: str, prefix: str) -> bool:
    return uri == prefix if is_url(prefix) else f"{_plain(uri)}/".startswith(prefix)


def _plain(uri: str) -> str:
    """A local path that is not valid UTF-8 is listed as a file URI."""
    return absolute(uri, Path()).encode(errors="backslashreplace").decode() if uri.startswith("file://") else uri


def path_under(item: Listed, prefix: str) -> str:
    """Under the prefix, or the name alone where the file is itself the place."""
    uri = _plain(item.uri)
    return uri[len(prefix) :] if uri.startswith(prefix) and not is_url(uri) else uri.rpartition("/")[2]


def offer_of(
    item: Listed,
    path: str,
    feed: FeedSettings,
    source: SourceSettings,
    partner: str | None = None,
    table: str | None = None,
) -> Offer:
    try:
        its_partner, its_table = destination(path, source)
    except Unfit as unfit:
        if not (partner and (table or "{table}" not in (source.folders or ""))):
            # Under another fingerprint, so that the file counts as new once a changed pattern fits it.
            item = item._replace(fingerprint=f"{UNFIT}{item.fingerprint}")
            return Offer(item, feed.name, partner or source.partner or item.folder or feed.name, None, str(unfit))
        its_partner, its_table = None, None
    return Offer(item, feed.name, partner or its_partner or feed.name, table or its_table or feed.table)
