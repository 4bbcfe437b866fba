"""Records with a few of many keys cost what their values do, and give what dense ones would."""

import json
import random

import numpy as np
import pyarrow as pa
import pytest

from event_pipeline.convert.compare import row_sampler
from event_pipeline.convert.profiler import profile_file
from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.detection import open_file
from event_pipeline.readers.json.members import Members
from event_pipeline.readers.trees import reader as tree_reader
from event_pipeline.readers.trees.outlines import Outline
from event_pipeline.schema import types
from event_pipeline.schema.formats import EDITION, FileFormat, Limits, ValueFormat
from event_pipeline.values import casts, profiler, sparse
from event_pipeline.values.evidence import Evidence
from event_pipeline.values.nested import as_json

KEYS, ROWS = 200, 1000
CELLS = ["7", "-12", "007", "1.50", "N/A", " ", "word", "true", "2025-04-03", "2025-04-03T20:00:00", "20:15", "9" * 30]
TYPES = [types.LONG, types.DOUBLE, types.decimal(9, 2), types.BOOLEAN, types.DATE, types.TIMESTAMP, types.TIME]
TYPES += [types.TEXT, types.ColumnType(kind="list", item=types.LONG)]


def sparse_cells(seed):
    chance = random.Random(seed)
    return pa.array([chance.choice(CELLS) if chance.random() < 0.05 else None for _ in range(1500)])[11:]


@pytest.mark.parametrize("wanted", TYPES, ids=str)
def test_few_cells_are_cast_and_hashed_as_many_are(monkeypatch, wanted):
    def outcome():
        found = casts.cast(cells, wanted, ValueFormat())
        found.values.validate(full=True)
        hashes = row_sampler.cell_hashes(found.values), row_sampler._sums([found.values, cells])
        return found.values, list(found.misfits), sorted(found.nulled), np.stack(hashes).tolist()

    cells = sparse_cells(str(wanted))
    assert sparse.few_filled(cells).tolist() == [at for at, cell in enumerate(cells) if cell.is_valid]
    got = outcome()
    monkeypatch.setattr(sparse, "_FEWEST_CELLS", 10**9)
    assert got == outcome()


def test_cells_that_wait_give_the_same_profile(monkeypatch):
    def profile():
        column = profiler.ColumnProfiler("header")
        for chunk in (*map(sparse_cells, range(8)), pa.array(CELLS), sparse_cells(8)):
            column.add(chunk)
        found = column.finish()
        return found.rows, found.filled, found.type, found.examples, found.sketch

    got = profile()
    monkeypatch.setattr(profiler, "_WORTH_A_LOOK_BYTES", 0)
    assert got == profile()


def as_xml(record):
    return "<row>" + "".join(f"<{key}>{value}</{key}>" for key, value in record.items()) + "</row>"


@pytest.mark.parametrize("form", ["lines", "wrapped", "xml"])
def test_no_step_in_python_is_taken_for_an_empty_cell(tmp_path, monkeypatch, form):
    records = [{f"key{(number * step) % KEYS}": number for step in (1, 7)} for number in range(ROWS)]
    content = {
        "lines": "\n".join(map(json.dumps, records)),
        "wrapped": json.dumps({"data": records}),
        "xml": f"<rows>{''.join(map(as_xml, records))}</rows>",
    }
    (path := tmp_path / "sent").write_text(content[form])
    sizes = {"add": [], "array": [], "looks": []}

    def measure(kind, method, name):
        work = getattr(kind, method)
        monkeypatch.setattr(
            kind, method, lambda own, cells, *more: sizes[name].append(len(cells)) or work(own, cells, *more)
        )

    measure(Outline, "add", "add")
    measure(Outline, "array", "array")
    measure(Evidence, "add", "looks")
    monkeypatch.setattr(tree_reader, "_CELLS_IN_CHUNK", KEYS * ROWS // 5)
    profile = profile_file(open_file(path, path.name, FileFormat(edition=EDITION), Limits()), path.name)
    values = sum(map(len, records))
    assert sum(column.filled for column in profile.columns.values()) == values
    assert max(sum(sizes["add"]), sum(sizes["array"])) <= values
    assert KEYS <= len(sizes["looks"]) < 2 * KEYS


def with_wide_items(tmp_path, items, is_xml=False):
    """The first record gives the items 40 fields."""
    records = [[dict.fromkeys((f"k{n}" for n in range(40)), 1)], *([{"k1": n}] * items for n in range(50))]
    lines = (json.dumps({"id": n, "parts": parts}) + "\n" for n, parts in enumerate(records))
    if is_xml:
        spelled = (["".join(f"<{k}>{v}</{k}>" for k, v in part.items()) for part in parts] for parts in records)
        lines = [
            "<r>",
            *(f"<o><id>1</id><parts>{'</parts><parts>'.join(each)}</parts></o>" for each in spelled),
            "</r>",
        ]
    (path := tmp_path / "sent").write_text("".join(lines))
    return open_file(path, "sent", FileFormat(edition=EDITION, record_path="r/o" if is_xml else None), Limits())


@pytest.mark.parametrize("is_xml", [False, True])
def test_the_fields_of_a_list_s_items_count_toward_a_chunk(tmp_path, monkeypatch, is_xml):
    monkeypatch.setattr(tree_reader, "_CELLS_IN_CHUNK", 10_000)
    parts = [chunk.cells["parts"] for chunk in with_wide_items(tmp_path, 30, is_xml).chunks()]
    assert 5000 < max(40 * len(each.flatten()) for each in parts) <= 10_000
    assert [one[-1]["k1"] for each in parts for one in each.to_pylist()] == ["1", *map(str, range(50))]


def test_a_record_with_too_many_wide_items_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tree_reader, "_CELLS_IN_RECORD", 1000)
    with pytest.raises(UnreadableFile, match="record 2 is too large: its lists' items times their 40 fields"):
        list(with_wide_items(tmp_path, 30).chunks())


def test_nested_cells_are_written_as_json_without_their_null_fields():
    cells = [None, {"n": "1.10", "p": [{"a": "é"}, None, {"a": None}], "t": ""}, None, {"n": "x", "p": []}, {}]
    fields = [types.Column(name="n", type=types.DOUBLE), types.Column(name="t", type=types.TEXT)]
    texts = as_json(pa.array(cells)[1:], types.ColumnType(kind="struct", fields=tuple(fields)))
    assert texts.to_pylist() == ['{"n":1.10,"p":[{"a":"é"},null,{}],"t":""}', None, '{"n":"x","p":[]}', "{}"]


def test_blank_texts_under_many_keys_are_looked_at_together(tmp_path, monkeypatch):
    lines = (json.dumps({"id": n, "by": {f"u{n}": "", "last": " " if n < 999 else "x"}}) + "\n" for n in range(1000))
    (path := tmp_path / "sent.jsonl").write_text("".join(lines))
    calls, scalars = [], Members._scalars
    monkeypatch.setattr(Members, "_scalars", lambda *given: calls.append(1) or scalars(*given))
    assert open_file(path, path.name, FileFormat(edition=EDITION), Limits()).native["by"] == types.TEXT
    assert 0 < len(calls) < 10
