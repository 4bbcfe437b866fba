import random
from functools import partial

import pytest

from event_pipeline.errors import UnreadableFile
from event_pipeline.ops.verify.runner import verify
from event_pipeline.readers.csv.bulk import BulkParser
from event_pipeline.readers.csv.reader import DelimitedReader
from event_pipeline.readers.encodings import open_text
from event_pipeline.schema.formats import EDITION, FileFormat, Limits
from event_pipeline_tests.readers.outcome import Outcome, read_content
from event_pipeline_tests.release import written_by_release

HEADERS = ["sku", "label", "price"]
ROWS = [["S1", "Mug", "4.50"], ["S2", "Jug, tall", "12.00"], ["S3", "Tea tray", "7.25"]]
CSV = 'sku,label,price\nS1,Mug,4.50\nS2,"Jug, tall",12.00\nS3,Tea tray,7.25\n'
FIXED = "{:<5}{:<10}{:>6}"


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path / "blob", edition=EDITION)


def written(pattern, top="", rule="", end=""):
    header, *body = (pattern.format(*row) + "\n" for row in [HEADERS, *ROWS])
    return top + header + rule + "".join(body) + end


def joined(mark, cell="{}"):
    return written(mark.join([cell] * 3))


def answered(read, content, ambiguity, name):
    return read(content, **ambiguity.options[name].model_dump(exclude_defaults=True))


BOX = "+-----+-----------+-------+\n"
SEPARATORS = [
    "~|~",
    "||",
    "::",
    "|~|",
    ";|;",
    "^^",
    "@@",
    "#|#",
    "<>",
    "|;",
    "$$",
    "<SEP>",
    "_|_",
    "¦",
    " :: ",
    "\t|\t",
]
FORMS = [
    *map(joined, SEPARATORS),
    joined("~|~", '"{}"'),
    written("{}~|~{}~|~{}~|~"),
    *(joined(",", cell) for cell in ["“{}”", "«{}»", "`{}`", '""{}""', '="{}"', '"=""{}"""', '"""{}"""', "'{}'"]),
    *(joined(";", cell) for cell in ["[{}]", "b'{}'", "{:<12}", " {} ", "{:\0<14}", '\\"{}\\"', ' "{}" ']),
    written(FIXED),
    written(FIXED, top="Stock on hand at the end of June\n\n"),
    written(FIXED, rule="---- --------- ------\n"),
    written(FIXED, rule="=====================\n"),
    joined("   "),
    written("| {} | {} | {} |", rule="|---|:--|--:|\n"),
    written("{} | {} | {}", rule="--- | --- | ---\n"),
    written("| {:<3} | {:<9} | {:>5} |", BOX, BOX, BOX),
    written(" {:<3} | {:<9} | {:>5}", rule="-----+-----------+-------\n"),
    written("│ {:<3} │ {:<9} │ {:>5} │", "┌───┬───┐\n", "├───┼───┤\n", "└───┴───┘\n"),
    CSV.replace("\n", ";;\n"),
    '"sku,label,price"\n"S1,Mug,4.50"\n"S2,""Jug, tall"",12.00"\n"S3,Tea tray,7.25"\n',
    '"sku,label,price";\n"S1,Mug,4.50";\n"S2,""Jug, tall"",12.00";\n"S3,Tea tray,7.25";\n',
    'sku,label,price\nS1,Mug,4.50\n"S2,""Jug, tall"",12.00"\nS3,Tea tray,7.25\n',
    written("'{};{};{}'"),
    written('"{};"{}";{}"'),
    joined("\x1e"),
    written('"{};{};{}"'),
    written('"{}\t{}\t{}"'),
    CSV + "\0" * 100_000,
    CSV.rstrip() + "\0" * 7,
    CSV.replace("S2", "\0" * 500 + "S2"),
    CSV.replace("S2", '\ufeff"S2"').replace("Mug", "\ufeffMug"),
    *((CSV.encode(encoding) + bytes(1001)) for encoding in ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]),
    CSV[:28].encode("utf-16") + CSV[28:].encode("utf-16"),
]


@pytest.mark.parametrize("content", FORMS, ids=lambda content: ascii(content[:24]))
def test_each_layout_gives_the_same_table_unasked(read, content):
    got = read(content)
    assert (got.headers, got.rows, got.bad, got.ambiguities) == (HEADERS, ROWS, [], [])


@pytest.mark.parametrize(
    "values",
    [
        ["email", "ann@example.org", "bo@example.org"],
        ["full name", "Ann Lee", "Bo  Chan", "Cy Ray"],
        ["date of birth", "1990-03-14", "1985-11-02"],
        ["part-no", "AB-1", "AB-2"],
        ["url", "https://example.org/a?b=1&c=2", "https://example.org/d?b=3&c=4"],
        ["path", "Home > Garden > Tools", "Home > Kitchen > Pans"],
        ["symbol", "std::map", "std::list"],
        ["phone", "(020) 555-0100", "(020) 555-0101"],
        ["comment", "Fine.  Will buy again.", "Late!  Not happy.", "Good.  Thanks."],
        ["height", "5' 11\"", "6' 2\""],
        ["price ($)", "$4.50", "$12.00"],
        ["club", "Old Town United FC", "FSV Mainz 05", "Riverside FC", "FSV Mainz 05"],
        ["link", "https://example.org/coat-i.5320?key=ab", "https://example.org/hat-i.77?key=12", "x-i.1?key=13"],
        ["tag", "#red", "#blue"],
    ],
    ids=lambda values: values[0],
)
def test_a_true_column_is_read_unasked(read, values):
    got = read("\n".join(values) + "\n")
    assert (got.headers, got.rows, got.ambiguities) == (values[:1], [[value] for value in values[1:]], [])


@pytest.mark.parametrize(
    ("content", "name", "row"),
    [
        ("NAME      TOWN\nAnn Lee   Leeds\nBo        Milton Park\n", "fixed_width", ["Ann Lee", "Leeds"]),
        ('"Last, first"\n"Lee, Ann"\n"Ray, Bo"\n', "quoted_lines", ["Lee", "Ann"]),
        ("sku/label/sold\nS1/Mug/40\nS2/Jug/61\n", "/", ["S1", "Mug", "40"]),
    ],
)
def test_weak_evidence_is_a_question_that_either_answer_settles(read, content, name, row):
    [ambiguity] = read(content).ambiguities
    assert (ambiguity.kind, next(iter(ambiguity.options))) == ("text_layout", name)
    assert content.split("\n")[1] in ambiguity.text
    split, whole = (answered(read, content, ambiguity, each) for each in (name, "one_column"))
    assert (split.rows[0], split.ambiguities, len(whole.headers), whole.ambiguities) == (row, [], 1, [])


@pytest.mark.parametrize(
    "content",
    [
        "sku label sold price\nS1 Tea tray 40 7.25\nS2 Mug 61 4.50\nS3 Big tall jug 2 9.00\n",
        "2025-03-14 09:00:01 started the pump\n2025-03-14 09:00:07 stopped\n2025-03-14 09:01:00 valve open\n",
        "id\x1fname\x1e1\x1fAnn\x1e2\x1fBo\x1e",
        'record\n"1,Mug,4.50"\n"2,Jug,12.00"\n',
    ],
)
def test_whole_lines_that_nothing_explains_are_a_question(read, content):
    ambiguity = read(content).ambiguities[0]
    *_, kept = ambiguity.options
    assert ambiguity.kind == "text_layout"
    assert "text_layout" not in [other.kind for other in answered(read, content, ambiguity, kept).ambiguities]


def test_empty_cells_are_no_longer_separator(read):
    got = read("a,b,c,,,\n" + "x,1,2,,,\n" * 2 + "y,3,4,,,,,\n" * 5)
    assert (got.headers, len(got.rows), got.ambiguities) == (["a", "b", "c"], 7, [])


def test_a_space_beside_amounts_does_not_get_text_trimmed(read):
    assert read("item,price\n Mug,$4.50 \nJug,$12.00 \nTray,$7.25 \n").rows[0] == [" Mug", "$4.50 "]


def test_quoted_amounts_are_no_quoted_lines(read):
    got = read('Sales (US$M)\n"$28,610"\n"$6,159"\n"$1,141"\n')
    assert (got.rows, got.ambiguities) == ([["$28,610"], ["$6,159"], ["$1,141"]], [])


@pytest.mark.parametrize("pattern", ["{:>4} {:>19} {:>19}\n", "{:<4} {:<19} {:<19}\n"])
def test_a_date_and_its_time_stay_in_one_column(read, pattern):
    rows = [[str(n), f"2025-03-1{n} 09:00:00", f"2025-03-1{n} 17:30:00"] for n in range(3)]
    assert read("".join(pattern.format(*row) for row in [["id", "start", "end"], *rows])).rows == rows


def test_a_header_of_two_words_is_one_column(read):
    got = read("World rank  City\n1           Leeds\n27          Hull\n")
    assert (got.headers, got.rows[1], got.ambiguities) == (["World rank", "City"], ["27", "Hull"], [])


def test_commas_in_some_rows_do_not_hide_a_longer_separator(read):
    got = read("name::town::job\nLee, Ann::Leeds::cook\nBo::Hull::smith\nRay, Cy::York::baker\n")
    assert (got.rows[0], got.bad) == (["Lee, Ann", "Leeds", "cook"], [])


def test_a_set_separator_that_does_not_split_is_a_question(read):
    [ambiguity] = read(joined(";"), delimiter="|").ambiguities
    assert list(ambiguity.options) == ["semicolon", "one_column"]
    assert answered(read, joined(";"), ambiguity, "semicolon").rows == ROWS


def test_quotes_on_one_column_may_be_data(read):
    content = "id,motto\n1,“Go on”\n2,“Hold fast”\n"
    [ambiguity] = read(content).ambiguities
    removed, kept = (answered(read, content, ambiguity, name) for name in ("remove", "keep"))
    assert (removed.rows[0], kept.rows[0], removed.ambiguities + kept.ambiguities) == (
        ["1", "Go on"],
        ["1", "“Go on”"],
        [],
    )


def test_marks_that_keep_digits_as_text_are_dropped(read):
    assert read("code,name\n'00912,Ann\n'01004,'t Hart\n").rows == [["00912", "Ann"], ["01004", "'t Hart"]]
    got = read("code,n\n" + "7,1\n" * 2000 + '="007",=""\n="a"&"b",=A1\n')
    assert got.rows[-2:] == [["007", None], ['="a"&"b"', "=A1"]]


def test_a_reviewer_can_set_the_separator_or_fixed_width(read):
    assert read(joined(" and "), delimiter=" and ").rows == ROWS
    assert read("A    B\nx y  z\n", settled=(("text_layout", "fixed_width"),)).rows == [["x y", "z"]]


def test_wide_characters_line_up_by_their_places(read):
    got = read("品名      産地    数量\n緑茶      静岡      12\nほうじ茶  京都府   340\nTea       Uji        5\n")
    assert got.rows == [["緑茶", "静岡", "12"], ["ほうじ茶", "京都府", "340"], ["Tea", "Uji", "5"]]


@pytest.mark.parametrize(
    ("content", "raw"),
    [
        (written(FIXED) + "S4   Mug         1.00\n" * 600, "S5   An-overlong-label-here 2.00"),
        (written("| {} | {} | {} |", rule="|--|--|--|\n"), "| S4 | Mug | big | red | 1.00 |"),
        (joined("~|~"), "\ufeffS4~|~Mug~|~big~|~red~|~1.00"),
        (written('"{};{};{}"'), '"S4;Mug;big;red;1.00"'),
    ],
    ids=range(4),
)
def test_a_bad_row_keeps_its_line_and_text(read, content, raw):
    last = content.splitlines()[-1]
    got = read(f"{content}{raw}\n{last}\n")
    assert [(row.line, row.raw) for row in got.bad] == [(content.count("\n") + 1, raw)]
    assert (got.lines[-1], got.raws[-1]) == (content.count("\n") + 2, last)


@pytest.mark.parametrize("mark", [",", "~|~", "||", "§"])
@pytest.mark.parametrize("cell", ["{}", "{:<4}"])
def test_bulk_reading_equals_strict_reading(tmp_path, monkeypatch, mark, cell):
    chance, path = random.Random(mark), tmp_path / "blob"
    pieces = ["x", "é", " ", '"', '"a"', '="01"', '=""', '="', '"=""2"""', "\ufeff", "\0\0", "|", "~", mark, "\x1f"]

    def outcome(content, block_bytes):
        file_format = FileFormat(delimiter=mark, header_row=1, edition=EDITION, settled=(("text_layout", "separated"),))
        return Outcome.of(DelimitedReader(open_text(path, "utf-8"), content, file_format, Limits(), block_bytes))

    for _ in range(10):
        noise = [["".join(chance.choices(pieces, k=chance.randint(0, 2))) for _ in range(3)] for _ in range(20)]
        rows = [HEADERS, *[["1", "a", "b"]] * 30, *noise, ["2", "c", "d"]]
        content = "".join(mark.join(map(cell.format, row)) + "\n" for row in rows)
        path.write_bytes(content.encode())
        with monkeypatch.context() as patch:
            patch.setattr(BulkParser, "_arrow_can_read", lambda *_: False)
            strict = outcome(content, 1 << 20)
        assert outcome(content, 1 << 20) == strict == outcome(content, 40)


def test_a_refusal_says_what_was_seen(read):
    with pytest.raises(UnreadableFile, match="only binary zeros"):
        read(bytes(100))
    with pytest.raises(UnreadableFile, match=r"control characters, most often 0x.*set the encoding"):
        read(random.Random(1).randbytes(3000))


def test_the_first_edition_keeps_its_values(read):
    assert read('a,b\n="01",x \n\ufeff2,y \n', edition=1).rows == [['="01"', "x "], ["\ufeff2", "y "]]
    assert read("a,b\n1,x\0\0", edition=1).rows == [["1", "x\0\0"]]
    assert len(read(written(FIXED), edition=1).headers) == 1


def test_a_layout_is_asked_about_and_loaded(home):
    held = home.send("a.txt", "NAME      TOWN\nAnn Lee   Leeds\nBo        Milton Park\n", yes=True)
    assert home.asked(held)["text_layout"].options[0] == "fixed_width"
    home.approve(held.plan, answers={"text_layout": "fixed_width"})
    assert home.column("town") == ["Leeds", "Milton Park"]


def test_files_loaded_by_the_release_keep_their_rows(home):
    content = 'code,name\n="01",Ann  \n\ufeff="02",Bo   \n="03",' + "Cy" * 30 + " \0\0"
    written_by_release(home, f"home.load('a.csv', {content!r})")
    assert home.column("code")[0] == '="01"'
    assert verify(home.pipeline, deep=True).findings == []


def test_named_rows_separated_by_spaces_are_a_table(read):
    got = read('"item" "size"\n"1" "tea" 4\n"2" "red jam" 5\n"3" "oil" 6\n')
    assert (got.headers[1:], got.rows[1], got.bad) == (["item", "size"], ["2", "red jam", "5"], [])


def test_a_mark_within_quotes_is_no_separator(read):
    got = read('id,"from=>to"\n1,a=>b\n2,c=>d\n')
    assert (got.headers, got.ambiguities) == (["id", "from=>to"], [])
