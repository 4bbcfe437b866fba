"""A folder tree or a file in Google Drive."""

import builtins
import hashlib
import io
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from event_pipeline.errors import PipelineError
from event_pipeline.settings.drive import DriveSettings
from event_pipeline.sources.drive.changes import EDITED, Update, confirm
from event_pipeline.sources.drive.client import Account, Calls, account_for
from event_pipeline.sources.drive.news import News, Wanted
from event_pipeline.sources.drive.place import Place
from event_pipeline.sources.drive.sheets import export, lacks_digest, with_digest
from event_pipeline.sources.drive.transfer import Refused, explained, streamed
from event_pipeline.sources.drive.tree import Tree, item_of
from event_pipeline.sources.listing import Finding, Listed, Polled
from event_pipeline.sources.pages import Pages

_EXPORTING_SECONDS = 10  # of one poll; further Sheets wait for the next


class Drive:
    def __init__(self, settings: DriveSettings, home: Path) -> None:
        self._account = account_for(settings, home)

    def at(self, uri: str) -> "DriveSource":
        return DriveSource(uri, self._account)


class DriveSource:
    def __init__(self, uri: str, account: Account) -> None:
        self._folder, _, path = uri.removeprefix("gdrive://").partition("/")
        if not self._folder:
            raise PipelineError(
                f"{uri} names no folder. Use gdrive://FOLDER_ID, with the id from the folder's address."
            )
        self._place, self._account = Place(f"gdrive://{self._folder}", path), account

    def list(self, quiet_seconds: float = 0) -> Iterator[Listed]:
        return iter(self._news(None, Pages(), bool, quiet_seconds, float("inf")).files)

    def poll(self, cursor: str | None, pages: Pages, wanted: Wanted = bool) -> Polled:
        """A file that is not `wanted` is reported once it is renamed or moved so that it is."""
        quiet_seconds = self._account.settings.sheets_quiet_seconds
        return self._news(cursor, pages, wanted, quiet_seconds, _EXPORTING_SECONDS).polled()

    @contextmanager
    def open(self, fingerprint: str) -> Iterator[IO[bytes]]:
        key, version = item_of(fingerprint)
        with Calls(self._account) as calls, explained("it cannot be fetched"):
            is_sheet = version.startswith(EDITED)
            confirm(calls, key, None if is_sheet else version)
            with (
                io.BytesIO(export(calls, key, version))
                if is_sheet
                else streamed(_blocks(calls, key, version)) as stream
            ):
                yield stream

    def check(self) -> builtins.list[Finding]:
        tried = ["Sign in to Google Drive"]
        try:
            with Calls(self._account) as calls, explained("Google Drive"):
                calls.sign_in()
                tried.append(f"List {self._place.uri} and read its changes")
                news = News(self._place, None, Pages())
                self._update(calls, news.tree)
                self._update(calls, news.tree)  # only the second time reads the changes
            news.gather(bool)
            if file := min(news.files, key=lambda file: file.size, default=None):
                tried.append(f"Download {file.uri}")
                with self.open(file.fingerprint) as stream:
                    stream.read(1)
        except PipelineError as error:
            return [*map(Finding, tried[:-1]), Finding(tried[-1], str(error))]
        return [*map(Finding, tried)]

    def _news(
        self, cursor: str | None, pages: Pages, wanted: Wanted, quiet_seconds: float, exporting_seconds: float
    ) -> News:
        news, sheets = News(self._place, cursor, pages, keeps_neighbours=True), dict[str, Listed]()

        def is_ready(file: Listed) -> bool:
            key, version = item_of(file.fingerprint)
            if (is_wanted := wanted(file)) and lacks_digest(version):
                sheets[key] = file
            return is_wanted and not lacks_digest(version)

        with Calls(self._account) as calls:
            self._update(calls, news.tree)
            news.gather(is_ready)
            # An upload appears whole, but a Sheet is saved as it is typed.
            due = [key for key, file in sheets.items() if abs(time.time() - file.modified) >= quiet_seconds]
            digested = _digest_sheets(calls, news.tree, due, exporting_seconds)
        if digested:
            news.gather(is_ready)
        news.tree.waiting = sheets.keys() - digested
        return news

    def _update(self, calls: Calls, tree: Tree) -> None:
        with explained(f"{self._place.uri} cannot be listed"):
            Update(calls, tree, self._place, self._account.settings.follow_shortcuts).run(self._folder)


def _digest_sheets(calls: Calls, tree: Tree, keys: list[str], seconds: float) -> set[str]:
    """Returns those that there was time for."""
    deadline, done = time.monotonic() + seconds, set()
    sheets = [(key, kept) for key in keys if (kept := tree.kept(key))]
    for key, (item, reported, _) in sorted(sheets, key=lambda sheet: sheet[1].item.modified):
        tree.put(key, item._replace(version=with_digest(calls, key, item.version, reported or "")))
        done.add(key)
        if time.monotonic() >= deadline:
            break
    return done


def _blocks(calls: Calls, key: str, version: str) -> Generator[bytes, None, None]:
    digest = hashlib.md5(usedforsecurity=False)
    for block in calls.download(calls.files.get_media(fileId=key, supportsAllDrives=True)):
        digest.update(block)
        yield block
    if not version.startswith("md5-"):
        confirm(calls, key, version)
    elif version != f"md5-{digest.hexdigest()}":
        raise Refused("its bytes do not match the listed checksum, so it changed or was cut short. Try again later")
