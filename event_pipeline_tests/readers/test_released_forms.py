from event_pipeline.ops.verify import runner
from event_pipeline_tests.readers.spreadsheets import Shown, xlsx
from event_pipeline_tests.readers.test_workbook_forms import spreadsheet_ml
from event_pipeline_tests.release import written_by_release

CELL = '<Cell><Data Type="String">{}</Data></Cell>'
FILES = {
    "masked.xlsx": xlsx({"Data": [["client", "code"], ["C1", Shown(1002, r"000\.000")]]}),
    "sheet.xls": spreadsheet_ml(f"<Row>{CELL * 2}</Row>".format("a", "b") * 2).encode(),
    "page.xls": b"<table><tr><td>a</td><td>b</td></tr><tr><td>1</td><td>2</td></tr></table>",
    "arrays.json": b'{"columns": ["a", "b"], "rows": [[1, 2], [3, 4]]}',
    "depths.jsonl": b'{"at": [1, 2]}\n{"at": [[1, 2]]}\n',
    "fields.xml": b"<set>" + b'<row><field name="a">1</field><field name="b">2</field></row>' * 2 + b"</set>",
}


def test_files_that_the_release_loaded_keep_their_rows(home):
    script = f"""
for name, content in {FILES!r}.items():
    [receipt] = home.ingest(home.write(name, content), table="old." + name.split(".")[0], yes=True)
    if receipt.status != "loaded":
        home.approve(*home.pending())
"""
    written_by_release(home, script)

    assert home.column("code", "old.masked") == [1002]
    assert [len(home.rows(f"old.{name}")) for name in ("arrays", "depths", "fields")] == [1, 2, 2]
    assert runner.verify(home.pipeline, deep=True).findings == []
