import bz2
import gzip
import io
import zipfile

import pyarrow as pa
import pytest

from event_pipeline.archive.local import Archive
from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.parts import DEEPEST, parts_of
from event_pipeline.schema.formats import FileFormat, Limits
from event_pipeline_tests.readers.spreadsheets import tarred, xlsx, zipped

ONE, TWO = b"name,sold\nAnn,40\n", b"Bo,61\n"
COMPRESSORS = [gzip.compress, bz2.compress, lambda data: pa.compress(data, "zstd", asbytes=True)]
ARCHIVERS = [
    zipped,
    lambda members: zipped(members, zipfile.ZIP_BZIP2),
    lambda members: zipped(members, zipfile.ZIP_LZMA),
    tarred,
    lambda members: tarred(members, "gz"),
    lambda members: COMPRESSORS[2](tarred(members)),
]


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "blobs")


@pytest.fixture
def parts(archive):
    def parts(data, sheet=None, **limits):
        content = archive.store(io.BytesIO(data), len(data), len(data))
        return parts_of(content, "sent", archive, FileFormat(sheet=sheet), Limits(**limits))

    return parts


@pytest.fixture
def unpacked(parts, archive):
    return lambda data: [(one.member, one.fault or archive.path(one.content).read_bytes()) for one in parts(data)]


@pytest.mark.parametrize("data", [ONE, b"", zipped([("[Content_Types].xml", b""), ("word/document.xml", b"<a/>")])])
def test_a_plain_file_or_a_document_is_its_own_part(unpacked, data):
    assert unpacked(data) == [(None, data)]


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_stream_is_read_to_its_last_member(unpacked, compress):
    assert unpacked(compress(ONE) + compress(TWO)) == [(None, ONE + TWO)]


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("pack", ARCHIVERS)
def test_members_keep_distinct_names_and_clutter_is_passed_over(unpacked, pack, tmp_path):
    clutter = [(name, b"x") for name in ("__MACOSX/._a.csv", "may/.DS_Store", ".git/HEAD", "~$a.xlsx")]
    members = [("./may/a.csv", ONE), ("may/a.csv", TWO), ("../../out.csv", ONE), ("in.zip", zipped([("b", TWO)]))]
    expected = [("may/a.csv", ONE), ("may/a.csv (2)", TWO), ("out.csv", ONE), ("in.zip/b", TWO)]
    assert unpacked(pack(clutter + members)) == expected
    assert not [*tmp_path.rglob("out.csv"), *(path for folder in tmp_path.parents for path in folder.glob("out.csv"))]


def test_links_and_folders_are_passed_over(unpacked):
    link = zipfile.ZipInfo("link")
    link.external_attr = 0o120777 << 16
    assert unpacked(zipped([(link, b"a"), ("folder/", b""), ("a", ONE)])) == [("a", ONE)]
    assert unpacked(tarred([("link", "a"), ("a", ONE)])) == [("a", ONE)]


def test_a_bad_member_fails_alone(unpacked):
    members = [("locked", TWO), ("flipped", b"abcdef"), ("cut.gz", gzip.compress(ONE)[:-9]), ("good", ONE)]
    data = bytearray(zipped(members, zipfile.ZIP_STORED).replace(b"abcdef", b"abcdeX"))
    data[data.index(b"PK\x01\x02") + 8] |= 1
    found = dict(unpacked(bytes(data)))
    assert "encrypted" in found["locked"] and "damaged" in found["flipped"] and "cut off" in found["cut.gz"]
    assert found["good"] == ONE


def test_a_cover_sheet_comes_after_the_data(parts):
    book = xlsx({"Cover": [["Exported today"], ["By hand"]], "Data": [["name", "sold"], ["Ann", 40]]})
    assert [one.sheet for one in parts(book)] == ["Data", "Cover"]


def test_a_workbook_gives_its_sheets(parts):
    book = xlsx({"One": [["a"], [1]], "Blank": [], "Two": [["b"], [2]]}, hidden=["Two"])
    assert [(one.member, one.sheet) for one in parts(book)] == [(None, "One"), (None, "Two")]
    assert [(one.member, one.sheet) for one in parts(zipped([("b.xlsx", book)]), "Two")] == [("b.xlsx", "Two")]
    with pytest.raises(UnreadableFile, match='only "One", "Blank", "Two"'):
        parts(book, "Three")


@pytest.mark.parametrize(
    "data",
    [
        *(compress(ONE * 50)[:-5] for compress in COMPRESSORS),
        zipped([("a", ONE)])[:-30],
        xlsx({"One": [["a"]]})[:2000],
        *(tarred([("a", ONE), ("b", TWO)])[:size] for size in (520, 1024, 1100)),
        tarred([("a", ONE)], "gz")[:-4],
    ],
    ids=range(9),
)
def test_a_container_that_is_cut_off_is_refused(parts, data):
    with pytest.raises(UnreadableFile, match="cut off"):
        parts(data)


@pytest.mark.parametrize(
    "data", [gzip.compress(b"", mtime=0), bz2.compress(b""), zipped([]), tarred([(".hidden", ONE)])]
)
def test_an_empty_container_is_refused(parts, data):
    with pytest.raises(UnreadableFile, match="empty"):
        parts(data)


def test_limits_hold_over_the_whole_file(parts):
    flood = COMPRESSORS[2](bytes(2**20))
    assert parts(flood)[0].size == 2**20
    with pytest.raises(UnreadableFile, match="expansion_ratio"):
        parts(flood * 10_000, expansion_ratio=50)
    with pytest.raises(UnreadableFile, match="file_bytes"):
        parts(zipped([("a", flood), ("b", flood)]), file_bytes=2**21)
    with pytest.raises(UnreadableFile, match="archive_members"):
        parts(tarred([(name, zipped([("a", ONE), ("b", TWO)])) for name in "xy"]), archive_members=5)
    nested = ONE
    for _ in range(DEEPEST):
        nested = gzip.compress(nested)
    assert parts(nested)[0].size == len(ONE)
    with pytest.raises(UnreadableFile, match="nested"):
        parts(gzip.compress(nested))
