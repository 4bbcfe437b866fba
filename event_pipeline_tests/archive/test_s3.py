import hashlib
import io
import zipfile

import pytest
from botocore.exceptions import EndpointConnectionError

from event_pipeline.archive.s3 import ArchiveUnavailable, S3Archive
from event_pipeline.core.views.tables import connect
from event_pipeline.errors import UnreadableFile
from event_pipeline.ops.verify import runner
from event_pipeline_tests.clusters import keys, storage_in
from event_pipeline_tests.homes import TABLE, sales


@pytest.fixture
def opened(bucket, tmp_path):
    return lambda cache_bytes=2**20, prefix="/raw": S3Archive(f"s3://{bucket.name}{prefix}", tmp_path, cache_bytes)


@pytest.fixture
def in_s3(home, bucket):
    home.configure(storage=storage_in(bucket, "lake"))
    return home


def store(archive, data):
    return archive.store(io.BytesIO(data), len(data), 2**30)


def key_of(text):
    content = hashlib.sha256(text.encode()).hexdigest()
    return f"lake/archive/{content[:2]}/{content}"


def copies(folder):
    return {path.name for path in folder.rglob("copies-*/" + "?" * 64)}


@pytest.mark.parametrize(("prefix", "size"), [("", 0), ("/raw/", 5), ("/a b/c", 9 * 2**20)])
def test_another_process_reads_what_was_stored(opened, prefix, size):
    content = store(opened(prefix=prefix), data := b"x" * size)
    other = opened(prefix=prefix)
    assert other.contents() == {content} == {hashlib.sha256(data).hexdigest()}
    assert other.path(content).read_bytes() == data


def test_the_cache_is_bounded_and_spares_what_is_being_read(opened, tmp_path):
    archive = opened(cache_bytes=250)
    read = archive.path(first := store(archive, b"r" * 100))
    others = [store(archive, bytes([n]) * 100) for n in range(5)]
    assert copies(tmp_path) == {first, others[-1]}
    del read
    assert archive.path(others[0]).read_bytes() == bytes(100)
    assert copies(tmp_path) == {others[0], others[-1]}
    del archive
    assert not copies(tmp_path)


def test_a_dead_process_leaves_no_copies_for_long(opened, tmp_path):
    (left := tmp_path / "copies-dead").mkdir()
    (left / ("a" * 64)).write_text("rows")
    living = opened()
    content = store(living, b"rows")
    opened()
    assert copies(tmp_path) == {content}


def test_lost_or_changed_bytes_are_never_handed_out(opened, bucket):
    content = store(opened(), b"rows")
    blob = bucket.Object(f"raw/{content[:2]}/{content}")
    blob.put(Body=b"other")
    with pytest.raises(UnreadableFile, match="have changed"):
        opened().path(content)
    blob.delete()
    with pytest.raises(UnreadableFile, match="missing from the archive"):
        opened().path(content)


def test_a_wrong_bucket_is_not_taken_for_lost_bytes(bucket, tmp_path):
    archive = S3Archive("s3://misspelt/raw", tmp_path, 0)
    for ask in (archive.path, lambda content: archive.fault(content, deep=False)):
        with pytest.raises(ArchiveUnavailable, match=r"^The archive s3://misspelt/raw cannot be used: .*NoSuchBucket"):
            ask("a" * 64)


def test_forgetting_reaches_versions_uploads_and_other_caches(opened, bucket, tmp_path):
    bucket.Versioning().enable()
    other = opened()
    kept, gone, hidden = (store(other, data) for data in (b"kept", b"gone", b"hidden"))
    other.discard(hidden)
    bucket.Object(f"raw/{gone[:2]}/{gone}").initiate_multipart_upload()
    bucket.put_object(Key="raw/notes.txt", Body=b"not ours")
    opened().erase({gone, hidden})
    assert {version.key for version in bucket.object_versions.all()} == {f"raw/{kept[:2]}/{kept}", "raw/notes.txt"}
    assert not list(bucket.multipart_uploads.all())
    assert copies(tmp_path) == {kept}


@pytest.mark.parametrize("failing_upload", [1, 2])
def test_the_ledger_names_no_blob_before_s3_has_it(in_s3, monkeypatch, failing_upload):
    with zipfile.ZipFile(path := in_s3.write("a.zip", ""), "w") as packed:
        packed.writestr("a.csv", sales(1, 5))
    client, uploads = in_s3.pipeline.archive._client, []
    put = client.put_object

    def flaky(**request):
        uploads.append(request)
        if len(uploads) == failing_upload:
            raise EndpointConnectionError(endpoint_url="the bucket")
        return put(**request)

    monkeypatch.setattr(client, "put_object", flaky)
    with pytest.raises(ArchiveUnavailable):
        in_s3.ingest(path, yes=True)
    assert not runner.verify(in_s3.pipeline).faults
    assert [receipt.status for receipt in in_s3.ingest(path, yes=True)] == ["loaded"]


def test_verify_looks_past_the_cache_and_repairs_the_bucket(in_s3, bucket):
    for name, text in (("a.csv", sales(1, 5)), ("b.csv", sales(6, 5))):
        in_s3.load(name, text)
    bucket.Object(key_of(sales(1, 5))).delete()
    bucket.Object(key_of(sales(6, 5))).put(Body=b"other")
    assert [len(runner.verify(in_s3.pipeline, deep=deep).faults) for deep in (False, True)] == [1, 2]
    runner.repair(in_s3.pipeline, deep=True)
    assert not runner.verify(in_s3.pipeline, deep=True).faults
    assert bucket.Object(key_of(sales(6, 5))).get()["Body"].read().decode() == sales(6, 5)


def test_a_partner_is_loaded_queried_and_forgotten_in_s3(in_s3, bucket):
    in_s3.load("a.csv", sales(1, 5))
    in_s3.load("b.csv", sales(6, 5), partner="gone")
    sql = f"SELECT count(*) FROM {TABLE}"
    assert connect(in_s3.pipeline, sql).sql(sql).fetchone() == (10,)
    in_s3.approve(in_s3.forget("gone"))
    assert in_s3.send("again.csv", sales(6, 5), partner="gone").status == "rejected"
    in_s3.load("c.csv", sales(11, 5))
    assert {item.key for item in bucket.objects.filter(Prefix="lake/archive")} == {key_of(sales(n, 5)) for n in (1, 11)}
    assert len([key for key in keys(bucket) if key.endswith(".parquet")]) == 2
    assert key_of(sales(6, 5))[-64:] not in copies(in_s3.path)
    assert not list(in_s3.path.rglob("*.parquet"))
