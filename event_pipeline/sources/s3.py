"""A prefix or an object in S3."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any

from botocore.exceptions import BotoCoreError, ClientError

from event_pipeline.sources.listing import Listed, SourceUnavailable, is_ignored


class S3Source:
    def __init__(self, uri: str, client: Any) -> None:
        # Keys are taken as written: "?", "#" and "%" mean nothing in them.
        self._bucket, _, self._key = uri.removeprefix("s3://").partition("/")
        self._uri, self._client = uri, client

    def list(self, quiet_seconds: float = 0) -> Iterator[Listed]:
        """An object appears only once it is whole, so there is nothing to wait for."""
        prefix = self._key if self._key.endswith("/") or not self._key else f"{self._key}/"
        with _explained(f"{self._uri} cannot be listed"):
            for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=self._key):
                for item in page.get("Contents", ()):
                    key = item["Key"]
                    if key.endswith("/"):
                        continue
                    parts = key[len(prefix) :].split("/")
                    if key == self._key:
                        yield self._listed(item, None)._replace(named=True)
                    elif key.startswith(prefix) and not any(map(is_ignored, parts)):
                        yield self._listed(item, parts[0] if len(parts) > 1 else None)

    @contextmanager
    def open(self, fingerprint: str) -> Iterator[IO[bytes]]:
        with _explained("it cannot be fetched"):
            reply = self._client.get_object(Bucket=self._bucket, Key=self._key, IfMatch=fingerprint.rpartition("@")[0])
            with closing(reply["Body"]) as body:
                yield body

    def _listed(self, item: dict[str, Any], folder: str | None) -> Listed:
        modified = item["LastModified"].timestamp()
        return Listed(
            f"s3://{self._bucket}/{item['Key']}", f"{item['ETag']}@{modified:.0f}", item["Size"], modified, folder
        )


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        found = error.response["Error"]
        changed = found.get("Code") == "PreconditionFailed"
        cause = "it changed after it was listed" if changed else f"{found.get('Message')} ({found.get('Code')})"
        raise SourceUnavailable(f"{what}: {cause}.") from None
    except BotoCoreError as error:
        raise SourceUnavailable(f"{what}: {error}. Check the AWS credentials, region and endpoint.") from None
