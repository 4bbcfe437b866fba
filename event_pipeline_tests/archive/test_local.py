import hashlib
import io
import os

import pytest

from event_pipeline.archive import blob_checks
from event_pipeline.archive.local import Archive
from event_pipeline.archive.s3 import S3Archive
from event_pipeline.errors import UnreadableFile

SMALL, LARGE = b"rows\n", b"rows\n" * blob_checks.ALWAYS_HASHED_BYTES


def store(archive, data):
    return archive.store(io.BytesIO(data), len(data), 2**30)


def overwrite(path):
    """In place, at the same size and with the same modified time."""
    before = path.stat()
    while True:
        with path.open("r+b") as blob:
            blob.write(b"x")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        if path.stat().st_ctime_ns != before.st_ctime_ns:
            return


@pytest.fixture
def hashings(monkeypatch):
    done, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *given: done.append(given) or file_digest(*given))
    return done


@pytest.mark.parametrize("data", [SMALL, LARGE], ids=["small", "large"])
@pytest.mark.parametrize("damage", [overwrite, lambda path: os.truncate(path, 2), os.unlink])
def test_damage_after_a_check_is_noticed_and_the_same_bytes_heal_it(tmp_path, data, damage):
    archive = Archive(tmp_path)
    damage(archive.path(content := store(archive, data)))
    with pytest.raises(UnreadableFile, match=f"the archive .*{content}.* by no fault of the file"):
        archive.path(content)
    store(archive, data)
    assert archive.path(content).read_bytes() == data

    damage(archive.path(content))
    with archive.scratch() as scratch:
        archive.adopt(scratch, [store(scratch, data)])
    assert archive.path(content).read_bytes() == data


def test_bytes_just_stored_are_not_hashed_again_until_some_minutes_have_passed(tmp_path, hashings, monkeypatch):
    archive = Archive(tmp_path)
    with archive.scratch() as scratch:
        archive.adopt(scratch, [content := store(scratch, LARGE)])
    archive.path(content)
    assert not hashings
    with monkeypatch.context() as patch:
        later = blob_checks.monotonic() + blob_checks.REUSED_SECONDS
        patch.setattr(blob_checks, "monotonic", lambda: later)
        archive.path(content)
        archive.path(content)
    assert len(hashings) == 1


def test_a_deep_check_relies_on_no_earlier_one_and_overrules_it(tmp_path, monkeypatch):
    monkeypatch.setattr(blob_checks, "_stamp", lambda content, status: (content, tmp_path))  # rot leaves no trace
    archive = Archive(tmp_path)
    overwrite(archive.path(content := store(archive, LARGE)))
    assert archive.fault(content, deep=True) == "corrupt"
    with pytest.raises(UnreadableFile, match="have changed"):
        archive.path(content)


@pytest.mark.parametrize("data", [SMALL, LARGE], ids=["small", "large"])
def test_a_damaged_local_copy_is_fetched_from_s3_again(bucket, tmp_path, data):
    archive = S3Archive(f"s3://{bucket.name}", tmp_path, 2**20)
    overwrite(archive.path(content := store(archive, data)))
    assert archive.path(content).read_bytes() == data


def test_the_same_bytes_heal_an_object_in_s3(bucket, tmp_path):
    archive = S3Archive(f"s3://{bucket.name}", tmp_path, 2**20)
    content = store(archive, SMALL)
    (blob := bucket.Object(f"{content[:2]}/{content}")).put(Body=b"other")
    store(archive, SMALL)
    assert blob.get()["Body"].read() == SMALL
