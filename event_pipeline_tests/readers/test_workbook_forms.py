import io
import lzma
from functools import partial
from struct import pack
from zipfile import ZipFile

import pytest

from event_pipeline.errors import UnreadableFile
from event_pipeline.schema.formats import EDITION, Limits
from event_pipeline_tests.readers.outcome import read_content
from event_pipeline_tests.readers.spreadsheets import Shown, ods_of, xls, xlsx, zipped

TABLE = [["sku", "qty"], ["S1", 4], ["S2", 9]]
ROWS = [["S1", "4"], ["S2", "9"]]
HTML = "<table><tr><th>sku<th>qty<tr><td>S1<td>4<tr><td>S2<td>9</table>"


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path / "blob", edition=EDITION)


def members(content):
    with ZipFile(io.BytesIO(content)) as archive:
        return [(name, archive.read(name)) for name in archive.namelist()]


def record(number, data=b""):
    return (bytes([number]) if number < 128 else bytes([number & 127 | 128, number >> 7])) + bytes([len(data)]) + data


def wide(text):
    return pack("<I", len(text)) + text.encode("utf-16-le")


def xlsb(cells, ends=True):
    """One row of these records, each with its style."""
    link = '<Relationship Id="{0}" Type="x/{0}" Target="{0}.bin"/>'
    links = f"<Relationships>{''.join(map(link.format, ['sheet', 'styles', 'sharedStrings']))}</Relationships>"
    styles = [record(47, pack("<HH", 0, code)) for code in (0, 14, 164)]
    row = [record(kind, pack("<II", at, style) + data) for at, (kind, style, data) in enumerate(cells)]
    parts = {
        "xl/workbook.bin": record(156, bytes(8) + wide("sheet") + wide("Data")),
        "xl/_rels/workbook.bin.rels": links.encode(),
        "xl/styles.bin": b"".join([record(44, pack("<H", 164) + wide("0000")), record(617), *styles, record(618)]),
        "xl/sharedStrings.bin": record(19, b"\0" + wide("Mug")),
        "xl/sheet.bin": b"".join([record(0, bytes(4)), *row, record(130) * ends]),
    }
    return zipped(list(parts.items()))


def spreadsheet_ml(rows, prolog=""):
    return (
        f'<?xml version="1.0"?>{prolog}<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"><Styles>'
        '<Style ID="z"><NumberFormat Format="000"/></Style></Styles>'
        f'<Worksheet Name="Data"><Table>{rows}</Table></Worksheet></Workbook>'
    )


@pytest.mark.parametrize("write", [xlsx, xls])
def test_a_mask_gives_the_code_that_the_sheet_shows(read, write):
    shown = {
        "011.002.200-33": Shown(1100220033, r"000\.000\.000\-00"),
        "01.002.003/0001-44": Shown(1002003000144, r"00\.000\.000\/0000\-00"),
        "(020) 555-0100": Shown(205550100, r"\(000\)\ 000\-0000"),
        "06 12 34": Shown(61234, '0#" "##" "##'),
        "INV-0042": Shown(42, '"INV-"0000'),
        "02134-0001": Shown(21340001, "[<=99999]00000;00000-0000"),
        "1234": Shown(1234, r"#\ ##0"),
        "7": Shown(7, "00.00"),
    }
    content = write({"Data": [list(shown.values())]})
    assert read(content, header_row=0).rows == [list(shown)]
    assert read(content, header_row=0, edition=1).rows[0][0] == "1100220033"


def test_ods_codes_and_microseconds(read):
    cell = "<table:table-cell office:value-type={}><text:p>{}</text:p></table:table-cell>"
    time = cell.format('"time" office:time-value="PT09H15M02.481237S"', "09:15")
    codes = [
        cell.format(f'"float" office:value="{int(code.replace(".", ""))}"', code) for code in ("440.055", "007.008")
    ]
    rows = "".join(f"<table:table-row>{code}{time}</table:table-row>" for code in codes)
    content = ods_of(f'<table:table table:name="Data">{rows}</table:table>')
    assert read(content, header_row=0).rows == [["440.055", "09:15:02.481237"], ["007.008", "09:15:02.481237"]]
    assert read(content, header_row=0, edition=1).rows[1] == ["7008", "09:15:02.481"]


@pytest.mark.parametrize("inside", [b"<v>25</v><is><t>25</t></is>", b"<is><r><t>2</t></r><r><t>5</t></r></is><v>0</v>"])
def test_an_inline_string_is_read_once(read, inside):
    parts = members(xlsx({"Data": TABLE}))
    changed = [(name, data.replace(b"><v>9</v>", b' t="inlineStr">' + inside)) for name, data in parts]
    assert read(zipped(changed)).rows[1] == ["S2", "25"]


def test_parts_are_found_by_their_relationships(read):
    parts = members(xlsx({"Data": TABLE}))
    moved = [(name.replace("xl/", "book/"), data.replace(b"xl/", b"book/")) for name, data in parts]
    assert read(zipped(moved)).rows == ROWS


def test_an_xls_stream_in_capitals(read):
    assert (
        read(xls({"Data": TABLE}).replace(*(name.encode("utf-16-le") for name in ("Workbook", "WORKBOOK")))).rows
        == ROWS
    )


def test_xlsb_cells(read):
    cells = {
        "Mug": (7, 0, bytes(4)),
        "Jug": (6, 0, wide("Jug")),
        "-12.34": (2, 0, pack("<i", -1234 << 2 | 3)),
        "2025-04-03": (5, 1, pack("<d", 45750)),
        "0042": (9, 2, pack("<d", 42)),
        "true": (4, 0, b"\1"),
        "#DIV/0!": (3, 0, b"\7"),
    }
    assert read(xlsb(cells.values()), header_row=0).rows == [list(cells)]
    with pytest.raises(UnreadableFile, match="cut off"):
        read(xlsb(cells.values(), ends=False))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_spreadsheet_ml_cells(read, encoding):
    row = (
        '<Row Index="3"><Cell MergeAcross="1"><Data Type="String">a<B>b</B></Data>'
        "<Comment><Data>no</Data></Comment></Cell>"
        '<Cell StyleID="z"><Data Type="Number">7</Data></Cell>'
        '<Cell Index="6"><Data Type="DateTime">2025-04-03T00:00:00.000</Data></Cell>'
        '<Cell><Data Type="DateTime">1899-12-31T07:30:00.000</Data></Cell></Row>'
    )
    found = read(spreadsheet_ml(row).encode(encoding), header_row=0)
    assert (found.rows, found.lines) == ([["ab", "007", "2025-04-03", "07:30:00"]], [3])


@pytest.mark.parametrize(
    "content",
    [
        HTML,
        HTML.replace("th>", "td>"),
        HTML.encode("utf-16"),
        f"<!DOCTYPE html><title>Stock</title><table><tr><td>Menu<td>{HTML}</table><script>x</script>",
        f"<html><table><tr><td>Account<td>7<tr><td>From<td>May</table>{HTML.replace('qty', 'qty<th>note')}",
    ],
)
def test_an_html_table(read, content):
    found = read(content)
    assert ([row[:2] for row in found.rows], found.ambiguities) == (ROWS, [])


def test_html_spans_entities_and_charset(read):
    page = (
        '<meta charset="iso-8859-1"><table><tr><th>a<th>b<tr><td rowspan=2>é &amp; €<td>1<br>2<tr><td>&nbsp;3</table>'
    )
    assert read(page.encode("cp1252")).rows == [["é & €", "1\n2"], ["é & €", "3"]]


def test_several_html_tables_are_joined_if_alike_and_otherwise_asked(read):
    assert read(HTML * 2).rows == ROWS * 2
    content = HTML + HTML.replace("sku", "bin").replace("S", "B")
    [ambiguity] = read(content).ambiguities
    found = read(content, settled=ambiguity.options["table 2"].settled)
    assert (found.headers, found.ambiguities) == (["bin", "qty"], [])


REFUSED = [
    ("<html><table><tr><td>User<td>: <input><tr><td>Word<td>: <input type=password></table>", "web page"),
    ("<html><title>404 Not Found</title><table><tr><th>Module<td>Core<tr><th>Code<td>2</table>", "web page.*404"),
    (HTML[:-12], "cut off"),
    (spreadsheet_ml("&a;", '<!DOCTYPE x [<!ENTITY a "b">]>'), "entit"),
    (spreadsheet_ml("<Row>")[:-32], "cut off"),
    (zipped([("[Content_Types].xml", b""), ("word/document.xml", b"")]), "Word"),
    (zipped([("Index/Document.iwa", b"")]), "Numbers"),
    (
        xls({"Data": TABLE}).replace(*(n.ljust(13, "\0").encode("utf-16-le") for n in ("Workbook", "WordDocument"))),
        "Word",
    ),
    (b"7z\xbc\xaf\x27\x1c\0\4", "7z"),
    (b"Rar!\x1a\x07\1\0", "RAR"),
    (lzma.compress(b"a,b\n"), "xz"),
    (b"SQLite format 3\0\x10\0", "SQLite"),
    (b"\x85\x01\x0c\x03" + bytes(8) + b"\x01\x08", "PGP"),
    (b"\x8c\x0d\x04\x09\x03\x08", "PGP"),
    ("-----BEGIN PGP MESSAGE-----\n\nhQEMA\n", "PGP"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_refusal_names_what_the_file_is(read, content, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read(content)


@pytest.mark.parametrize("limit", ["columns", "field_bytes", "document_bytes"])
def test_limits_hold_for_html(read, limit):
    with pytest.raises(UnreadableFile, match=f"limits.{limit}"):
        read(HTML, Limits(**{limit: 1}))
