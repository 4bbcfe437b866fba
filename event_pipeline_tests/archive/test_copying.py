import errno
import hashlib
import io
import os
import random
import sys

import pytest

from event_pipeline.archive import copying, local
from event_pipeline.errors import UnreadableFile

DATA = random.Random(0).randbytes(100_500)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(copying, "BLOCK", 1000)
    monkeypatch.setattr(copying, "_UNAIDED_BYTES", 3000)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "sent").write_bytes(DATA)
    with (tmp_path / "sent").open("rb", buffering=0) as stream:
        yield stream


def test_a_large_file_is_archived_whole_and_a_failed_sync_is_not_lost(tmp_path, monkeypatch):
    blobs, data = local.Archive(tmp_path), DATA
    content = blobs.store(io.BytesIO(data), len(data), len(data))
    assert content == hashlib.sha256(data).hexdigest()
    assert blobs.path(content).read_bytes() == data

    faults = [OSError("lost write")]

    def sync(_):
        if faults:
            raise faults.pop()

    monkeypatch.setattr("os.fsync", sync)
    with pytest.raises(OSError, match="lost write"):
        blobs.store(io.BytesIO(data[1:]), len(data), len(data))
    assert blobs.contents() == {content}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux sends from file to file")
@pytest.mark.parametrize("calls_that_work", [0, 7, 1000])
def test_a_local_file_is_whole_however_much_of_it_the_kernel_copies(tmp_path, file, monkeypatch, calls_that_work):
    send, sent = os.sendfile, []

    def faltering(copy, source, offset, count):
        if len(sent) == calls_that_work:
            raise OSError(errno.EINVAL, "not on this file system")
        sent.append(send(copy, source, offset, count - 1))
        return sent[-1]

    monkeypatch.setattr(os, "sendfile", faltering)
    blobs = local.Archive(tmp_path / "archive")
    content = blobs.store(file, len(DATA), len(DATA))
    assert sum(sent) == min(999 * calls_that_work, len(DATA))
    assert content == hashlib.sha256(DATA).hexdigest()
    assert blobs.path(content).read_bytes() == DATA


def test_a_local_file_that_has_grown_past_the_limit_is_refused(tmp_path, file):
    blobs = local.Archive(tmp_path / "archive")
    with pytest.raises(UnreadableFile, match="larger than the limit of 50,000 bytes"):
        blobs.store(file, 40_000, 50_000)
    assert blobs.contents() == set()
