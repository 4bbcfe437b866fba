"""A file published at a URL. Its fingerprint is the hash of its bytes, since servers' validators are often wrong."""

import hashlib
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from email.utils import parsedate_to_datetime
from http.client import HTTPResponse, IncompleteRead
from pathlib import Path
from typing import IO

from event_pipeline.settings.sources import SourceSettings
from event_pipeline.sources import url_requests
from event_pipeline.sources.listing import Finding, Listed, Polled, SourceUnavailable
from event_pipeline.sources.pages import Pages

DOWNLOAD_SECONDS = 900
KEPT_SECONDS = 3600
_BLOCK = 2**20


class UrlSource:
    """A download waits in `downloads` until it has been read, since a second request may be given other bytes."""

    def __init__(self, source: SourceSettings, downloads: Path, max_bytes: int) -> None:
        self._source, self._downloads, self._max_bytes = source, downloads, max_bytes

    def list(self, quiet_seconds: float = 0) -> Iterator[Listed]:
        yield from self.poll(None, Pages()).files

    def poll(self, cursor: str | None, pages: Pages, wanted: Callable[[Listed], bool] = bool) -> Polled:
        last, conditions = json.loads(cursor) if cursor else (None, {})
        self._clear_unopened()
        with self._get(conditions) as reply:
            if cursor and reply.status == 304:
                return Polled([], cursor)
            digest, size = self._download(reply, unless=last)
        found = [] if digest == last else [Listed(self._source.uri, digest, size, time.time(), named=True)]
        return Polled(found, json.dumps([digest, _conditions(reply)]), is_held_here=True)

    @contextmanager
    def open(self, fingerprint: str) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            try:
                stream: IO[bytes] = stack.enter_context(self._kept(fingerprint).open("rb"))
            except FileNotFoundError:
                stream = stack.enter_context(tempfile.TemporaryFile())
                with self._get({}) as reply:
                    digest = self._copy(reply, stream)
                if digest != fingerprint:
                    raise SourceUnavailable("it changed after it was listed.") from None
                stream.seek(0)
            yield stream
        self._kept(fingerprint).unlink(missing_ok=True)

    def check(self) -> Iterator[Finding]:
        try:
            with self._get({}) as reply:
                reply.read(1)
            yield Finding(f"fetch {self._source.uri}")
        except SourceUnavailable as error:
            yield Finding(f"fetch {self._source.uri}", str(error))

    def _get(self, conditions: Mapping[str, str]) -> AbstractContextManager[HTTPResponse]:
        source = self._source
        assert source.full_url
        headers = {name: value.get_secret_value() for name, value in source.headers.items()}
        what = f"{source.uri} cannot be fetched"
        return url_requests.get(source.full_url.get_secret_value(), headers, conditions, what)

    def _download(self, reply: HTTPResponse, unless: str | None) -> tuple[str, int]:
        self._downloads.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(dir=self._downloads)
        try:
            with os.fdopen(handle, "wb") as copy:
                digest, size = self._copy(reply, copy), copy.tell()
            if digest != unless:
                Path(name).replace(self._kept(digest))
        finally:
            Path(name).unlink(missing_ok=True)
        return digest, size

    def _copy(self, reply: HTTPResponse, copy: IO[bytes]) -> str:
        digest, deadline = hashlib.sha256(), time.monotonic() + DOWNLOAD_SECONDS
        while block := reply.read1(_BLOCK):
            digest.update(block)
            copy.write(block)
            if copy.tell() + (reply.length or 0) > self._max_bytes:
                raise SourceUnavailable(f"it is larger than the limit of {self._max_bytes:,} bytes (limits.file_bytes)")
            if time.monotonic() > deadline:
                raise SourceUnavailable(f"the download took more than {DOWNLOAD_SECONDS} s")
        if reply.length:
            raise IncompleteRead(b"")
        return digest.hexdigest()

    def _kept(self, digest: str) -> Path:
        return self._downloads / hashlib.sha256(f"{self._source.uri} {digest}".encode()).hexdigest()

    def _clear_unopened(self) -> None:
        for path in self._downloads.glob("*"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                    path.unlink()


def _conditions(reply: HTTPResponse) -> dict[str, str]:
    headers = reply.headers
    if (tag := headers.get("ETag")) and tag.isprintable():
        return {"If-None-Match": tag}
    with suppress(TypeError, ValueError):
        # A file fetched in the second when it was written may change again under the same time.
        if parsedate_to_datetime(headers["Date"]) > parsedate_to_datetime(headers["Last-Modified"]):
            return {"If-Modified-Since": headers["Last-Modified"]}
    return {}
