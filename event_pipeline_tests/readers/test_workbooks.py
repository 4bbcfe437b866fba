import io
from datetime import date, datetime, time

import pytest
import xlwt

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.spreadsheets.workbooks import is_workbook, open_workbook
from event_pipeline.schema.formats import FileFormat, Limits
from event_pipeline_tests.readers.outcome import Outcome
from event_pipeline_tests.readers.spreadsheets import Shown, ods, ods_of, other_xlsx, xls, xlsx, zipped
from event_pipeline_tests.values.columns import loaded

TABLE = [["name", "label", "sold"], ["Ann", "Mug", 40], ["Bo", "Jug", 61]]
ROWS = [["Ann", "Mug", "40"], ["Bo", "Jug", "61"]]
every_kind = pytest.mark.parametrize("write", [xlsx, xls, ods])


@pytest.fixture
def opened(tmp_path):
    def opened(content, limits=None, **file_format):
        (path := tmp_path / "blob").write_bytes(content)
        assert is_workbook(path)
        return open_workbook(path, FileFormat(**file_format), limits or Limits())

    return opened


@pytest.fixture
def read(opened):
    return lambda content, **options: Outcome.of(opened(content, **options))


def column(values):
    return {"Data": [["key", "value"], *([f"k{n}", value] for n, value in enumerate(values))]}


def values_of(outcome):
    return [row[1] for row in outcome.rows]


@every_kind
def test_titles_totals_and_repeated_headers_are_set_aside(read, write):
    rows = [
        ["Stock report"],
        [],
        *([None, *row] for row in [*TABLE, TABLE[0], ["Cy", "Tray", 7], ["Total", None, 108]]),
    ]
    found = read(write({"Data": rows}))
    assert (found.headers, found.rows) == (TABLE[0], [*ROWS, ["Cy", "Tray", "7"]])
    assert (found.lines, found.set_aside, found.ambiguities) == ([4, 5, 7], [(6, False), (8, False)], [])
    assert "Stock report" in found.notes[0]


@every_kind
@pytest.mark.parametrize("epoch_1904", [False, True])
def test_dates_and_times(read, write, epoch_1904):
    cells = [date(2025, 4, 3), datetime(2025, 4, 3, 23, 59, 59), datetime(2025, 4, 3), time(7, 1, 1), True]
    assert values_of(read(write(column(cells), epoch_1904=epoch_1904))) == [
        "2025-04-03", "2025-04-03T23:59:59", "2025-04-03T00:00:00", "07:01:01", "true",
    ]  # fmt: skip


@pytest.mark.parametrize("write", [xls, ods])
def test_noise_is_dropped_and_true_digits_are_not(read, write):
    cells = [0.1 + 0.2, 3.0, 1.1 * 1.1, 0.12345678901234568, 1e-7, 1234567890123456.0, -0.0]
    assert values_of(read(write(column(cells)))) == [
        "0.3", "3", "1.21", "0.12345678901234568", "0.0000001", "1234567890123456", "0",
    ]  # fmt: skip


@pytest.mark.parametrize("write", [xlsx, other_xlsx, xls])
def test_formats_that_carry_meaning_are_read(read, write):
    cases = {
        Shown(731, "00000"): "00731",
        Shown(12345, "000-0000"): "001-2345",
        Shown(0.07, "0.0%"): "7%",
        Shown(-12.5, '"$"#,##0.00'): "-$12.5",
        Shown(12.5, "#,##0.00\\ [$€-407]"): "€12.5",
        Shown(12.5, "[$CHF-807] 0.00;[Red]-0.00"): "12.5 CHF",
        Shown(12.345, "#,##0.0_);[Red](#,##0.0)"): "12.345",
        Shown(5, '0 "days"'): "5",
        Shown(1250, "0.00E+00"): "1250",
        Shown(1.5, "[h]:mm"): "36:00:00",
        Shown(45750.75, "[$-409]d-mmm-yy;@"): "2025-04-03T18:00:00",
        Shown(59, "yyyy-mm-dd"): "1900-02-28",
        Shown(1e9, "yyyy-mm-dd"): "1000000000",
    }
    assert values_of(read(write(column(cases)))) == list(cases.values())


def test_open_document_cells(read):
    def row(attributes, shown):
        cell = f"<table:table-cell {attributes}>{shown}</table:table-cell>"
        return f"<table:table-row><table:table-cell><text:p>k</text:p></table:table-cell>{cell}</table:table-row>"

    rows = [
        row("", "<text:p>value</text:p>"),
        row('office:value-type="float" office:value="731"', "<text:p>00731</text:p>"),
        row('office:value-type="percentage" office:value="0.125"', "<text:p>13%</text:p>"),
        row('office:value-type="currency" office:currency="EUR" office:value="2.5"', "<text:p>2,50 €</text:p>"),
        row('table:formula="of:=1/0" office:value-type="float" office:value="0"', "<text:p>#DIV/0!</text:p>"),
        row("", '<office:annotation><text:p>hm</text:p></office:annotation><text:p>a<text:s text:c="2"/>b</text:p>'),
        row('table:formula="of:=1+1"', ""),
        '<table:table-row table:number-rows-repeated="1048000">'
        '<table:table-cell table:number-columns-repeated="16384"/></table:table-row>',
    ]
    found = read(ods_of(f'<table:table table:name="Data">{"".join(rows)}</table:table>'), header_row=1)
    assert values_of(found) == ["00731", "12.5%", "2.5 EUR", "#DIV/0!", "a  b"]
    assert found.set_aside == [(7, True)]


@pytest.mark.parametrize(
    ("cells", "type", "values"),
    [
        ([1, 2], "long", ["1", "2"]),
        ([1.234, 2], "decimal(18,3)", ["1.234", "2.000"]),
        ([1.234, "2,500.5"], "decimal(18,3)", ["1.234", "2500.500"]),
        ([2, "12,5"], "decimal(18,1)", ["2.0", "12.5"]),
        ([1 / 3, 2], "double", ["0.3333333333333333", "2.0"]),
    ],
)
def test_number_cells_get_the_type_of_their_text_and_raise_no_question(opened, cells, type, values):
    reader = opened(xls(column(cells)))
    found = loaded(values_of(Outcome.of(reader)), native=reader.native.get("value"), comma_likely=True)
    assert (found[0].replace(" ", ""), list(map(str, found[1]))) == (type, values)


def test_typed_text_that_reads_two_ways_is_not_read_by_the_number_cells(read):
    found = read(xlsx(column([1.5, "1,234", 2.5])))
    assert values_of(found) == ["1.5", "2.5"]
    assert "B3 is typed as text" in found.bad[0].reason


def test_error_cells_keep_their_text(read):
    assert values_of(read(other_xlsx(column([1, "#N/A", "#DIV/0!"])))) == ["1", "#N/A", "#DIV/0!"]
    book, out = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Data")
    sheet.write(0, 0, "value")
    sheet.write(1, 0, 1)
    sheet.row(2).set_cell_error(0, 0x2A)
    book.save(out)
    assert read(out.getvalue()).rows == [["1"], ["#N/A"]]


@pytest.mark.parametrize("write", [xlsx, other_xlsx])
def test_a_formula_that_was_never_calculated_is_a_bad_row(read, write):
    found = read(write({"Data": [*TABLE, ["Cy", "Tray", "=C2*2"], ["Total", None, "=SUM(C2:C4)"]]}))
    assert (found.rows, found.set_aside) == (ROWS, [(4, True), (5, False)])
    assert (found.bad[0].raw, found.bad[0].reason[:20]) == ("Cy,Tray,=C2*2", "cell C4 is a formula")


@every_kind
def test_merged_cells(read, write):
    rows = [["Team", "Home", None, "Away", None], [None, "W", "L", "W", "L"], ["Ann", 1, 2, 3, 4], [None, 5, 6, 7, 8]]
    found = read(write({"Data": rows}, merges=[(0, 0, 1, 0), (0, 1, 0, 2), (0, 3, 0, 4), (2, 0, 3, 0)]))
    assert (found.headers, found.ambiguities) == (["Team", "Home W", "Home L", "Away W", "Away L"], [])
    assert found.rows == [["Ann", "1", "2", "3", "4"], ["Ann", "5", "6", "7", "8"]]
    found = read(write({"Data": [["Who", None, "Figures"], *TABLE]}, merges=[(0, 0, 0, 1)]), header_row=2)
    assert (found.headers, found.rows) == (TABLE[0], ROWS)
    rows[1][3:] = ["Won", "Lost"]
    found = read(write({"Data": rows}, merges=[(0, 0, 1, 0), (0, 1, 0, 2), (0, 3, 0, 4)]))
    assert found.headers == ["Team", "W", "L", "Won", "Lost"]
    found = read(write({"Data": [["name", None, "sold"], *TABLE[1:]]}, merges=[(0, 0, 0, 1)]))
    assert (found.headers, found.rows) == (["name", "name (2)", "sold"], ROWS)


@every_kind
def test_every_sheet_is_accounted_for(read, write):
    content = write({"One": TABLE, "Blank": [], "Two": TABLE[:2]}, hidden=["Two"])
    found = read(content, sheet="Two")
    assert found.rows == ROWS[:1]
    assert found.notes == ['The sheet "Two" is hidden in the workbook.', 'Empty sheets were passed over: "Blank".']
    with pytest.raises(UnreadableFile, match='several sheets: "One", "Two"'):
        read(content)
    with pytest.raises(UnreadableFile, match='no sheet "Three", only "One", "Blank", "Two"'):
        read(content, sheet="Three")
    with pytest.raises(UnreadableFile, match="empty"):
        read(write({"Blank": []}))


def test_a_lone_cell_in_the_far_corner_is_one_bad_row(read):
    found = read(other_xlsx({"Data": TABLE}, lambda book: book["Data"].cell(1048576, 16384, "x")))
    assert (found.headers, found.rows) == (TABLE[0], ROWS)
    assert [row.reason for row in found.bad] == ["cell XFD1048576 has a value but no header"]


def test_what_expands_hugely_is_refused(read):
    flood = (
        '<table:table table:name="Data"><table:table-row table:number-rows-repeated="1048576"><table:table-cell '
        'table:number-columns-repeated="1000"><text:p>x</text:p></table:table-cell></table:table-row></table:table>'
    )
    with pytest.raises(UnreadableFile, match="expansion_ratio"):
        read(ods_of(flood))
    with pytest.raises(UnreadableFile, match="document_bytes"):
        read(xlsx(column(["x" * 30_000] * 100)), limits=Limits(document_bytes=10**6))
    with pytest.raises(UnreadableFile, match="entities"):
        read(ods_of("&a;", '<!DOCTYPE x [<!ENTITY a "b">]>'))


def test_damaged_and_encrypted_workbooks_name_the_cause(read):
    with pytest.raises(UnreadableFile, match="damaged"):
        read(zipped([("xl/workbook.xml", b"<workbook")]))
    with pytest.raises(UnreadableFile, match="damaged"):
        read(ods_of("<table:table>"))
    named = [name.ljust(17, "\0").encode("utf-16-le") for name in ("Workbook", "EncryptedPackage")]
    with pytest.raises(UnreadableFile, match="encrypted"):
        read(xls({"Data": TABLE}).replace(*named))


def test_a_boolean_that_libreoffice_saves_as_a_number(read):
    cell = '<table:table-cell office:value-type="float" office:value="1"><text:p>{}</text:p></table:table-cell>'
    row = f"<table:table-row>{cell.format('TRUE')}{cell.format('1')}</table:table-row>"
    assert read(ods_of(f'<table:table table:name="Data">{row}</table:table>'), header_row=0).rows == [["true", "1"]]
