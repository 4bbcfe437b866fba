import random

import pytest

from event_pipeline.readers.blocks import Block, blocks
from event_pipeline.readers.csv.quotes import record_starts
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
