"""Regular rows and strings of an xlsx workbook are read in bulk, and exactly as the XML parser reads them."""

import io
import random
import re
import zipfile
from datetime import date

import openpyxl
import pyarrow as pa
import pytest
import xlsxwriter

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.spreadsheets import bulk_numbers, bulk_xml, workbooks, xlsx_sheet, xlsx_values
from event_pipeline.readers.spreadsheets.cell_blocks import one_by_one
from event_pipeline.readers.spreadsheets.cells import display_of, number_cell
from event_pipeline.schema.formats import EDITION, FileFormat, Limits
from event_pipeline_tests.readers.outcome import Outcome
from event_pipeline_tests.readers.spreadsheets import Shown, xlsx, zipped

SEEDS = range(40)
SHEET, STRINGS = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"
CODES = [
    *("General", "0.00", "0%", "$0.00", '0.00 "CHF"', "[$€-407]0", "00000", '"INV-"0000', "#00-00"),
    *("[<=9999999]000-0000;(000) 000-0000", "dd/mm/yyyy", "yyyy-mm-dd hh:mm", "hh:mm", "[h]:mm:ss"),
]
ODD_NUMBERS = [
    *("0", "-0", "0.0", "007", "1.", ".5", "+3", " 4 ", "1E3", "1.2345678E7", "1e-5", "0.0001", "1e30", "1_0", "٣"),
    *("59", "60", "61", "0.99999999999", "1.9999999999", "2958465.9999999", "2958466", "-1.5", "-700000"),
    *("9007199254740991", "9007199254740993", "1" * 30, "999999999.9999999", "0.0009999999999999998"),
]
TEXTS = [
    *(
        "Ann",
        "Søren",
        "合計 😀",
        " padded ",
        "",
        "R&amp;D",
        "&amp;lt;",
        "&lt;a&gt; &quot;b&apos;",
        "a > b",
        "a]>",
        "x]]",
    ),
    *("&#233;&#x1F600;", "one\ntwo", "one\r\ntwo\r", "a&#13;&#10;b", "a_x000D_b", "_x005F_x0041_", "_xD800_", "a_b"),
    *(' r="B2"', "/", "0"),
]
IRREGULAR_TEXTS = ["<![CDATA[</row></si><row>]]>", "a<!--</row> </si>-->b", "<?pi </row>?>", "\ufdd0&amp;"]
BROKEN_TEXTS = ["]]>", "&nbsp;", "&#0;", "&#xD800;", "a & b", "\x01", "\uffff", "\udcff", "<b>"]


def number(chance):
    near_ulp = round(chance.uniform(0, 10), chance.randrange(9, 14)) * (1 + chance.randrange(-6, 7) * 2.0**-53)
    value = chance.choice(
        [
            chance.randrange(10 ** chance.randrange(1, 17)),
            round(chance.uniform(-3000, 60_000), chance.randrange(4)),
            chance.randrange(100_000) / 100 * chance.randrange(40),
            chance.uniform(-1, 1) * 10.0 ** chance.randrange(-6, 12),
            near_ulp * 10.0 ** chance.randrange(-4, 9),
            chance.randrange(2**40) / 2 ** chance.randrange(8, 24),
            chance.randrange(50_000) + chance.randrange(86_400) / 86_400,
        ]
    )
    return chance.choice([repr(value), f"{value:.17g}", f"{value:.15G}", chance.choice(ODD_NUMBERS)])


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("epoch_1904", [False, True])
def test_numbers_are_spelled_as_one_by_one(code, epoch_1904):
    chance, display = random.Random(f"{code}{epoch_1904}"), display_of(code, EDITION)
    written = [number(chance) for _ in range(2000)]
    found = bulk_numbers.number_cells(pa.array(written), display, epoch_1904)
    assert [found.at(at) for at in range(len(found))] == [number_cell(each, display, epoch_1904) for each in written]


class Writer:
    """Spells a workbook in the ways of many programs, and now and then in a way that none has."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.oddness, self.damage = chance.choice([0, 0.01, 0.1]), chance.choice([0, 0, 0.003])
        self.gap, self.addressed = chance.choice(["", "", "\r\n  "]), chance.choice([1, 1, 0.7, 0])
        self.result = chance.choice([lambda: "0", lambda: number(chance)])

    def pick(self, usual, odd=(), broken=()):
        luck = self.chance.random()
        return self.chance.choice(
            broken if broken and luck < self.damage else odd if odd and luck < self.oddness else usual
        )

    def text(self, tag="t"):
        text, space = self.pick(TEXTS, IRREGULAR_TEXTS, BROKEN_TEXTS), self.pick(["", ' xml:space="preserve"'])
        return f"<{tag}{space}>{text}</{tag}>" if text else self.pick([f"<{tag}/>", f"<{tag} />", f"<{tag}></{tag}>"])

    def string(self):
        sound = f'<rPh sb="0" eb="1">{self.text()}</rPh><phoneticPr fontId="1"/>'
        return self.pick([self.text(), self.text() + sound], [f"<r><rPr/>{self.text()}</r><r>{self.text()}</r>", ""])

    def tag(self, name, address, *others):
        attributes = [f'r="{address}"'] * (self.chance.random() < self.addressed) + [*filter(None, others)]
        attributes += self.pick([[]], [["a='b'"], ['a="&amp;"']], [['a="1"', 'a="2"'], ['r="a1"']])
        if self.chance.random() < 0.2:
            self.chance.shuffle(attributes)
        return " ".join([name, *attributes])

    def cell(self, address):
        chance = self.chance
        formulas = ['<f aca="false">A1&amp;"&#10;">B1</f>', '<f t="shared" si="0"/>', "<f>SUM(A:A)</f>"]
        formula = self.pick(formulas, ["<f>&#233;</f>"], ['<f a="1" a="1"/>', "<f>&#0;</f>"])
        type, content = chance.choice(
            [
                *[(self.pick(["", "n"]), f"<v>{self.pick([number(chance)], (), ['x'])}</v>")] * 4,
                ("s", f"<v>{self.pick([chance.randrange(60)], ['-1', ' 1', '01'], ['60', '9' * 20])}</v>"),
                (self.pick(["inlineStr", "", "str"]), f"{self.pick([''], ['<v>1</v>'])}<is>{self.string()}</is>"),
                ("inlineStr", f"{self.pick(['', '', formula])}<is>{self.gap}{self.text()}</is>"),
                ("str", formula + self.pick([self.text("v"), ""])),
                ("", formula + self.pick([f"<v>{self.result()}</v>", "<v/>", ""])),
                chance.choice([("b", "<v>1</v>"), ("b", "<v>0</v>"), ("e", "<v>#N/A</v>"), ("s", "<v/>"), ("", "")]),
                ("d", self.pick(["<v>2025-04-03T00:00:00</v>", "<v>18:30</v>"], (), ["<v>1-2</v>"])),
            ]
        )
        style = self.pick(["", f's="{chance.randrange(len(CODES) + 2)}"'])
        start = self.tag("c", address, style, type and f't="{type}"')
        return f"<{start}>{self.gap}{content}{self.gap}</c>" if content else f"<{start}/>"

    def row(self, line):
        letters = self.chance.sample(["A", "B", "C", "Z", "AA", "XFD"], self.chance.randrange(5))
        cells = self.gap.join(self.cell(f"{letter}{line}") for letter in letters)
        start = self.tag("row", line, self.pick(["", 'spans="1:8" hidden="1" x14ac:dyDescent="0.25"']))
        row = f"<{start}>{cells}</row>" if cells else self.pick([f"<{start}/>", f"<{start}></row>"])
        hidden = "<row><c><v>1</v></c></row>" * 3
        return self.pick([row], [f"<!--{hidden}-->{row}", f"<c><v>7</v></c>{row}", f"<c>{hidden}</c>"], ["</row>"])

    def workbook(self, frame):
        rows = self.gap.join(self.row(line) for line in sorted(self.chance.choices(range(1, 200), k=60)))
        merges = '<mergeCells><mergeCell ref="A2:B3"/></mergeCells>'
        strings = self.gap.join(f"<si>{self.string()}</si>" for _ in range(60))
        parts = {
            SHEET: f"<worksheet><sheetData>{rows}</sheetData>{merges}</worksheet>",
            STRINGS: f"<sst>{strings}</sst>",
        }
        prolog = self.pick(["", '<?xml version="1.0" encoding="UTF-8"?>'], ['<?xml version="1.0" encoding="latin1"?>'])
        if self.chance.random() < 0.2:
            parts = {name: re.sub(r"<(/?)(?=\w)", r"<\1x:", part) for name, part in parts.items()}
        return zipped(
            (frame | {name: (prolog + part).encode(errors="surrogateescape") for name, part in parts.items()}).items()
        )


@pytest.fixture(scope="module")
def frame():
    with zipfile.ZipFile(io.BytesIO(xlsx({"Data": [[Shown("x", code) for code in CODES]]}))) as package:
        return {name: package.read(name) for name in package.namelist()}


def cells_of(path):
    workbooks._opened.cache_clear()
    try:
        return list(one_by_one(workbooks._opened(workbooks.Source.of(path, FileFormat(), Limits())).cells("Data")))
    except UnreadableFile as fault:
        return str(fault)


def test_cells_and_errors_are_those_of_the_parser(frame, tmp_path, monkeypatch):
    taken, errors = [], 0
    cells = xlsx_sheet.RegularRows.cells
    monkeypatch.setattr(xlsx_sheet.RegularRows, "cells", lambda *given: taken.append(1) or cells(*given))
    monkeypatch.setattr(bulk_numbers, "_FEW", 4)
    monkeypatch.setattr(bulk_xml, "_LEAST_RUN", 2)
    monkeypatch.setattr("event_pipeline.readers.spreadsheets.zipped_xml.PIECE_BYTES", 500)
    monkeypatch.setattr(bulk_xml, "PIECE_BYTES", 500)
    for seed in SEEDS:
        (path := tmp_path / "book").write_bytes(Writer(seed).workbook(frame))
        monkeypatch.setattr(bulk_xml, "_LEAST_BYTES", 1 << 30)
        expected = cells_of(path)
        monkeypatch.setattr(bulk_xml, "_LEAST_BYTES", 0)
        assert cells_of(path) == expected, seed
        errors += isinstance(expected, str)
    assert len(taken) > 3 * len(SEEDS)
    assert 0 < errors < len(SEEDS) / 2


def written_by(program, rows):
    out = io.BytesIO()
    if program == "openpyxl":
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        book.save(out)
    else:
        options = {"constant_memory": program == "inline", "default_date_format": "dd/mm/yyyy"}
        with xlsxwriter.Workbook(out, options) as book:
            sheet = book.add_worksheet()
            for line, row in enumerate(rows):
                sheet.write_row(line, 0, row)
    return out.getvalue()


@pytest.mark.parametrize("program", ["shared", "inline", "openpyxl"])
def test_what_programs_write_is_read_in_bulk(program, tmp_path, monkeypatch):
    rows = [[n, n * 1.1, date(2025, 1, 1 + n % 28), None if n % 3 else True, f"Søren & <{n}>"] for n in range(1, 3000)]
    (path := tmp_path / "book").write_bytes(written_by(program, [["Report"], [], list("abcde"), *rows]))
    singly, value = [], xlsx_values.Meanings.value
    monkeypatch.setattr(xlsx_values.Meanings, "value", lambda *given: singly.append(1) or value(*given))
    found = Outcome.of(workbooks.open_workbook(path, FileFormat(), Limits()))
    assert len(found.rows) == len(rows)
    assert found.rows[2] == ["3", "3.3", "2025-01-04", "true", "Søren & <3>"]
    assert len(singly) < 50
