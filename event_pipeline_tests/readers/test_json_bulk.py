"""JSON that is read a column at a time gives just what it gives a record at a time."""

import json
import random
from dataclasses import replace

import pytest

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.detection import _open
from event_pipeline.readers.json import arrays, bulk, cursor, members, passes, records
from event_pipeline.readers.json import reader as json_reader
from event_pipeline.readers.trees import keyed
from event_pipeline.readers.trees import reader as tree_reader
from event_pipeline.schema.formats import EDITION, FileFormat, Limits
from event_pipeline_tests.readers.outcome import Outcome

KEYS = ["a", "b", "c", "d", "A", "é", r"\u00e9", "", "a (2)", r"q\"", "x:y,{", r"\\"]
NUMBERS = ["1", "-0", "1.10", "1e3", "-2.5E-7", "12345678901234567890", "NaN", "-Infinity", "0"]
TEXTS = ["", " ", "-", "x", "façade", "😀", r"\"", r"\\", r"\\\"", r"\/\b\f\n\r\t", r"\u00e9\u20AC\u0041", r"\u0000"]
TEXTS += [r"\ud83d\ude00", r"\\u12", "\t\x01\x7f", "{[,:]}", "\u2028\ufeff", r"\u0020", "long " * 9, "1", "null"]
DAMAGE = [*(mark.encode() for mark in '"\\{}[],: \t\n\r0.e-x\0\x1a\ufeff'), b"\xff", b"\xed\xa0\x80", b"", b"", b"01"]
DAMAGE += [rb"\ud83d", rb"\ude00", rb"\u12", b'"a":1,', b"}{", b"][", b'""', b"\r\n", b"// note\n", b"true"]


class Writer:
    """Records that keep to a form of their own, but for a share of their parts."""

    def __init__(self, chance):
        self.chance, self.oddness = chance, chance.choice([0, 0.003, 0.02, 0.3])
        self.spaces = chance.choice([[""], [" "], ["", " ", "\t", "  \t "]])
        self.form = self.new_object(0)

    def is_odd(self):
        return self.chance.random() < self.oddness

    def new_object(self, depth):
        return {key: self.new_form(depth + 1) for key in self.chance.sample(KEYS, self.chance.randint(not depth, 4))}

    def new_form(self, depth):
        kind = self.chance.choice(["text", "text", "number", "word", *["object", "list"] * (depth < 4)])
        return self.new_object(depth) if kind == "object" else [self.new_form(depth + 1)] if kind == "list" else kind

    def spaced(self, text):
        return f"{self.chance.choice(self.spaces)}{text}{self.chance.choice(self.spaces)}"

    def value(self, form, depth=0):
        chance = self.chance
        if depth and self.is_odd():
            form = self.new_form(depth)
        if depth and chance.random() < 0.1:
            return chance.choice(["null", '""'])
        if isinstance(form, dict):
            pairs = [pair for at, pair in enumerate(form.items()) if not at or chance.random() < 0.95]
            if self.is_odd():
                pairs = chance.sample([*pairs, *self.new_object(depth).items()], len(pairs))
            parts = (self.spaced(f'"{key}"') + ":" + self.spaced(self.value(at, depth + 1)) for key, at in pairs)
            return "{" + (",".join(parts) or self.spaced("")) + "}"
        if isinstance(form, list):
            items = (self.spaced(self.value(form[0], depth + 1)) for _ in range(chance.randrange(3)))
            return "[" + (",".join(items) or self.spaced("")) + "]"
        if form == "text":
            return '"' + "".join(chance.choices(TEXTS, k=chance.randint(1, 2))) + '"'
        return chance.choice(NUMBERS if form == "number" else ["true", "false"])

    def record(self, damage):
        text = self.value(self.form).encode()
        while self.chance.random() < damage:
            at = self.chance.randrange(len(text) + 1)
            text = text[:at] + self.chance.choice(DAMAGE) + text[at + self.chance.randrange(2) :]
        return text


def outcome(path, file_format, limits):
    try:
        reader = _open(path, path.name, file_format, limits)
        types = {chunk.cells.schema for chunk in reader.chunks() if chunk.cells.validate(full=True) is None}
        return Outcome.of(reader), reader.native, types
    except UnreadableFile as error:
        return str(error)


def refuse(*_):
    raise arrays.NotPlain


def one_by_one(patch):
    lines = records.line_blocks
    patch.setattr(json_reader, "line_blocks", lambda *given: (replace(one, is_bulky=True) for one in lines(*given)))
    patch.setattr(json_reader, "array_blocks", refuse)
    patch.setattr(keyed, "_LOOKUPS_PER_VISIT", 10**9)


def assert_alike(path, content, chance):
    path.write_bytes(content)
    file_format = FileFormat(edition=chance.choice([1, EDITION]), null_words=chance.choice([(), ("-", "1")]))
    limits = chance.choice([*[Limits()] * 12, Limits(nesting=3), Limits(field_bytes=50), Limits(document_bytes=300)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "BATCH_BYTES", size := chance.choice([300, 1000, 1 << 16]))
        patch.setattr(arrays, "BATCH_BYTES", size)
        patch.setattr(tree_reader, "_CELLS_IN_CHUNK", chance.choice([100, 1 << 16]))
        patch.setattr(tree_reader, "_NARROW_ITEM", chance.choice([0, 12]))
        patch.setattr(keyed, "_LOOKUPS_PER_VISIT", chance.choice([0, 8]))
        patch.setattr(members, "_FEW_VALUES", chance.choice([0, 1000]))
        got = outcome(path, file_format, limits)
        one_by_one(patch)
        assert got == outcome(path, file_format, limits)


@pytest.mark.parametrize("seed", range(60))
def test_lines_read_alike_both_ways(tmp_path, seed):
    writer = Writer(chance := random.Random(seed))
    damage, end = chance.choice([0, 0.02, 0.4]), chance.choice([b"\n", b"\r\n"])
    lines = [writer.record(damage * (number > 3)) for number in range(40)]
    assert_alike(tmp_path / "sent.jsonl", end.join(lines) + end * chance.randrange(2), chance)


@pytest.mark.parametrize("seed", range(30))
def test_arrays_read_alike_both_ways(tmp_path, seed):
    writer = Writer(chance := random.Random(seed))
    writer.spaces, damage = [*writer.spaces, "\r\n  "], chance.choice([0, 0, 0.03])
    others = [b"7", b"[{}]", b'{"a": "\n\xff"}', b'{"a": "\r\n"}', rb'{"a": "\ud83d"}']
    items = [chance.choice(others) if number and writer.is_odd() else writer.record(damage) for number in range(30)]
    end = chance.choice([*[b"]", b"\n]\n"] * 6, b"", b",]", b"}", b"] [{}]", b"] // note"])
    assert_alike(tmp_path / "sent.json", b" [" + b",\n".join(items) + end, chance)


@pytest.fixture
def counts(monkeypatch):
    """How many values Python's parser has read, and how many blocks were proved mark by mark."""
    found = {"decoded": 0, "proved": 0}

    def counting(name, work):
        def counted(*given, **named):
            found[name] += 1
            return work(*given, **named)

        return counted

    monkeypatch.setattr(cursor.DECODER, "raw_decode", counting("decoded", cursor.DECODER.raw_decode))
    monkeypatch.setattr(passes, "prove", counting("proved", bulk.prove))
    monkeypatch.setattr(records, "BATCH_BYTES", 1 << 16)
    monkeypatch.setattr(arrays, "BATCH_BYTES", 1 << 16)
    return found


def usual_records():
    for n in range(5000):
        yield {
            "id": n,
            "note": 'a "café"\n😀',
            "at": {"x": n / 4, "tags": ["a", None]},
            **({"on": True} if n % 2 else {}),
        }


@pytest.mark.parametrize("is_array", [False, True])
def test_blocks_of_the_usual_form_need_no_other_proof(read, counts, is_array):
    got = read(json.dumps([*usual_records()], indent=2) if is_array else "\n".join(map(json.dumps, usual_records())))
    assert got.rows[-1] == ["4999", 'a "café"\n😀', {"x": "1249.75", "tags": ["a", None]}, "true"]
    assert counts["proved"] == 1
    assert counts["decoded"] < 150


def test_keys_in_any_order_and_odd_lines_cost_only_themselves(read, counts):
    chance = random.Random(1)
    lines = [json.dumps(dict(chance.sample([*one.items()], len(one)))) for one in usual_records()]
    lines[1000], lines[2000], lines[3000], lines[-1] = '{"id": "open', '{"id": 1, "id": 2}', "", '{"ID": 7, "late": 1}'
    got = read("\n".join(lines))
    assert (len(got.rows), got.set_aside, got.headers[-2:]) == (4998, [(1001, True)], ["id (2)", "late"])
    assert counts["decoded"] < 200
