"""A folder tree or a file in a SharePoint library or a OneDrive."""

import builtins
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from urllib.parse import quote, unquote

from event_pipeline.errors import PipelineError, few_of
from event_pipeline.settings.sharepoint import SharePointSettings
from event_pipeline.sources.drive.news import News, Wanted
from event_pipeline.sources.drive.place import Place
from event_pipeline.sources.drive.transfer import CHANGED, Refused, explained, streamed
from event_pipeline.sources.drive.tree import item_of
from event_pipeline.sources.listing import Finding, Listed, Polled
from event_pipeline.sources.pages import Pages
from event_pipeline.sources.sharepoint.changes import item_path, update, versions
from event_pipeline.sources.sharepoint.client import Account, Calls, account_for


class SharePoint:
    def __init__(self, settings: SharePointSettings, home: Path) -> None:
        self._account = account_for(settings)
        self._libraries: dict[str, str] = {}

    def at(self, uri: str) -> "SharePointSource":
        return SharePointSource(uri, self._account, self._libraries)


class SharePointSource:
    def __init__(self, uri: str, account: Account, libraries: dict[str, str]) -> None:
        parts = uri.removeprefix("sharepoint://").split("/")
        # A host's name has a dot, and a drive's id has none.
        in_site = len(parts) > 1 and parts[1].lower() in ("sites", "teams", "personal")
        length = 1 if "." not in parts[0] else 4 if in_site else 2
        if len(parts) < length or not all(parts[:length]):
            raise PipelineError(
                f"{uri} names no library. Use sharepoint://DRIVE_ID or sharepoint://HOST/sites/SITE/LIBRARY."
            )
        self._library, self._account, self._libraries = "/".join(parts[:length]), account, libraries
        self._place = Place(f"sharepoint://{self._library}", "/".join(parts[length:]), str.casefold)

    def list(self, quiet_seconds: float = 0) -> Iterator[Listed]:
        """An upload appears only once it is whole, so there is nothing to wait for."""
        return iter(self._news(None, Pages(), bool).files)

    def poll(self, cursor: str | None, pages: Pages, wanted: Wanted = bool) -> Polled:
        """A file that is not `wanted` is reported once it is renamed or moved so that it is."""
        return self._news(cursor, pages, wanted).polled()

    @contextmanager
    def open(self, fingerprint: str) -> Iterator[IO[bytes]]:
        key, version = item_of(fingerprint)
        with Calls(self._account) as calls, explained("it cannot be fetched"):
            path = item_path(self._drive(calls), key)
            entry = calls.get(path)
            if version not in versions(entry):
                raise Refused(CHANGED)
            with streamed(_blocks(calls, path, version, entry.get("cTag"))) as stream:
                yield stream

    def check(self) -> builtins.list[Finding]:
        tried = ["Sign in to Microsoft Graph"]
        try:
            with Calls(self._account) as calls, explained("SharePoint"):
                calls.sign_in()
            tried.append(f"List {self._place.uri} and read its changes")
            if file := min(self.list(), key=lambda file: file.size, default=None):
                tried.append(f"Download {file.uri}")
                with self.open(file.fingerprint) as stream:
                    stream.read(1)
        except PipelineError as error:
            return [*map(Finding, tried[:-1]), Finding(tried[-1], str(error))]
        return [*map(Finding, tried)]

    def _news(self, cursor: str | None, pages: Pages, wanted: Wanted) -> News:
        news = News(self._place, cursor, pages)
        with Calls(self._account) as calls, explained(f"{self._place.uri} cannot be listed"):
            update(calls, self._drive(calls), news.tree, self._place)
        news.gather(wanted)
        return news

    def _drive(self, calls: Calls) -> str:
        if self._library not in self._libraries:
            self._libraries[self._library] = _find(calls, self._library) if "/" in self._library else self._library
        return f"/drives/{quote(self._libraries[self._library], safe='!')}"


def _find(calls: Calls, library: str) -> str:
    """A library has one name on its page, and may have another in its address."""
    host, *site, name = map(unquote, library.split("/"))
    address = quote(host) + (f":/{quote('/'.join(site))}:" if site else "")
    link, names = f"/sites/{address}/drives?$select=id,name,webUrl", []
    while link:
        page = calls.get(link)
        for drive in page["value"]:
            if name.casefold() in (drive["name"].casefold(), unquote(drive["webUrl"].rpartition("/")[2]).casefold()):
                return drive["id"]
            names.append(drive["name"])
        link = page.get("@odata.nextLink", "")
    known = few_of(names, name) or "none that the app may read"
    raise Refused(f"the site has no library named {name}. It has: {known}")


def _blocks(calls: Calls, path: str, version: str, content_tag: str | None) -> Generator[bytes, None, None]:
    yield from calls.download(f"{path}/content")
    # SharePoint rewrites Office files, so their bytes cannot be checked against the hash.
    entry = calls.get(path)
    if version not in versions(entry) or entry.get("cTag") != content_tag:
        raise Refused(CHANGED)
