import io
import zipfile
import zlib
from itertools import pairwise

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given
from hypothesis import strategies as st

from event_pipeline.errors import PipelineError, UnreadableFile
from event_pipeline.processors import documents
from event_pipeline.processors.documents import Documents
from event_pipeline.processors.passages import passages, tidied
from event_pipeline.processors.testing import run_reader
from event_pipeline_tests.integrations.search.papers import FIRE, PAYING, PETS, deck, pdf, saved, word

GRID = [["Zone", "Rate"], ["North", "12"]]


@pytest.fixture
def read(tmp_path):
    def records(name, content, **properties):
        (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [tuple(row.values()) for row in run_reader(Documents(**properties), path)]

    return records


def test_a_pdf_keeps_pages_and_bookmarks_and_accounts_for_a_scanned_page(read):
    assert read("a.pdf", pdf([("Money",), PAYING], None, [PETS, ("Safety",), FIRE])) == [
        (1, "Money", f"Money\n{PAYING}"),
        (2, "Money", None),
        (3, "Money", PETS),
        (3, "Safety", f"Safety\n{FIRE}"),
    ]


def test_word_and_powerpoint_keep_headings_and_tables(read):
    texts = [f"Money\n{PAYING}", "Rates\nZone | Rate\nNorth | 12"]
    assert read("a.docx", word(Money=PAYING, Rates=GRID)) == [(None, "Money", texts[0]), (None, "Rates", texts[1])]
    assert read("a.PPTX", deck(Money=PAYING, Rates=GRID)) == [(1, "Money", texts[0]), (2, "Rates", texts[1])]


def test_word_reads_tracked_changes_as_accepted(read):
    made = docx.Document()
    changes = "<w:del><w:r><w:delText>ten</w:delText></w:r></w:del><w:ins><w:r><w:t>six</w:t></w:r></w:ins>"
    control = f"<w:sdt {nsdecls('w')}><w:sdtContent><w:p>{changes}</w:p></w:sdtContent></w:sdt>"
    made.element.body.insert(0, parse_xml(control))
    assert read("a.docx", saved(made)) == [(None, None, "six")]


def test_html_markdown_and_text(read):
    page = "<script>no()</script><h2>Ca<b>fé</b></h2><p>One\ntwo &amp; three<table><tr><td><p>a<td>b<tr><td>c<td>d"
    assert read("a.html", page) == [(None, "Café", "Café\nOne two & three\na | b\nc | d")]
    assert read("deep.html", "<div>" * 5000 + "end") == [(None, None, "end")]
    assert read("a.md", "First\n# Rates\n|a|b|\n|-|-|\n|1|2|\n```\n# code\n```") == [
        (None, None, "First"),
        (None, "Rates", "Rates\na | b\n1 | 2\n# code"),
    ]
    assert read("a.txt", "Grüße\r\n\r\n2024".encode("utf-16")) == [(None, None, "Grüße\n2024")]


def zip_bomb():
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        package.writestr("word/document.xml", bytes(65 * 2**20))
    return out.getvalue()


def pdf_bomb():
    packer = zlib.compressobj()
    first, block = (packer.compress(b" " * 2**20) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    stream = first + block * 2000
    return (
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R>>endobj\n"
        b"4 0 obj<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream endobj\ntrailer<</Root 1 0 R>>"
    ) % (len(stream), stream)


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("scan.pdf", lambda: pdf(None, None), "no text. If it is a scan"),
        ("locked.pdf", lambda: pdf(PAYING, password="secret"), "it is encrypted"),
        ("cut.pdf", lambda: pdf(PAYING)[:300], "it is damaged"),
        ("long.pdf", lambda: pdf("a", "b", "c"), "more than 2 pages"),
        ("bomb.pdf", pdf_bomb, "page 1 takes more memory or time"),
        ("bomb.docx", zip_bomb, "Split it"),
        ("cut.docx", lambda: word(Money=PAYING)[:3000], "it is damaged"),
        ("word.pptx", lambda: word(Money=PAYING), "not a PowerPoint deck"),
        ("locked.docx", lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "encrypted, or in an Office format"),
        ("empty.md", lambda: b"", "it is empty"),
        ("blank.html", lambda: b"<p> </p>", "it has no text"),
        ("rows.txt", lambda: b"id\tname\n1\ta\n2\tb\n", "looks like a table"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, name, make, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read(name, make(), max_pages=2)


def test_a_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setattr(documents, "find_spec", lambda name: None)
    with pytest.raises(PipelineError, match=r"\.\[documents\]"):
        read("a.md", "text")


@given(st.lists(st.sampled_from(["word ", "end. ", "\n", "x" * 70, "語", "。", "7", " "]), max_size=300))
def test_passages_lose_nothing(pieces):
    text = "".join(pieces)
    assert "".join("".join(passages(text, 40, 0)).split()) == "".join(tidied(text).split())
    assert sum(map(len, passages(text, 40, 1000))) <= 8 * len(text)


def test_passages_end_at_sentences_and_overlap():
    sentences = [f"Rule {number} is short." for number in range(200)]
    cut = list(passages(" ".join(sentences), 200, 30))
    assert all(each.startswith("Rule") and each.endswith(".") for each in cut)
    assert len(cut) > 3
    assert all(later[:18] in earlier for earlier, later in pairwise(cut))
