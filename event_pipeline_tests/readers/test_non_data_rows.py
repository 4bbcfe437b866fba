import pytest

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.csv.reader import DelimitedReader
from event_pipeline.readers.encodings import open_text
from event_pipeline.schema.formats import EDITION, FileFormat, Limits
from event_pipeline_tests.readers.outcome import Outcome

TABLE = "name,label,sold\nAnn,Mug,40\nBo,Jug,61\nCy,Tray,7\n"


@pytest.mark.parametrize(
    "below",
    [
        "Total,,108",
        "TOTAL:,,99",
        ",Grand total,108",
        "Total,all,108",
        "Total sold,,108",
        "Total,,108 pcs",
        ",,108",
        "Итого,,108",
        "Total,108",
        "Total,,108\nAverage,,36",
        "Total,,108\nGenerated on 2025-05-02,,",
        "\nAll figures are provisional,,",
        "(3 rows)",
        "End of report",
        "# a remark",
        "# one remark, and another, too",
        "name,label,sold",
        "\ufeffName, Label, Sold",
    ],
)
@pytest.mark.parametrize("end", ["", "\n"])
def test_what_is_not_data_is_set_aside_uncounted(read, below, end):
    got = read(TABLE + below + end)
    assert len(got.rows) == 3
    assert [(row.raw, row.counted) for row in got.bad] == [(line, False) for line in below.strip().split("\n")]


@pytest.mark.parametrize(
    "row",
    ["Total Wine,Cup,108", "Total Recall,,5", "Total,Oil,9", "Totality,,18", "#4,Cup,3", "Di van Dam,,", "name,Cup,3"],
)
def test_data_that_resembles_an_aside_loads(read, row):
    got = read(f"{TABLE}{row}\n")
    assert (got.raws[-1], got.bad) == (row, [])


def test_sums_decide_where_there_are_no_blanks(read):
    table = "firm;sales\nAnn;1.200,50\nBo;3,25\n"
    assert read(table + "Total;1.203,75\n").set_aside == [(4, False)]
    assert read(table + "Total;700,00\n").bad == []


def test_units_and_page_headings(read):
    got = read("Stock list,\nsku,weight\n,(kg)\nS1,4\nStock list,\nsku,weight\nS2,5\n")
    assert (got.lines, got.set_aside) == ([4, 7], [(3, False), (5, False), (6, False)])


def test_a_header_repeated_in_another_order_refuses_the_file(read):
    with pytest.raises(UnreadableFile, match="line 5 repeats the header in another order"):
        read(TABLE + "label,name,sold\nCup,Di,3\n")


@pytest.mark.parametrize("subtotals", [False, True])
@pytest.mark.parametrize("block_bytes", [700, 9000, 1 << 20])
def test_totals_are_found_across_blocks(tmp_path, subtotals, block_bytes):
    group = "Ann,5\nTotal Wine,9\nBo,7\n" + "Subtotal,21\n" * subtotals
    content = "firm,sales\n" + group * 900 + "firm,sales\n" + group * 100 + "Total,21000\n"
    (path := tmp_path / "blob").write_text(content)
    got = Outcome.of(
        DelimitedReader(open_text(path, None), content, FileFormat(edition=EDITION), Limits(), block_bytes)
    )
    assert (len(got.rows), len(got.bad)) == (3000, 2 + 1000 * subtotals)


@pytest.mark.parametrize(
    ("table", "kept"),
    [
        ("name,sold\nAnn,40\nBo,61\nTotal,75\n", 2),
        ("name,sold\nAnn,40\nBo,61\nGrand total,50\n", 2),
        ("day,sold\n2025-05-02,40\n2025-05-03,61\nTotal,50\n", 2),
        ("firm,sold\nShell,40\nEni,61\nTotal,50\n", 3),
    ],
)
def test_a_closing_total_whose_sum_is_stale_is_data_only_if_it_could_be_a_name(read, table, kept):
    found = read(table)
    assert (len(found.rows), len(found.bad)) == (kept, 3 - kept)


def test_a_row_of_units_may_be_all_dashes(read):
    found = read("name,sold\n,-\nAnn,40\nBo,61\n")
    assert (found.lines, found.set_aside) == ([3, 4], [(2, False)])


@pytest.mark.parametrize(
    ("rows", "non_data"),
    [
        ("Oslo,4.5\nRome,6.5\nTotal,5.3\n", [(4, False)]),
        ("Total,10\nOslo,4\nRome,6\n", [(2, False)]),
        ("Total,7\nOslo,4\nRome,6\n", []),
        ("Oslo,4\nRome,6\nTRAILER,2\n", [(4, False)]),
        ("VAN,4\nCAR,6\nTRAILER,9\n", []),
    ],
)
def test_averages_opening_totals_and_trailers(read, rows, non_data):
    assert read("label,figure\n" + rows).set_aside == non_data
