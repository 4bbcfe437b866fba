"""A sheet is parsed once however often it is opened, and takes the room of what it stores."""

import pyarrow as pa
import pytest

from event_pipeline.readers.spreadsheets import sheets, workbooks
from event_pipeline.readers.spreadsheets import xlsx as xlsx_books
from event_pipeline.readers.spreadsheets.workbooks import open_workbook
from event_pipeline.schema.formats import EDITION, FileFormat, Limits
from event_pipeline_tests.readers.outcome import Outcome, read_content
from event_pipeline_tests.readers.spreadsheets import ods, xls, xlsx

TABLE = [["name", "label", "sold"], ["Ann", "Mug", 40], [None, "Jug", 61], ["Cy", "Cup", 7]]


def counted(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(1) or original(*given))
    return calls


@pytest.mark.parametrize("write", [xlsx, xls, ods])
def test_an_ingest_parses_each_sheet_once(home, tmp_path, monkeypatch, write):
    (path := tmp_path / "stock").write_bytes(write({"One": TABLE, "Two": [TABLE[0], ["Di", "Pot", 9]]}))
    grids, strings = counted(monkeypatch, workbooks, "Grid"), counted(monkeypatch, xlsx_books, "read_strings")
    receipts = home.ingest(path, partner="shop", table="shop.stock", yes=True)
    assert [receipt.status for receipt in receipts] == ["loaded", "loaded"]
    assert (len(grids), len(strings)) == (2, write is xlsx)


def test_one_reading_of_a_kept_sheet_leaves_it_as_it_was_for_the_next(tmp_path):
    (path := tmp_path / "blob").write_bytes(xlsx({"Data": TABLE}, merges=[(1, 0, 2, 0)]))

    def names(header_row):
        reader = open_workbook(path, FileFormat(header_row=header_row, edition=EDITION), Limits())
        return [row[0] for row in Outcome.of(reader).rows]

    assert names(1) == ["Ann", "Ann", "Cy"]
    assert names(2) == [None, "Cy"]


def test_a_file_that_is_written_again_is_read_again(tmp_path):
    for sold in "123":
        assert read_content(tmp_path / "blob", xls({"Data": [TABLE[0], ["Ann", "Mug", int(sold)]]})).rows[0][2] == sold


@pytest.mark.parametrize("write", [xlsx, xls])
@pytest.mark.parametrize("step", [1, -1])
def test_a_long_string_in_many_cells_is_held_once_and_read_in_small_batches(tmp_path, monkeypatch, write, step):
    long, most = "lorem " * 5000, 1 << 20
    rows = [["key", "note"], *([f"k{n}", long] for n in range(1000))]
    (path := tmp_path / "blob").write_bytes(write({"Data": [row[::step] for row in rows]}))
    monkeypatch.setattr(sheets, "_CHUNK_BYTES", most)
    before = pa.default_memory_pool().total_bytes_allocated()
    reader = open_workbook(path, FileFormat(header_row=1, edition=EDITION), Limits())
    assert pa.default_memory_pool().total_bytes_allocated() - before < 1000 * len(long) / 4
    chunks = [chunk.cells for chunk in reader.chunks()]
    assert max(chunk.nbytes for chunk in chunks) < most + 2 * len(long)
    assert pa.Table.from_batches(chunks)["note"].value_counts().to_pylist() == [{"values": long, "counts": 1000}]
