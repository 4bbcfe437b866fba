import random

import pytest

from event_pipeline.readers.blocks import Block, blocks
from event_pipeline.readers.csv.quotes import record_starts
from event_pipeline.readers.encodings import Text
from event_pipeline.schema.formats import Limits


def test_very_short_lines_come_in_blocks_of_bounded_count():
    counts = [block.count for block in blocks([b"x\n" * 2_000_000], Limits())]
    assert sum(counts) == 2_000_000
    assert max(counts) < 300_000


@pytest.mark.parametrize("seed", range(5))
def test_blocks_hold_every_line_however_the_pieces_are_cut_and_halved(monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr("event_pipeline.readers.blocks._MAX_LINES", 4)
    for _ in range(100):
        data, size = bytes(chance.choices(b"ab\n\n\r", k=chance.randrange(120))) + b"\n", chance.randint(1, 40)
        lines = []
        for block in blocks((data[at : at + size] for at in range(0, len(data), size)), Limits()):
            block.used = block.count if block.final else chance.randint(0, block.count)
            lines += [block.lines(at, at + 1) for at in range(block.used)]
        assert lines == data.splitlines(keepends=True)


@pytest.mark.parametrize("seed", range(3))
def test_blocks_that_are_prepared_ahead_are_the_same_blocks(seed):
    chance, prepared = random.Random(seed), []
    for _ in range(40):
        pieces = [bytes(chance.choices(b"ab\n\n\r", k=8)) + chance.choice([b"\n", b"\n", b""]) for _ in range(12)]
        seen = []
        for prepare in (None, prepared.append):
            seen.append([])
            for block in blocks(pieces, Limits(), 3, prepare):
                block.used -= not block.final and block.count == 3
                seen[-1].append((block.data, block.first_line, block.bounds.tolist(), block.final))
        assert seen[0] == seen[1]
    assert sum(block.first_line > 0 for block in prepared) > 50


def test_large_pieces_end_with_a_line_and_lose_nothing(tmp_path):
    lines = b"\xef\xbb\xbf" + b"a line of some length\r\n" * 100_000 + b"x" * 2**20 + b"\nend"
    (path := tmp_path / "lines").write_bytes(lines)
    pieces = list(Text(path, "utf-8").pieces(2**20))
    assert b"".join(pieces) == lines[3:]
    assert [piece[-1:] for piece in pieces] == [b"\n", b"\n", b"x", b"d"]


def record_starts_byte_by_byte(block):
    data, is_inside, starts = block.data[: block.bounds[-1]], False, [0]
    for at, code in enumerate(data):
        if code == ord('"'):
            is_inside = not is_inside
            if (data[at - 1 : at] if is_inside else data[at + 1 : at + 2]) not in (b"", b",", b'"', b"\r", b"\n"):
                return None
        if not is_inside and at + 1 in block.bounds:
            starts.append(block.bounds.tolist().index(at + 1))
    return starts


@pytest.mark.parametrize("seed", range(5))
def test_quotes_are_judged_alike_in_words_of_bits_and_byte_by_byte(monkeypatch, seed):
    chance, proved = random.Random(seed), 0
    monkeypatch.setattr("event_pipeline.readers.csv.quotes.SCANNED_BYTES", 128)
    fields = [b"", b"abc", b'"a,b"', b'"a""b"', b'""', b'"a\nb\r\nc"', b'"' + b"a" * 70 + b'"']
    for _ in range(200):
        ends = chance.choice([[b",", b"\n"], [b",", b",", b"\n", b"\r\n", b"\r"]])
        data = bytearray(b"".join(chance.choice(fields) + chance.choice(ends) for _ in range(chance.randint(1, 30))))
        if chance.random() < 0.5:
            data[chance.randrange(len(data))] = chance.choice(b'"x')
        block = Block(bytes(data) + b"\n", 1, False)
        found = record_starts(block, ord('"'), ord(","))
        assert (None if found is None else found.tolist()) == record_starts_byte_by_byte(block), block.data
        proved += found is not None
    assert 100 < proved < 190
