"""A folder tree or a file in Google Drive."""

import builtins
import hashlib
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from event_pipeline.errors import PipelineError
from event_pipeline.sections.drive import DriveSettings
from event_pipeline.sources.drive_changes import EDITED, Update, as_item, describe
from event_pipeline.sources.drive_client import Account, Calls
from event_pipeline.sources.drive_transfer import CHANGED, Refused, explained, streamed
from event_pipeline.sources.drive_tree import Place, Tree, Wanted, item_of
from event_pipeline.sources.listing import Finding, Listed, Polled

_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class Drive:
    def __init__(self, settings: DriveSettings, home: Path) -> None:
        self._account = Account(settings, home)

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

    def list(self, quiet_seconds: float = 0, known: Mapping[str, str] | None = None) -> Iterator[Listed]:
        """`known` keeps the uris of files that share a name as they were."""
        listing = self._place.listing(self._updated(Tree()), known)
        return (file for file in listing.values() if _is_settled(file, quiet_seconds))

    def poll(self, cursor: str | None, wanted: Wanted = lambda _: True) -> Polled:
        """A file that is not `wanted` is reported once it is renamed or moved so that it is."""
        quiet = self._account.settings.sheets_quiet_seconds
        tree = self._updated(Tree.from_cursor(cursor))
        return self._place.news(tree, lambda file: wanted(file) and _is_settled(file, quiet))

    @contextmanager
    def open(self, fingerprint: str) -> Iterator[IO[bytes]]:
        key, version = item_of(fingerprint)
        with Calls(self._account) as calls, explained("it cannot be fetched"):
            _confirm(calls, key, version)
            with streamed(_blocks(calls, key, version)) as stream:
                yield stream

    def check(self) -> builtins.list[Finding]:
        tried = ["Sign in to Google Drive"]
        try:
            with Calls(self._account) as calls, explained("Google Drive"):
                calls.sign_in()
            tried.append(f"List {self._place.uri} and read its changes")
            tree = self._updated(self._updated(Tree()))
            if file := min(self._place.listing(tree).values(), key=lambda file: file.size, default=None):
                tried.append(f"Download {file.uri}")
                with self.open(file.fingerprint) as stream:
                    stream.read(1)
        except PipelineError as error:
            return [*map(Finding, tried[:-1]), Finding(tried[-1], str(error))]
        return [*map(Finding, tried)]

    def _updated(self, tree: Tree) -> Tree:
        with Calls(self._account) as calls, explained(f"{self._place.uri} cannot be listed"):
            Update(calls, tree, self._place, self._account.settings.follow_shortcuts).run(self._folder)
        return tree


def _is_settled(file: Listed, quiet_seconds: float) -> bool:
    """An upload appears whole, but a Sheet is saved as it is typed."""
    return not item_of(file.fingerprint)[1].startswith(EDITED) or abs(time.time() - file.modified) >= quiet_seconds


def _confirm(calls: Calls, key: str, version: str) -> None:
    item = as_item(describe(calls, key))
    if item is None:
        raise Refused("it was put in the trash after it was listed. Restore it to have it loaded")
    if item.version != version:
        raise Refused(CHANGED)


def _blocks(calls: Calls, key: str, version: str) -> Generator[bytes, None, None]:
    if version.startswith(EDITED):
        request = calls.files.export_media(fileId=key, mimeType=_XLSX)
    else:
        request = calls.files.get_media(fileId=key, supportsAllDrives=True)
    digest = hashlib.md5(usedforsecurity=False)
    for block in calls.download(request):
        digest.update(block)
        yield block
    if not version.startswith("md5-"):
        _confirm(calls, key, version)
    elif version != f"md5-{digest.hexdigest()}":
        raise Refused("its bytes do not match the listed checksum, so it changed or was cut short. Try again later")
