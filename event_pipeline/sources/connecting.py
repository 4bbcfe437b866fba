"""Finds the source behind a path or URI."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import unquote_to_bytes

from event_pipeline.errors import PipelineError
from event_pipeline.sources.listing import Source
from event_pipeline.sources.local import LocalSource


def _default_s3_client() -> Any:
    import boto3
    from botocore.config import Config

    return boto3.client("s3", config=Config(connect_timeout=10, retries={"mode": "standard"}))


class Sources:
    def __init__(self, make_s3_client: Callable[[], Any] | None = None) -> None:
        self._make_s3_client = make_s3_client or _default_s3_client
        self._s3_client: Any = None
        self._lock = Lock()

    def at(self, uri: str, base: Path) -> Source:
        """A relative path starts from `base`."""
        if uri.startswith("s3://"):
            from event_pipeline.sources.s3 import S3Source

            with self._lock:
                self._s3_client = self._s3_client or self._make_s3_client()
            return S3Source(uri, self._s3_client)
        return LocalSource(Path(absolute(uri, base)))


def absolute(uri: str, base: Path) -> str:
    """One spelling for each place."""
    if uri.startswith("s3://"):
        return uri
    if uri.startswith("file://"):
        return os.fsdecode(unquote_to_bytes(uri.removeprefix("file://")))
    if re.match(r"[a-zA-Z][\w+.-]*://", uri):
        raise PipelineError(f"{uri.partition(':')[0]}:// is not a kind of source. Use a path or s3://bucket/prefix.")
    return str((base / Path(uri).expanduser()).resolve())
