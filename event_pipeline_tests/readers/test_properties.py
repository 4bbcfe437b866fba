import csv
import io
import random
import re

import pytest

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.csv.bulk import BulkParser
from event_pipeline.readers.csv.reader import DelimitedReader
from event_pipeline.readers.encodings import open_text
from event_pipeline.schema.formats import FileFormat, Limits
from event_pipeline_tests.readers.outcome import Outcome

PIECES = ["a", "word", "é", "東", "🎈", "7", "1,5", " ", ",", ";", "|", "\t", '"', "'", "\n", "\r\n", "\r", "\\", "NA"]
NOISE = ["x", "é", "1", ",", ",", ",", '"', '"', '""', "\n", "\n", "\r\n", "\r", " ", "\\", "\ufeff", "\0"]
GOOD_LINES = ["1,a,b\n", '2,"c,d",e\r\n', '3,"f\ng",\n', '4,"h""i","j"\n']


@pytest.mark.parametrize("seed", range(10))
def test_any_table_in_any_dialect_reads_back_equal(read, seed):
    chance = random.Random(seed)
    for _ in range(30):
        headers = ["id", *chance.sample(["name", "Город", "unit price", "note", "名前"], chance.randint(1, 5))]
        rows = [
            [str(n), *("".join(chance.choices(PIECES, k=chance.randint(0, 4))) for _ in headers[1:])]
            for n in range(chance.randint(0, 25))
        ]
        style = {"delimiter": chance.choice(",;\t|"), "quoting": chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])}
        given = {}
        if chance.random() < 0.2:
            style |= {"escapechar": "\\", "doublequote": False}
            given = {"escape": "\\"}
        text = ""
        for row in [headers, *rows]:
            csv.writer(line := io.StringIO(), **style).writerow(row)
            text += line.getvalue().removesuffix("\r\n") + chance.choice(["\n", "\r\n", "\r"])
        got = read(text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])), **given)
        wanted = [[cell or None for cell in row] for row in rows]
        assert (got.headers, got.rows, got.bad, got.ambiguities) == (headers, wanted, [], []), text


def damaged_file(chance):
    parts = (
        chance.choice(GOOD_LINES) if chance.random() < 0.85 else "".join(chance.choices(NOISE, k=chance.randint(1, 9)))
        for _ in range(chance.randint(1, 40))
    )
    return "id,left,right\n" + "".join(parts) + chance.choice(["\n", "\n9,y,z"])


def read_in_blocks(path, content, given, block_bytes):
    path.write_bytes(content.encode())
    file_format = FileFormat(delimiter=",", header_row=1, **given)
    try:
        return Outcome.of(DelimitedReader(open_text(path, "utf-8"), content, file_format, Limits(), block_bytes))
    except UnreadableFile as refusal:
        return str(refusal)


@pytest.mark.parametrize("seed", range(10))
def test_bulk_reading_equals_strict_reading_wherever_blocks_end(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    for _ in range(25):
        content, given = damaged_file(chance), chance.choice([{}, {}, {"escape": "\\"}, {"quote": ""}])
        if chance.random() < 0.2:
            content = content.replace(",", ", ")
        with monkeypatch.context() as patch:
            patch.setattr(BulkParser, "_arrow_can_read", lambda *_: False)
            strict = read_in_blocks(tmp_path / "blob", content, given, 1 << 20)
        for block_bytes in (chance.randint(8, 20), chance.randint(21, 120), 1 << 20):
            assert read_in_blocks(tmp_path / "blob", content, given, block_bytes) == strict, (content, block_bytes)


@pytest.mark.parametrize("seed", range(10))
def test_every_line_is_in_exactly_one_row_or_is_empty(tmp_path, seed):
    chance = random.Random(seed)
    for _ in range(30):
        content = damaged_file(chance)
        got = read_in_blocks(tmp_path / "blob", content, {"escape": ""}, chance.randint(8, 200))
        if isinstance(got, str):
            assert "cut off" in got
            continue
        unclaimed = dict(enumerate(re.split("\r\n|\r|\n", content), 1))
        for line, raw in [
            (1, "id,left,right"),
            *zip(got.lines, got.raws, strict=True),
            *((b.line, b.raw) for b in got.bad),
        ]:
            for offset, part in enumerate(re.split("\r\n|\r|\n", raw)):
                assert unclaimed.pop(line + offset) == part
        assert not "".join(unclaimed.values()).strip(' ,"\ufeff'), content


def test_a_clean_file_never_reaches_the_strict_parser(read, monkeypatch):
    monkeypatch.setattr(BulkParser, "_strictly", lambda *_: pytest.fail("a clean block was read row by row"))
    assert len(read("id,left,right\n" + "".join(GOOD_LINES) * 500).rows) == 2000
