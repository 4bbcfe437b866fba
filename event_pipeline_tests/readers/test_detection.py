import gzip
import random

import pyarrow as pa
import pyarrow.orc
import pytest

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.detection import open_file
from event_pipeline.schema.formats import FileFormat, Limits
from event_pipeline_tests.readers.outcome import Outcome


def orc_file():
    sink = pa.BufferOutputStream()
    pyarrow.orc.write_table(pa.table({"label": ["Mug", "Jug"]}), sink)
    return sink.getvalue().to_pybytes()


REFUSED = [
    (b"", "empty"),
    ("\ufeff \n\n", "empty"),
    (",,\n,,\n", "empty"),
    (bytes(4000), "binary"),
    *((random.Random(seed).randbytes(3000), "binary") for seed in range(4)),
    (gzip.compress(b"a,b\n1,2\n"), "gzip"),
    (b"?" + orc_file()[1:], "binary"),
    ("<!DOCTYPE html><html>Sign in</html>", "web page"),
    ("a,b,c\n1,2,3\n4,5", "cut off.*line 3"),
    ('a,b\n1,2\n3,"half a', "cut off.*line 3"),
    ('a,b\n1,2\n3,"half\nof', "cut off"),
    ("a,b\n1,2\n".encode("utf-16")[:-1], "cut off"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_file_that_cannot_be_read_names_the_cause(read, content, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        ("a,b\n" + "1,2\n" * 30, "file_bytes"),
        (",".join(f"c{n}" for n in range(101)) + "\n", "columns"),
        (",".join(["1.5"] * 300) + "\n", "columns"),
        ("a,b\n1," + "x" * 101 + "\n", "field_bytes"),
        ('a,b\n1,"' + "x\n" * 101 + '"\n', "field_bytes"),
    ],
    ids=range(5),
)
def test_past_a_limit_the_file_is_refused(read, content, limit):
    with pytest.raises(UnreadableFile, match=f"limits.{limit}"):
        read(content, Limits(**{limit: 100}))


def test_limits_spare_what_is_within_them(read):
    got = read(f'a,b{"," * 500}\n{"x" * 100},{"y" * 100}\n1,"open\n' + "2,z\n" * 90, Limits(columns=2, field_bytes=100))
    assert (got.headers, len(got.rows), len(got.bad)) == (["a", "b"], 91, 1)


def test_a_reader_can_be_read_again(tmp_path):
    (path := tmp_path / "blob").write_text('a,b\n1,"x\n2,y\n3,z\nTotal,\n')
    reader = open_file(path, "sent.xlsx", FileFormat(), Limits())
    assert Outcome.of(reader) == Outcome.of(reader)
    assert Outcome.of(reader).lines == [3, 4]
