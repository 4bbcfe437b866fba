"""A prefix or an object in S3."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any

from botocore.exceptions import BotoCoreError, ClientError

from event_pipeline.sources.listing import Finding, Listed, SourceUnavailable, is_ignored


class S3Source:
    def __init__(self, uri: str, client: Any) -> None:
        # Keys are taken as written: "?", "#" and "%" mean nothing in them.
        self.bucket, _, self._key = uri.removeprefix("s3://").partition("/")
        self._prefix = self._key if self._key.endswith("/") or not self._key else f"{self._key}/"
        self._uri, self._client = uri, client

    def list(self, quiet_seconds: float = 0) -> Iterator[Listed]:
        """An object appears only once it is whole, so there is nothing to wait for."""
        with explained(f"{self._uri} cannot be listed"):
            for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=self._key):
                yield from (self._listed(item) for item in page.get("Contents", ()) if self.covers(item["Key"]))

    def covers(self, key: str) -> bool:
        if key.endswith("/") or not key:
            return False
        names = key[len(self._prefix) :].split("/")
        return key == self._key or (key.startswith(self._prefix) and not any(map(is_ignored, names)))

    def look_up(self, key: str) -> Listed | None:
        """The object as it is now. A HEAD's time can be coarser than a listing's, which would give two fingerprints."""
        with explained(f"{self._uri} cannot be listed"):
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=key, MaxKeys=1)
            first = next((item for page in pages for item in page.get("Contents", ())), None)
        return self._listed(first) if first and first["Key"] == key else None

    @contextmanager
    def open(self, fingerprint: str) -> Iterator[IO[bytes]]:
        with explained("it cannot be fetched"):
            reply = self._client.get_object(Bucket=self.bucket, Key=self._key, IfMatch=fingerprint.rpartition("@")[0])
            with closing(reply["Body"]) as body:
                yield body

    def check(self) -> Iterator[Finding]:
        try:
            first = next((item for item in self.list() if item.size), None)
        except SourceUnavailable as error:
            yield Finding(f"list {self._uri}", f"{error} The bucket must exist, and allow s3:ListBucket.")
            return
        yield Finding(f"list {self._uri}" + ("" if first else " (it has no file to try reading)"))
        if first:
            try:
                with S3Source(first.uri, self._client).open(first.fingerprint) as stream:
                    stream.read(1)
                yield Finding(f"read a file in {self._uri}")
            except SourceUnavailable as error:
                yield Finding(f"read a file in {self._uri}", f"{error} Allow s3:GetObject, and kms:Decrypt for KMS.")

    def _listed(self, item: dict[str, Any]) -> Listed:
        key, modified = item["Key"], item["LastModified"].timestamp()
        first, slash, _ = key[len(self._prefix) :].partition("/")
        fingerprint, folder = f"{item['ETag']}@{modified:.0f}", first if slash else None
        return Listed(f"s3://{self.bucket}/{key}", fingerprint, item["Size"], modified, folder, key == self._key)


@contextmanager
def explained(what: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        found = error.response["Error"]
        changed = found.get("Code") == "PreconditionFailed"
        cause = "it changed after it was listed" if changed else f"{found.get('Message')} ({found.get('Code')})"
        raise SourceUnavailable(f"{what}: {cause}.") from None
    except BotoCoreError as error:
        raise SourceUnavailable(f"{what}: {error}. Check the AWS credentials, region and endpoint.") from None
