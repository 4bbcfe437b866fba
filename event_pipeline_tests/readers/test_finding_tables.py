"""Each layout is read as delimited text and as a sheet, with the same result."""

import random
import re

import pytest

from event_pipeline.errors import UnreadableFile
from event_pipeline.ops.verify.runner import verify
from event_pipeline.readers.csv.reader import DelimitedReader
from event_pipeline.readers.encodings import open_text
from event_pipeline.schema.formats import EDITION, FileFormat, Limits
from event_pipeline_tests.readers.outcome import Outcome
from event_pipeline_tests.readers.spreadsheets import xlsx
from event_pipeline_tests.release import written_by_release


def as_cell(text):
    return float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else text or None


@pytest.fixture(params=["text", "sheet"])
def table(request, read):
    """Takes lines parted by slashes. Those that start with "!" are not data."""

    def read_table(layout, **file_format):
        lines = [line.strip().removeprefix("!") for line in layout.split(" / ")]
        rows = [[as_cell(cell) for cell in line.split(";")] for line in lines]
        content = "\n".join(lines) if request.param == "text" else xlsx({"Sheet": rows})
        return read(content, **{"edition": EDITION} | file_format)

    return read_table


def marked(layout):
    return [(line, False) for line, text in enumerate(layout.split(" / "), 1) if text.strip().startswith("!")]


SURE = [
    # Subtotals
    "tili;pvm;summa / A;2025-03-01;900 / !A kaikki;;900 / B;2025-03-04;61.2 / B;2025-03-18;40.3 / !B kaikki;;101.5"
    " / !Kaikki;;1001.5",
    "kund;vara;antal / A;x;3 / A;y;4 / !Total A;;7 / B;x;1 / B;y;5 / !Total B;;6",
    "area;item;cost / N;x;100 / N;y;200 / !;;300 / S;x;400 / S;y;100 / !;;500",
    "area;item;cost;rate / N;x;10.5;3 / N;y;21;5 / !N;;31.5;4 /  / S;x;44.25;1 / S;y;13;3 / !S;;57.25;2",
    "tétel;ár / Alma;120 / Körte;235 / !Gyümölcs összesen;355 / Répa;41 / Bab;72 / !Zöldség összesen;113"
    " / !Mindösszesen;468",
    "item;cost / Mug;12 / Jug;30 / !Total kitchen;42 / Pen;5 / Ink;18 / !Total office;23 / Fee;4",
    "area;item;cost / N;x;10.5 / N;y;21 / !N;Yhdessä;31.5 / S;x;44.25 / S;y;13 / !S;Yhdessä;57.25",
    "Konto;Tag;Betrag / A;01.03.2025;1.200,50 / A;02.03.2025;99,75 / !Ergebnis A;;1.300,25 / B;03.03.2025;7,00"
    " / !Ergebnis B;;7,00",
    "area;item;cost / !North / N;x;10.5 / N;y;21 / !Razem N;;31.5 / !South / S;x;44.25 / S;y;13 / !Razem S;;57.25",
    # Balances
    "Tag;Text;Betrag / !;Anfangssaldo;500 / 2025-03-03;Laden;-12.4 / 2025-03-05;Lohn;2100 / !;Endsaldo;2587.6",
    "day;text;out;in;left / !2025-03-01;Brought forward;;;500 / 2025-03-03;Shop;12.4;;487.6"
    " / 2025-03-05;Pay;;100;587.6 / 2025-03-06;Bus;2;;585.6 / !2025-03-31;Carried forward;;;585.6",
    # Headings, rules and footers
    "day;who;cost / !Nord / 2025-03-01;A;4 / 2025-03-02;B;5 / !Sud / 2025-03-01;C;7",
    "day;who;cost / !March 2025 / 2025-03-01;A;4 / 2025-03-02;B;5 / !April 2025 / 2025-04-01;C;7",
    "who;cost / !Travel; / A;4 / B;5 /  / !Paper; / C;7 / D;20",
    "id;who / !--;------ / 1;A / 2;B / !--;------",
    "day;who;cost / 2025-03-01;A;4 / 2025-03-02;B;5 / !Laadittu maaliskuussa",
    # Other tables
    "item;sold / Mug;12 / Jug;30 / Pan;4 / Pot;9 /  / !Lager / !Tag;Ort / !2025-03-01;Ulm / !2025-03-02;Kiel",
    "item;size;sold / Mug;S;12 / Jug;L;30 / Pan;S;4 /  / !depot;staff / !Leeds;14 / !Hull;9",
    # Data
    "name;town;score / Ann;;1 / Bo;Rome;2 / Cy;;3 / Di;Oslo;9 / Ed;;4",
    "name;score / Ann;4 / Bo; / Cy;7 / Di;2 / Ed; / Fay;1 / Gil;5",
    "name;score / Ann;1 / Bo;2 / Cy;3",
    "name;children;pets / Ann;1;0 / Bo;1;1 / Cy;2;1 / Di;0;2 / Ed;1;1 / Fay;1;3",
    "name;town;score / Ann;Ulm;4 / Bo;Rome;5 /  / Cy;Ulm;n/a / Di;Oslo;2",
    "name;town;score / Ann;Ulm;4 / Bo;;4 / Cy;Bern;6 / Di;Oslo;2",
    "day;who;cost / 2025-03-01;A;4 / ;B;5 / 2025-03-02;C;17 / 2025-03-03;D;6",
    "name;score / Ann;4 / Bo;5 / -;- / Cy;1",
]
UNCLEAR = [
    "day;kind;shop;sum / 2025-01-14;Buy;A;10.25 / 2025-01-15;Buy;B;20.4 / !2025-01-31;Payment;;30.65"
    " / 2025-02-14;Buy;A;11.1 / 2025-02-16;Buy;C;7.35 / !2025-02-28;Payment;;18.45",
    "entry;account;unit;sum / J1;Rent;HQ;900 / J1;Tax;HQ;171 / !J1;Owed;;1071 / J2;Fuel;Cars;50 / J2;Tax;Cars;9.5"
    " / !J2;Owed;;59.5",
    "rep;calls;sales / Ann;80;70 / Bo;60;90 / Cy;73;65 / Di;91;56 / !Average;76;70.3 / !Best;91;90",
    "area;shop;sold / !N;;30.5 / N;A;10.5 / N;B;20 / !S;;151 / S;C;71 / S;D;80",
    "item;size;sold / Mug;S;40 / Jug;L;61 / Pan;S;7 / !Totality;;108",
    "land;people / Peru;340 / Chad;171 / Mali;212 / !Kaikki;723",
    "day;text;sum / !;Saldo inicial;500 / 2025-03-03;Shop;-12.4 / 2025-03-05;Pay;2100",
    "day;text;sum / !2025-03-01;Opening balance;500 / 2025-03-03;Shop;-12.4 / 2025-03-05;Pay;2100"
    " / !2025-03-31;Closing balance;2587.6",
    "who;cost / !Travel; / A;4 / B;5 / !Paper; / C;7 / D;20",
    "item;sold / " + " / ".join(f"Mug {n};{n}" for n in range(30)) + " /  / !depot;staff / !Leeds;14 / !Hull;9",
    "item;sold / Mug;12 / Jug;30 / Pan;4 / !day;depot / !2025-03-01;Ulm / !2025-03-02;Kiel",
]


@pytest.mark.parametrize("layout", SURE)
def test_rows_are_judged_by_their_pattern(table, layout):
    got = table(layout)
    assert (got.set_aside, got.ambiguities) == (marked(layout), [])


@pytest.mark.parametrize("layout", UNCLEAR)
def test_unclear_rows_are_shown_and_the_answer_is_followed(table, layout):
    got = table(layout)
    [ambiguity] = got.ambiguities
    assert got.set_aside == marked(layout)
    assert f"line {marked(layout)[0][0]} reads" in ambiguity.text
    non_data, kept = (table(layout, settled=ambiguity.options[answer].settled) for answer in ("set_aside", "keep"))
    assert (non_data.set_aside, non_data.ambiguities, kept.bad, kept.ambiguities) == (got.set_aside, [], [], [])


def test_measures_after_a_total_are_asked_about(table):
    layout = "rep;calls / Ann;80 / Bo;60 / Cy;73 / Di;91 / !Total;304 / !Keskiarvo;76 / !Suurin;91"
    got = table(layout)
    assert got.set_aside == marked(layout) and "line 7 reads" in got.ambiguities[0].text


def test_a_short_statement_is_found_below_its_particulars(table):
    got = table(
        "Konto;DE123 / Zeitraum;Jan /  / Datum;Text;Betrag;Saldo / ;Anfangssaldo;;1000 / 14.01.2025;Miete;-500;500"
        " / 15.01.2025;Lohn;2000;2500 / 16.01.2025;Strom;-80;2420 / ;Endsaldo;;2420"
    )
    assert (got.headers, len(got.rows)) == (["Datum", "Text", "Betrag", "Saldo"], 3)


def test_a_reviewer_can_keep_every_row(table):
    got = table(SURE[1], settled=(("non_data_rows", "keep"),))
    assert (len(got.rows), got.bad) == (6, [])


def test_a_wider_table_below_adds_no_columns(table):
    above = " / ".join(f"Mug {n};{n}" for n in range(30))
    layout = f"item;sold / {above} /  / !day;depot;staff / !2025-03-01;Ulm;4 / !2025-03-02;Kiel;5"
    got = table(layout)
    assert (got.headers, got.set_aside, got.ambiguities) == (["item", "sold"], marked(layout), [])


@pytest.mark.parametrize(
    ("layout", "headers"),
    [
        ("Umfrage / Stand;Entwurf;;Prüfer;Amt / Umfang;;;;alle / a;b;c;d;e / x;y;3;4;z / v;w;5;6;u", "a b c d e"),
        ("Labor Zwei;Probe 14;2025-03-03;ok / nm;abs / 400;0.31 / 401;0.32", "nm abs"),
        ("Run;7;By;Ann / Site;North;Unit;B / when;level;note / 2025-03-01;4;x / 2025-03-02;5;y", "when level note"),
        ("Trip;Travel;;Sum / ;Air;Rail; / T1;1;2;30 / T2;4;5;90", "Trip Air Rail Sum"),
        ("Bericht /  / Ort;Ist;;Plan; / ;Q1;Q2;Q1;Q2 / A;1;2;3;4 / B;5;6;7;9", "Ort Ist_Q1 Ist_Q2 Plan_Q1 Plan_Q2"),
        (";Ist;Ist;Plan;Plan / Ort;Q1;Q2;Q1;Q2 / A;1;2;3;4 / B;5;6;7;9", "Ort Ist_Q1 Ist_Q2 Plan_Q1 Plan_Q2"),
        ("Ort;A;;B; / ;2024;2025;2024;2025 / x;1;2;3;4 / y;5;6;7;9", "Ort A_2024 A_2025 B_2024 B_2025"),
        (
            "Ort;A;;; / ;In;;Out; / ;n;kg;n;kg / x;1;2;3;4 / y;5;6;7;9",
            "Ort A_In_n A_In_kg A_Out_n A_Out_kg",
        ),
        ("-----;----- / id;who / 1;A / 2;B", "id who"),
    ],
)
def test_the_header_is_what_stands_on_the_values(table, layout, headers):
    got = table(layout)
    assert [header.replace(" ", "_") for header in got.headers] == headers.split()
    assert (len(got.rows), got.bad, got.ambiguities) == (2, [], [])


@pytest.mark.parametrize(
    ("layout", "likeliest"),
    [
        ("Name;Address;;Age / ;Street;Town; / Ann;High St;Ulm;4 / Bo;Low Rd;Kiel;5", "lines 1-2"),
        ("Survey / State;draft;;By;Ann / Tree;Kind;Soil;Side;Bed / Oak;b;x;y;n / Yew;c;x;z;e / Elm;c;x;z;e", "line 3"),
    ],
)
def test_a_header_that_leaves_columns_of_words_unnamed_is_a_question(table, layout, likeliest):
    assert next(iter(table(layout).ambiguities[0].options)) == likeliest


def test_a_wide_line_above_rows_of_words_is_not_the_header_unasked(read):
    got = read("Export;Lab Two;Monday\nname;town\nAnn;Rome\nBo;Ulm\n")
    assert (got.headers, list(got.ambiguities[0].options)) == (["name", "town"], ["line 2", "line 1"])


def test_units_under_the_header_are_no_header(table):
    got = table("site;heat;wind / ;°C;m/s / A;4;5 / B;6;7")
    assert (got.headers, got.set_aside, got.ambiguities) == (["site", "heat", "wind"], [(2, False)], [])


def test_a_second_row_of_words_may_belong_to_the_header(table):
    layout = "Trip;Air;Rail / ;fare;fare / T1;1;2 / T2;4;5"
    [ambiguity] = table(layout).ambiguities
    both, one = (
        table(layout, **ambiguity.options[answer].model_dump(exclude_unset=True)) for answer in ("lines 1-2", "line 1")
    )
    assert (both.headers, both.lines, both.ambiguities) == (["Trip", "Air fare", "Rail fare"], [3, 4], [])
    assert (one.headers, one.lines, one.ambiguities) == (["Trip", "Air", "Rail"], [2, 3, 4], [])


@pytest.mark.parametrize("layout", ["2025-03-21;V-9;back", "Ann;1994", "Ann;17;x / Bo;;y", "Ann;2025-03-21 / Bo;soon"])
def test_a_first_row_with_a_value_is_not_taken_for_the_header_unasked(table, layout):
    got = table(layout)
    assert (got.lines[0], [list(ambiguity.options) for ambiguity in got.ambiguities]) == (1, [["none", "line 1"]])


@pytest.mark.parametrize(
    ("content", "headers"),
    [
        ("Tag;Wer;Betrag\n14.03.2025;A;4,20;ja\n15.03.2025;B;1,00;\n16.03.2025;B;1,00;nein\n", "Tag Wer Betrag ?"),
        ("id,who,sum\n1,A,4.5,ok\n2,B,5.5,ok\n", "id who sum ?"),
        ("who,sum\nA,4.5,ok\nB,5.5,late\n", "who sum ?"),
        ('"mpg"\t"cyl"\n"Mazda"\t21\t6\n"Fiat"\t32.4\t4\n', "? mpg cyl"),
        ("plot\tsize\n1\tnorth\t4\n2\tsouth\t5\n", "? plot size"),
        ("s1\ts2\nabc\t4\t7\nxyz\t5\t1\n", "? s1 s2"),
    ],
)
def test_a_cell_more_in_every_row_is_a_column(read, content, headers):
    got = read(content)
    assert [re.sub(r"column \d", "?", header) for header in got.headers] == headers.split()
    assert (got.bad, got.ambiguities) == ([], [])


@pytest.mark.parametrize("content", ["who,sum\nA,4,50\nB,5,25\n", "who,sum\nLee, Ann,4\nChan, Bo,5\n"])
def test_a_cell_more_may_be_half_a_value(read, content):
    got = read(content)
    assert (got.rows, next(iter(got.ambiguities[-1].options))) == ([], "bad_rows")
    settled = read(content, settled=got.ambiguities[-1].options["last"].settled)
    assert (len(settled.rows), settled.headers[-1]) == (2, "column 3")


@pytest.mark.parametrize(
    ("rows", "faulty"),
    [
        ("A,1\nB,2\nC,3", []),
        ("A,1,x,y\nB,2\nC,3,x\nD,4\nE,5,x", []),
        ("A,1,x\nB,2,x\nC,3\nD,4,x\n", [4]),
        ("A,1,x,y\nB,2\nC,3,x,y\n", [3]),
        ("A,1,x,y\nB,2,x,y,z\nC,3,x,y\n", [3]),
        ("A,1,x,y\nB,x,y\nC,x,y\nD,4,x,y\n", [3, 4]),
        ("A,1,x,\nB,2\nC,3\nD,4,x,y\n", [3, 4]),
    ],
)
def test_short_rows_load_only_where_they_are_the_writers_habit(read, rows, faulty):
    assert read("a,b,c,d\n" + rows).set_aside == [(line, True) for line in faulty]


@pytest.mark.parametrize("rows", ["A,1,x\nB,2,x\nC,3", "A,1,x,y\nB,2,x,y\nC,3", "A,1", "A,1,x,y\nB,2,x\nC,3,x\nD,4"])
def test_a_file_that_stops_short_of_its_habit_is_cut_off(read, rows):
    with pytest.raises(UnreadableFile, match="cut off"):
        read("a,b,c,d\n" + rows)


def test_an_answer_about_unclear_rows_reaches_the_table(home):
    receipt = home.send("a.csv", "land,people\nPeru,340\nChad,171\nMali,212\nKaikki,723\n", yes=True)
    assert "line 5 reads 'Kaikki, 723'" in home.asked(receipt)["unclear_rows"].text
    home.approve(receipt.plan, answers={"unclear_rows": "set_aside"})
    assert (home.column("people"), len(home.quarantined())) == ([340, 171, 212], 1)
    assert verify(home.pipeline, deep=True).findings == []


def test_files_loaded_by_the_release_keep_their_rows(home):
    content = "day,text,sum\n,Opening,500\n2025-03-03,Shop,-12\n2025-03-05,Pay,2100\n,Closing,2588\n"
    written_by_release(home, f"home.load('a.csv', {content!r})")
    assert home.column("sum") == [500, -12, 2100, 2588]
    assert verify(home.pipeline, deep=True).findings == []


def in_blocks(path, content):
    path.write_text(content)
    return Outcome.of(DelimitedReader(open_text(path, None), content, FileFormat(edition=EDITION), Limits(), 900))


def test_sums_are_followed_across_blocks(tmp_path):
    chance = random.Random(1)
    groups = [[chance.randint(10, 999) for _ in range(chance.randint(1, 9))] for _ in range(200)]
    body = "".join("".join(f"A,x,{n}\n" for n in group) + f"Kaikki,,{sum(group)}\n" for group in groups)
    got = in_blocks(tmp_path / "blob", f"a,b,c\n{body}Loppu,,{sum(map(sum, groups))}\n")
    assert ([int(row[2]) for row in got.rows], len(got.bad)) == ([n for group in groups for n in group], 201)


def test_a_likely_table_too_far_down_to_ask_about_counts_as_bad_rows(tmp_path):
    got = in_blocks(tmp_path / "blob", "item,sold\n" + "Mug,4\n" * 900 + "\ndepot,staff\n" + "Hull,9\n" * 900)
    assert (len(got.rows), len(got.bad), {row.counted for row in got.bad}) == (900, 901, {True})


@pytest.mark.parametrize("seed", range(4))
def test_data_with_gaps_is_never_set_aside_unasked(read, seed):
    chance = random.Random(seed)
    for _ in range(100):
        top, gaps = chance.choice([5, 30, 1000]), chance.choice([0, 0.05, 0.3])
        cells = (lambda: chance.choice(["Ulm", "Rome"]), lambda top=top: str(chance.randint(1, top)))
        rows = [
            [f"Item {n}", *("" if chance.random() < gaps else cell() for cell in cells)]
            for n in range(chance.randint(3, 40))
        ]
        got = read("item,town,sold\n" + "".join(",".join(row) + "\n" for row in rows))
        assert got.ambiguities or not got.bad, rows
