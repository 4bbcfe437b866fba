"""Records with a few of many keys cost what their values do, and give what dense ones would."""

import json
import random
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from event_pipeline.convert.compare import identity, row_sampler
from event_pipeline.convert.conversion import Conversion
from event_pipeline.convert.derived_cells import Cells
from event_pipeline.convert.profiler import profile_file
from event_pipeline.core.plan import planner
from event_pipeline.errors import UnreadableFile
from event_pipeline.plans.mapping import Entry
from event_pipeline.readers.detection import open_file
from event_pipeline.readers.json.members import Members
from event_pipeline.readers.rows import Chunk
from event_pipeline.readers.trees import reader as tree_reader
from event_pipeline.readers.trees.outlines import Outline
from event_pipeline.schema import types
from event_pipeline.schema.formats import EDITION, FileFormat, Limits, ValueFormat
from event_pipeline.values import casts, joint_casts, profiler, sparse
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


def test_sparse_columns_cast_together_give_what_each_gives_alone(monkeypatch):
    def outcome():
        found = list(Cells(reader, "sent").typed_each(chunk, entries, wanted))
        whole = casts.cast(batch.to_struct_array(), struct, ValueFormat())
        return [(each.values, list(each.misfits), sorted(each.nulled)) for each in (*found, whole)]

    chance = random.Random(1)
    names = [f"{chance.choice(['born', 'due', 'key'])} {number}" for number in range(90)]
    short_years = [pc.replace_substring(sparse_cells(name), "2025-04-03", "13/04/45") for name in names]
    batch = pa.RecordBatch.from_arrays(short_years, names)
    wanted = {name: chance.choice([types.DATE, *TYPES]) for name in names}
    struct = types.ColumnType(kind="struct", fields=tuple(types.Column(name=n, type=t) for n, t in wanted.items()))
    formats = [ValueFormat(), ValueFormat(decimal_mark=","), ValueFormat(date_order="dmy")]
    entries = [Entry(source=name, column=name, format=chance.choice(formats)) for name in names]
    reader, chunk = SimpleNamespace(headers=names, native={}), Chunk(batch, pa.array(range(len(batch))), (), list)
    monkeypatch.setattr(joint_casts, "_CELLS_AT_ONCE", 3 * len(batch))
    splits, split = [], joint_casts._split
    monkeypatch.setattr(joint_casts, "_split", lambda whole, parts: splits.append(parts) or split(whole, parts))
    got = outcome()
    assert splits.count(3) > 10
    monkeypatch.setattr(sparse, "_FEWEST_CELLS", 10**9)
    assert got == outcome()


def test_sparse_rows_have_the_hashes_that_dense_ones_would(monkeypatch):
    def hashes():
        return list(identity.row_hashes(columns)), row_sampler._sums(list(columns.values())).tolist()

    kinds = enumerate(TYPES * 2)
    columns = {f"c{at}": casts.cast(sparse_cells(at), kind, ValueFormat()).values for at, kind in kinds}
    columns |= {"a": pa.array(range(len(columns["c0"]))), "none": pa.nulls(len(columns["c0"]), pa.int64())}
    got = hashes()
    monkeypatch.setattr(sparse, "_FEWEST_CELLS", 10**9)
    assert got == hashes()


def test_a_small_file_of_very_many_empty_cells_is_tried_on_its_first_rows_and_still_loads_whole(home, monkeypatch):
    lines = [json.dumps({"id": n, f"key{n % 40}": n}) + "\n" for n in range(800)]
    monkeypatch.setattr(tree_reader, "_CELLS_IN_CHUNK", 41 * 100)
    monkeypatch.setattr(planner, "WHOLE_TRIAL_BYTES", 12_000)
    home.load("first.jsonl", "".join(lines[:400]))
    casts_made, convert = [], Conversion._convert
    monkeypatch.setattr(Conversion, "_convert", lambda *given: casts_made.append(1) or convert(*given))

    assert home.load("second.jsonl", "".join(lines[400:])).rows.loaded == 400
    assert len(casts_made) == 3 + 4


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
