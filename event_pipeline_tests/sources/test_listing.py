import os

import pytest

from event_pipeline.errors import PipelineError
from event_pipeline.settings import Settings
from event_pipeline.sources.listing import SourceUnavailable
from event_pipeline.sources.registry import Sources
from event_pipeline_tests.homes import sales


@pytest.fixture(params=["local", "s3"])
def place(request, tmp_path):
    """A watched place's URI, and a way to put a file there."""
    if request.param == "s3":
        drops = request.getfixturevalue("bucket")
        drops.put_object(Key="inbound/other.csv", Body=b"beside the prefix")
        return f"s3://{drops.name}/in", lambda name, body: drops.put_object(Key=f"in/{name}", Body=body)

    def put(name, body):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(body)

    return str(tmp_path / "in"), put


def test_only_finished_files_are_listed(place, tmp_path):
    uri, put = place
    for name in ("acme/2025/März 1+a%20b#?.csv", "top.csv", ".a.csv", "a.csv.part", "~$a.xlsx", ".git/a", "_SUCCESS"):
        put(name, name.encode())

    listing = sorted(Sources(Settings(home=tmp_path)).at(uri, tmp_path).list())

    assert [(item.uri, item.folder) for item in listing] == [
        (f"{uri}/acme/2025/März 1+a%20b#?.csv", "acme"),
        (f"{uri}/top.csv", None),
    ]
    with Sources(Settings(home=tmp_path)).at(listing[0].uri, tmp_path).open(listing[0].fingerprint) as stream:
        assert stream.read().decode() == "acme/2025/März 1+a%20b#?.csv"


def test_other_bytes_than_those_listed_are_refused(place, tmp_path):
    uri, put = place
    put("a.csv", b"one")
    [item] = Sources(Settings(home=tmp_path)).at(uri, tmp_path).list()
    put("a.csv", b"another")

    with (
        pytest.raises(SourceUnavailable, match="changed"),
        Sources(Settings(home=tmp_path)).at(item.uri, tmp_path).open(item.fingerprint) as stream,
    ):
        stream.read()


def test_a_file_still_being_written_is_left_alone(tmp_path):
    (tmp_path / "a.csv").write_text("a")
    os.utime(tmp_path / "a.csv", (1e9, 1e9))

    assert list(Sources(Settings(home=tmp_path)).at(".", tmp_path).list(quiet_seconds=600)) == []


def test_a_link_in_a_drop_folder_is_not_followed(tmp_path):
    (tmp_path / "private.csv").write_text("a")
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "link.csv").symlink_to(tmp_path / "private.csv")

    assert list(Sources(Settings(home=tmp_path)).at("in", tmp_path).list()) == []


def test_a_name_that_is_not_utf8_loads(home):
    folder = home.write(os.fsdecode(b"in/caf\xe9.csv"), sales(1, 2)).parent

    [receipt] = home.ingest(folder, yes=True)

    assert (receipt.status, receipt.file.endswith("caf%E9.csv")) == ("loaded", True)


@pytest.mark.usefixtures("bucket")
@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("s3://no-such-bucket/in", "NoSuchBucket"),
        ("missing.csv", "No such file"),
        ("ftp://host/a", "not a kind of source"),
    ],
)
def test_a_place_that_is_not_there_is_named(tmp_path, uri, message):
    with pytest.raises(PipelineError, match=message):
        list(Sources(Settings(home=tmp_path)).at(uri, tmp_path).list())
