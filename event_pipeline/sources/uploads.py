"""Files that people send through the review page. Their bytes are at hand only while their request lasts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, NamedTuple

from event_pipeline.errors import UnreadableFile
from event_pipeline.sources.listing import Listed

SCHEME = "upload://"


def upload_uri(partner: str, name: str) -> str:
    """The same each time that a partner's file of this name is sent. It is only ever a name, and no place."""
    return f"{SCHEME}{re.sub('[%/]', lambda found: f'%{ord(found[0]):02X}', partner)}/{name}"


class Upload(NamedTuple):
    listed: Listed
    stream: IO[bytes]


class UploadSource:
    def __init__(self, upload: Upload | None) -> None:
        self._upload = upload

    def list(self, quiet_seconds: float = 0) -> Iterator[Listed]:
        if self._upload:
            yield self._upload.listed

    @contextmanager
    def open(self, fingerprint: str) -> Iterator[IO[bytes]]:
        if not self._upload or self._upload.listed.fingerprint != fingerprint:
            # Not SourceUnavailable, since no later try would find them.
            raise UnreadableFile("its upload did not reach the archive. Upload it again.")
        self._upload.stream.seek(0)
        yield self._upload.stream


class Uploads:
    """Those whose requests this process is answering."""

    def __init__(self) -> None:
        self._at_hand: dict[str, Upload] = {}

    def at(self, uri: str) -> UploadSource:
        return UploadSource(self._at_hand.get(uri))

    @contextmanager
    def lent(self, uploads: Sequence[Upload]) -> Iterator[None]:
        """For one partner, one such block may run at a time."""
        self._at_hand.update({each.listed.uri: each for each in uploads})
        try:
            yield
        finally:
            for each in uploads:
                del self._at_hand[each.listed.uri]
