import sys

import pytest

from event_pipeline.errors import UnreadableFile


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_needs_no_question(read, encoding):
    got = read("sku\tlabel\r\nS1\tCrème 🎈\r\nS2\tЧай\r\n".encode(encoding))
    assert (got.headers, got.rows, got.ambiguities) == (["sku", "label"], [["S1", "Crème 🎈"], ["S2", "Чай"]], [])


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "Café – €5"),
        ("cp1252", "Müller"),
        ("cp1252", "£5.00"),
        ("cp1255", "שלום לכולם מירושלים"),
        ("cp1250", "Łukasz Łódź"),
        ("cp1251", "Москва и область"),
        ("cp932", "東京の天気です"),
    ],
)
def test_a_legacy_encoding_is_a_doubt_with_sample_words(read, encoding, words):
    content = f"sku,label\nS1,{words}\n".encode(encoding)
    got = read(content)
    [ambiguity] = got.ambiguities
    assert (got.rows, ambiguity.kind, next(iter(ambiguity.options))) == ([["S1", words]], "encoding", encoding)
    assert f"{encoding}: '{words.split()[0]}'" in ambiguity.text
    settled = read(content, encoding=encoding)
    assert (settled.rows, settled.ambiguities) == (got.rows, [])


@pytest.mark.parametrize(("encoding", "ambiguities"), [("cp1252", 1), ("utf-8", 0)])
def test_the_first_accent_may_come_late(read, encoding, ambiguities):
    got = read(("n,label\n" + "1,plain\n" * 50_000 + "2,Crème brûlée\n").encode(encoding))
    assert (got.rows[-1], len(got.ambiguities)) == (["2", "Crème brûlée"], ambiguities)


@pytest.mark.parametrize("shift", ["", "x", "xx"])
def test_a_sample_never_ends_inside_a_character(read, shift):
    got = read(f"n,label\r1,{shift}{'東' * 100_000}\r")
    assert (len(got.rows), got.ambiguities) == (1, [])


@pytest.mark.parametrize(
    ("content", "encoding", "raw"),
    [
        ("n,label\n1,é\n2,".encode() + b"\xe9\n" + "3,ü\n".encode(), None, "2,\\xe9"),
        ("n,label\n1,é\n2,".encode("utf-8-sig") + b"\xe9\n" + "3,ü\n".encode(), "cp1252", "2,\\xe9"),
        (b"n,label\n1,\xe9\n2,\x81\n3,\xfc\n", "cp1252", "2,\\x81"),
        ("n,label\n1,é\n2,\ud800\n3,ü\n".encode("utf-16", "surrogatepass"), None, "2,\\x00\\xd8"),
    ],
)
def test_bytes_that_do_not_decode_cost_their_row(read, content, encoding, raw):
    got = read(content, encoding=encoding)
    assert (got.rows, [row.raw for row in got.bad]) == ([["1", "é"], ["3", "ü"]], [raw])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_stored_code_page_does_not_garble_a_file_that_is_unicode(read, encoding):
    mark = "" if encoding.startswith("utf-8") else "\ufeff"
    got = read(f"{mark}n,label\n1,Crème\n".encode(encoding), encoding="cp1252")
    assert got.rows == [["1", "Crème"]]
    assert "not as cp1252" in got.notes[0]


@pytest.mark.parametrize(("mark", "word"), [("", "plain"), ("", "Crème"), ("\ufeff", "Crème")])
def test_utf8_does_not_wait_for_chardet(read, monkeypatch, mark, word):
    monkeypatch.setitem(sys.modules, "chardet", None)
    assert read(f"{mark}n,label\n1,{word}\n").rows == [["1", word]]


@pytest.mark.parametrize("encoding", ["klingon", "zip"])
def test_an_unknown_encoding_is_named(read, encoding):
    with pytest.raises(UnreadableFile, match=encoding):
        read("a,b\n", encoding=encoding)
