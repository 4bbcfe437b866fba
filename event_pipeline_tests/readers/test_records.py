import pytest

from event_pipeline.readers.csv.records import RecordParser


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('S2,"Tall jug,61', "never closed"),
        ('"S2","Tall" jug,61', "closing quote"),
        ("S2,Jug", "2 fields, not 3"),
        ("S2,Jug,large,61", "4 fields, not 3"),
        ("S2,Jug, large,", "4 fields, not 3"),
        ('S2,"Tall\njug",61,7', "4 fields, not 3"),
    ],
)
@pytest.mark.parametrize("later", ["Bowl", '"Bowl"', 'Bowl 5"'])
def test_a_malformed_row_costs_only_itself(read, row, cause, later):
    got = read(f"sku,label,sold\nS1,Mug,40\n{row}\nS3,Tray,7\nS4,{later},9\n")
    [bad] = got.bad
    assert (bad.line, bad.raw, bad.counted) == (3, row, True)
    assert cause in bad.reason
    assert [cells[0] for cells in got.rows] == ["S1", "S3", "S4"]


@pytest.mark.parametrize("opening", ['S2,"Tall jug,61', 'S2,"Tall, thin jug,61'])
def test_an_unclosed_quote_takes_no_rows_up_to_a_cell_that_opens_with_a_line_end(read, opening):
    got = read(f'sku,label,sold\nS1,Mug,40\n{opening}\nS3,Tray,7\nS4,Cup,8\nS5,"\nBowl",9\nS6,Pot,1\n')
    assert [(bad.line, bad.raw) for bad in got.bad] == [(3, opening)]
    assert [cells[:2] for cells in got.rows[1:]] == [["S3", "Tray"], ["S4", "Cup"], ["S5", "\nBowl"], ["S6", "Pot"]]


def test_lines_are_physical(read):
    got = read('Title\r\n\r\na,b\r1,"x\r\ny\rz"\n\n2,w\u2028v\r\n3\n4,u')
    assert (got.lines, got.set_aside) == ([4, 8, 10], [(9, True)])
    assert got.raws == ['1,"x\r\ny\rz"', "2,w\u2028v", "4,u"]
    assert got.rows[0] == ["1", "x\r\ny\rz"]


def test_quotes_that_reopen_on_every_line_take_linear_work(read, monkeypatch):
    steps = []
    gives_up = RecordParser._gives_up
    monkeypatch.setattr(RecordParser, "_gives_up", lambda *given: steps.append(1) or gives_up(*given))
    got = read("a,b\n" + '1","x\n' * 2000)
    assert len(got.bad) == 2000
    assert len(steps) < 10 * 2000
