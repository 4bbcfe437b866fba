"""The archive on S3, laid out as on disk. Readers get local copies."""

import errno
import hashlib
import re
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any

from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError

from event_pipeline.archive.blob_cache import BlobCache
from event_pipeline.archive.copying import BLOCK
from event_pipeline.archive.local import Archive, OnDamage
from event_pipeline.s3_stores import suit_store

_BLOB = re.compile(r"[0-9a-f]{2}/([0-9a-f]{64})")
_MAX_DELETED = 1000
_ONE_PUT_BYTES = 8 * 2**20


class ArchiveUnavailable(OSError):
    """Like a failing disk, it is no fault of any file."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.errno = errno.EIO  # unpacking takes an OSError without one for a damaged file


def connect() -> Any:
    from boto3 import Session
    from botocore.config import Config

    suit_store()
    return Session().client("s3", config=Config(connect_timeout=10, retries={"mode": "standard"}))


class S3Archive(Archive):
    def __init__(
        self, uri: str, cache_folder: Path, cache_bytes: int, client: Any = None, on_damage: OnDamage | None = None
    ) -> None:
        self._uri = uri.rstrip("/")
        self._bucket, _, self._prefix = f"{self._uri}/".removeprefix("s3://").partition("/")
        self._client = client or connect()
        self._cache = BlobCache(cache_folder, cache_bytes)
        super().__init__(self._cache.folder, on_damage=on_damage)
        self._unannounced = cache_folder / "unannounced"

    def close(self) -> None:
        self._client.close()

    def store(self, stream: IO[bytes], listed_size: int, max_bytes: int) -> str:
        """It returns once S3 has the whole blob."""
        with self.scratch() as scratch:
            content = scratch.store(stream, listed_size, max_bytes)
            self.adopt(scratch, [content])
        return content

    def adopt(self, scratch: Archive, contents: Collection[str]) -> None:
        for content in contents:
            blob = scratch.path(content)
            if (fault := self.fault(content, deep=True)) == "missing":
                self._mark_unannounced(content)
            if fault:
                self._upload(blob, self._key(content))
            self._cache.put(content, blob)

    def fault(self, content: str, deep: bool) -> str | None:
        """About the object in S3, whatever the cache has."""
        with self._explained():
            found = self._ask(self._client.get_object if deep else self._client.head_object, content)
            if found is None:
                return "missing"
            if not deep:
                return None
            digest = hashlib.sha256()
            with closing(found["Body"]) as body:
                while block := body.read(BLOCK):
                    digest.update(block)
        return None if digest.hexdigest() == content else "corrupt"

    def location(self, content: str) -> str:
        return f"s3://{self._bucket}/{self._key(content)}"

    def discard(self, content: str) -> None:
        with self._explained():
            self._client.delete_object(Bucket=self._bucket, Key=self._key(content))
        (self._unannounced / content).unlink(missing_ok=True)

    def contents(self, with_history: bool = False) -> set[str]:
        listing = ("list_object_versions", "Versions") if with_history else ("list_objects_v2", "Contents")
        with self._explained():
            return {content for content, _ in self._listed(*listing)}

    def erase(self, contents: Collection[str]) -> None:
        """Earlier versions, unfinished uploads and this machine's copies go too. Other keys are left alone."""
        with self._explained():
            versions = self._listed("list_object_versions", "Versions", "DeleteMarkers")
            doomed = iter([{"Key": v["Key"], "VersionId": v["VersionId"]} for c, v in versions if c in contents])
            while some := list(islice(doomed, _MAX_DELETED)):
                answer = self._client.delete_objects(Bucket=self._bucket, Delete={"Objects": some, "Quiet": True})
                for refused in answer.get("Errors", ()):
                    raise ArchiveUnavailable(
                        f"s3://{self._bucket}/{refused['Key']} cannot be deleted: {refused.get('Message')}. "
                        "Check the bucket's policy and object locks."
                    )
            for upload in (each for c, each in self._listed("list_multipart_uploads", "Uploads") if c in contents):
                self._client.abort_multipart_upload(Bucket=self._bucket, Key=upload["Key"], UploadId=upload["UploadId"])
        self._cache.erase(contents)
        super().erase(contents)

    def _checked(self, content: str) -> Path | str:
        """The copy stays for as long as the returned object is referred to."""
        if cached := self._cache.get(content):
            return cached
        with self.scratch() as scratch, self._explained():
            if (found := self._ask(self._client.get_object, content)) is None:
                return "missing"
            with closing(found["Body"]) as body:
                if scratch.store(body, found["ContentLength"], found["ContentLength"]) != content:
                    return "corrupt"
            return self._cache.put(content, scratch.path(content))

    def _upload(self, blob: Path, key: str) -> None:
        with self._explained(), blob.open("rb") as stream:
            if blob.stat().st_size < _ONE_PUT_BYTES:
                self._client.put_object(Bucket=self._bucket, Key=key, Body=stream)
            else:
                self._client.upload_fileobj(stream, self._bucket, key)

    def _ask(self, request: Any, content: str) -> Any:
        try:
            return request(Bucket=self._bucket, Key=self._key(content))
        except ClientError as error:
            if error.response["Error"]["Code"] in ("404", "NoSuchKey") and self._has_bucket:
                return None
            raise

    @cached_property
    def _has_bucket(self) -> bool:
        """Raises if not. The answer to a HEAD does not say whether the key or the bucket is missing."""
        return bool(self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1))

    def _listed(self, operation: str, *kinds: str) -> Iterator[tuple[str, Any]]:
        for page in self._client.get_paginator(operation).paginate(Bucket=self._bucket, Prefix=self._prefix):
            for item in (item for kind in kinds for item in page.get(kind, ())):
                if blob := _BLOB.fullmatch(item["Key"], len(self._prefix)):
                    yield blob[1], item

    def _key(self, content: str) -> str:
        return f"{self._prefix}{content[:2]}/{content}"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, Boto3Error) as error:
            raise ArchiveUnavailable(
                f"The archive {self._uri} cannot be used: {str(error).rstrip('.')}. "
                "Check storage.archive and the AWS credentials."
            ) from None
