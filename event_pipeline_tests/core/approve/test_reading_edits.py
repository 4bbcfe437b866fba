import io
import json

import openpyxl
import pytest

from event_pipeline.core.repair import replay_runner
from event_pipeline.core.repair.mapping_file import MappingFile
from event_pipeline.errors import PipelineError
from event_pipeline_tests.homes import TABLE, sales


def reread(home, receipt, **reading):
    """Approves with the edits, and then the plan that they lead to."""
    done = home.approve(receipt.plan, **reading)
    return home.approve(done[0].plan) if done[0].status == "held" else done


def two_headers(first):
    return f"a,b,c\nsale_id,item,note\nx{first},tea,hot\nx{first + 1},jam,red\n"


def workbook(**sheets):
    book, packed = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, text in sheets.items():
        sheet = book.create_sheet(name)
        for line in text.splitlines():
            sheet.append(line.split(","))
    book.save(packed)
    return packed.getvalue()


def test_a_header_row_is_kept_for_files_that_it_fits(home):
    reread(home, home.send("1.csv", two_headers(1)), header_row=2)
    assert list(home.types()) == ["sale_id", "item", "note"]
    assert home.send("2.csv", two_headers(3)).status == "loaded"
    assert home.send("3.csv", "sale_id,item,note\nx5,oil,raw\nx6,rye,dry\n").status == "loaded"
    assert home.column("sale_id") == ["x1", "x2", "x3", "x4", "x5", "x6"]


def test_another_partner_does_not_inherit_a_reading(home):
    reread(home, home.send("1.csv", two_headers(1)), header_row=2)
    other = home.send("2.csv", two_headers(3), partner="other")
    assert not any("reviewer" in note for note in home.plan(other.plan).notes)


def test_other_headers_wait_for_a_look_and_take_no_edits_of_the_old(home):
    held = home.send("1.csv", two_headers(1))
    with pytest.raises(PipelineError, match="other headers"):
        home.approve(held.plan, header_row=2, skip=["a"])
    [again] = home.approve(held.plan, header_row=2)
    assert again.status == "held" and "Read as a reviewer has set it: header row 2." in home.plan(again.plan).notes


def test_a_separator_is_kept(home):
    reread(home, home.send("1.csv", "code!name,kind\n1!tea,hot\n2!jam,red\n"), separator="!")
    assert home.send("2.csv", "code!name,kind\n3!oil,raw\n4!rye,dry\n").status == "loaded"
    assert home.column("code") == [1, 2, 3, 4]


def test_an_encoding_is_kept_until_the_bytes_prove_another(home):
    text = "code,town\n{},Łódź\n"
    reread(home, home.send("1.csv", text.format(1).encode("iso8859-2")), encoding="latin2")
    home.send("2.csv", text.format(2).encode("iso8859-2"))
    home.send("3.csv", text.format(3))
    assert home.column("town") == ["Łódź"] * 3


def test_null_words_are_kept_and_survive_a_restore(home):
    text = "code,size\n{},4\n{},ask\n"
    [first] = reread(home, home.send("1.csv", text.format(1, 2)), null_words=["ask"])
    home.send("2.csv", text.format(3, 4))
    home.approve(home.unload(first))
    home.restore(first)
    assert home.column("size") == [4, None, 4, None]


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ("3", "a1 c3 d4"),
        ("3-4", "a1 d4"),
        ("4-", "a1 b2"),
        ("B2", "a1 c3 d4"),
        ("c*", "a1 b2 d4"),
        ("b2...", "a1"),
    ],
)
@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_rows_left_out_go_to_the_quarantine(home, rule, kept, kind):
    text = "code,name\na1,tea\nb2,jam\nc3,oil\nd4,rye\n"
    held = home.send(f"1.{kind}", text if kind == "csv" else workbook(Data=text))
    [done] = reread(home, held, leave_out=[rule])
    assert home.column("code") == kept.split() and done.rows.read == 4
    assert len(home.quarantined()) == done.rows.quarantined == 4 - len(kept.split())


def test_records_can_be_left_out_too(home):
    records = [{"code": code, "size": 1} for code in ("a", "test", "b")]
    reread(home, home.send("1.json", json.dumps(records)), leave_out=["test"])
    assert home.column("code") == ["a", "b"]


def test_words_are_kept_for_later_files_and_line_numbers_are_not(home):
    text = "code,name\na{0},tea\nb{0},jam\ntest,oil\n"
    reread(home, home.send("1.csv", text.format(1)), leave_out=["2", "test"])
    assert home.send("2.csv", text.format(2)).status == "loaded"
    assert home.column("code") == ["b1", "a2", "b2"]


@pytest.mark.parametrize(
    ("reading", "said"),
    [
        ({"leave_out": ["Totl"]}, "leaves out no row"),
        ({"leave_out": ["*"]}, "every row"),
        ({"leave_out": ["9-3"]}, "names no line"),
        ({"header_row": "top"}, "line number"),
        ({"encoding": "klingon"}, "no known encoding"),
        ({"separator": "123456789"}, "separator will not do"),
        ({"sheet": "Data"}, "no workbook"),
    ],
)
def test_a_bad_edit_is_refused_and_the_plan_still_waits(home, reading, said):
    held = home.send("1.csv", sales(1, 5))
    with pytest.raises(PipelineError, match=said):
        reread(home, held, **reading)
    assert home.pending() == [held.plan]


def test_a_line_number_is_refused_where_several_files_wait(home):
    held = home.ingest(home.write("1.csv", sales(1, 5)), home.write("2.csv", sales(6, 5)))
    with pytest.raises(PipelineError, match="2 files wait"):
        reread(home, held[0], leave_out=["3"])


def test_the_chosen_sheet_is_the_only_one_read_from_then_on(home):
    def book(first):
        return workbook(Lookup="kind,meaning\nh,hot\nc,cold", Data=sales(first, 3))

    lookup, data = home.ingest(home.write("1.xlsx", book(1)))
    with pytest.raises(PipelineError, match=data.plan):
        reread(home, lookup, sheet="Data")
    with pytest.raises(PipelineError, match='no sheet "Nope"'):
        reread(home, data, sheet="Nope")
    reread(home, data, sheet="data")
    assert home.receipt(lookup).status == "rejected" and home.pending() == []
    assert home.send("2.xlsx", book(4)).status == "loaded"
    assert home.send("3.xlsx", workbook(Renamed=sales(7, 1))).status == "loaded"
    assert home.column("sale_id") == [1, 2, 3, 4, 5, 6, 7]
    wider = home.write("4.xlsx", workbook(Lookup="kind,meaning\nh,hot", Data=sales(8, 1), More=sales(9, 1)))
    assert [each.file.rpartition("#")[2] for each in home.ingest(wider)] == ["Data", "More"]


@pytest.mark.parametrize("share", [0.05, 1])
def test_a_file_with_no_good_row_never_loads(home, share):
    home.configure(quarantine={"max_share": share})
    home.load("1.csv", sales(1, 5))
    held = home.send("2.csv", "sale_id,item,price,sold_on\nx,tea,1.25,2025-03-13\n", yes=True)
    assert "no_rows" in home.asked(held)
    with pytest.raises(PipelineError, match="No row is good"):
        home.approve(held.plan)
    assert home.approve(held.plan, answers={"no_rows": "reject"})[0].status == "rejected"


def test_an_edit_that_makes_rows_good_needs_no_answer(home):
    home.load("1.csv", sales(1, 5))
    held = home.send("2.csv", "sale_id,item,price,sold_on\n9,tea,ask,2025-03-13\n")
    assert reread(home, held, null_words=["ask"])[0].status == "loaded"


def test_a_mappings_file_with_a_damaged_reading_is_refused():
    with pytest.raises(ValueError, match=r"reading\.LAYOUT"):
        MappingFile.model_validate({"format": 1, "tables": {}, "answers": {"acme": {"reading.1": "{"}}})


def test_a_reading_without_a_header_is_kept_for_files_of_its_width_only(home):
    reread(home, home.send("1.csv", "tea,hot\njam,red\n"), header_row=0)
    assert home.send("2.csv", "oil,raw\nrye,dry\n").rows.loaded == 2
    wider = home.send("3.csv", "code,name,size\n1,tea,4\n", table="shop.other")
    assert home.stored_plan(wider.plan).mapping.columns == {"code", "name", "size"}
    headed = home.send("4.csv", "sku,size\nS1,4\nS2,5\n", table=None)
    assert headed.status == "held" and home.stored_plan(headed.plan).mapping.columns == {"sku", "size"}


def test_a_replay_keeps_the_reviewers_null_words_beside_those_of_the_settings(home):
    reread(home, home.send("1.csv", sales(1, 40) + "41,tea,ask,2025-03-13\n"), null_words=["ask"])
    home.load("2.csv", sales(50, 40) + "90,tea,ask,2025-03-13\n91,tea,soon,2025-03-13\n")
    home.configure(formats={"own": {"null_words": ["soon"]}}, partners={"acme": {"format": "own"}})
    replay_runner.replay(home.pipeline, TABLE)
    assert home.column("price")[-2:] == [None, None] and home.quarantined() == []


def test_the_receipt_counts_the_marks_read_as_null(home):
    home.load("1.csv", sales(1, 5))
    done = home.load("2.csv", sales(6, 5) + "11,N/A,N/A,-\n")
    assert (done.rows.loaded, done.rows.nulled_cells) == (6, 2)
    home.approve(home.unload(done))
    assert home.receipt(done).rows.nulled_cells == 0
    assert home.restore(done)[0].rows.nulled_cells == 2


def test_fixed_width_can_be_asked_for(home):
    text = "code  name,kind\n1     tea,hot\n2     jam,red\n"
    reread(home, home.send("1.txt", text), separator="fixed_width")
    assert home.column("code") == [1, 2]


def test_an_answer_about_unclear_rows_holds_for_rows_with_the_same_words(home):
    text = "paid_on,payee,amount\n,{0},41{1}.00\n2025-0{1}-14,Rent,900.00\n2025-0{1}-19,Water,35.10\n"
    home.approve(home.send("1.csv", text.format("Brought on", 1)).plan)
    assert home.send("2.csv", text.format("Brought on", 2)).rows.quarantined == 1
    assert "unclear_rows" in home.asked(home.send("3.csv", text.format("Insurance", 3)))


def test_rows_that_look_like_totals_can_be_kept(home):
    text = "product,stock\nPaste,1{}\nFloss,7\nBrush,9\nTotal,4\n"
    reread(home, home.send("1.csv", text.format(1)), keep_rows=True)
    assert home.column("product")[-1] == "Total" and home.quarantined() == []


def test_labels_beside_rows_of_arrays_are_not_left_out_unasked(home):
    split = {"columns": ["pop", "area"], "index": ["Oslo", "Bergen"], "data": [[700, 454], [290, 465]]}
    assert "record_layout" in home.asked(home.send("1.json", json.dumps(split)))
    assert not home.asked(home.send("2.json", json.dumps(split | {"index": [0, 1]}), table="shop.other"))


def test_short_lists_under_a_header_of_ids_stay_text(home):
    home.load("1.csv", 'user,group_ids\nann,"1,2"\nbo,"3,4"\ncy,7\n')
    assert home.column("group_ids") == ["1,2", "3,4", "7"]


def test_a_snapshot_loads_from_the_chosen_sheet_alone(home):
    home.configure(tables={TABLE: {"mode": "snapshot"}})
    first = home.write("1.xlsx", workbook(Lookup="kind,meaning\nh,hot\nc,cold", Data=sales(1, 3)))
    reread(home, home.ingest(first)[1], sheet="Data")
    second = home.write("2.xlsx", workbook(Lookup="kind,meaning\nh,hot", Data=sales(4, 3)))
    home.ingest(second)
    assert home.column("sale_id") == [4, 5, 6]
    home.approve(home.unload(home.load("3.csv", sales(7, 3))))
    home.ingest(second)
    assert home.column("sale_id") == [4, 5, 6]
