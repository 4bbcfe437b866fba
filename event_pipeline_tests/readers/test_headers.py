import pytest

from event_pipeline.errors import UnreadableFile

TABLE = "sku,label,sold\nS1,Mug,40\nS2,Jug,61\n"


@pytest.mark.parametrize(
    "above",
    [
        "Weekly stock,,\nPrinted 2025-05-02,,\n,,\n",
        "Weekly stock\n",
        '"Best" sellers\n\n',
        "Account:,12\nRegion:,North\n",
        "Account,Acme,\nFrom,2025-01-01,\n,,\n",
        "Account,Acme\nRegion,North\n\n",
        "# made by a tool, version 2, today\n# do not edit\n",
        "# a remark\n" * 80,
    ],
)
def test_titles_are_passed_over_and_noted(read, above):
    got = read(above + TABLE)
    assert (got.headers, len(got.rows), got.bad, got.ambiguities) == (["sku", "label", "sold"], 2, [], [])
    assert got.lines[0] == above.count("\n") + 2
    assert "Line 1" in got.notes[0]


@pytest.mark.parametrize(
    ("content", "headers"),
    [
        ("land,2019,2020\nPeru,5,6\nChad,7,8\n", ["land", "2019", "2020"]),
        ("land,2019\nPeru,5\nChad,7\n", ["land", "2019"]),
        ("2019,2020\n5,6\n7,8\n", ["2019", "2020"]),
        ("land,1/22/20,1/23/20\nPeru,5,6\n", ["land", "1/22/20", "1/23/20"]),
        ("名前,Город\nAnn,Rome\n", ["名前", "Город"]),
        ("Price,price ,price (2),X>2,X<2\n1,2,3,4,5\n", ["Price", "price (3)", "price (2)", "X>2", "X<2"]),
        (",a,,b,\n0,x,,y,\n1,z,,w,\n", ["column 1", "a", "b"]),
        (",column 1\n0,5\n1,6\n", ["column 1 (2)", "column 1"]),
        ("a,,c\nx,y,n/a\nz,w,4\n", ["a", "column 2", "c"]),
        ("#,name\n1,Ann\n", ["#", "name"]),
        ("# of items,name\n1,Ann\n", ["# of items", "name"]),
        ('"unit\nprice",b\n1,2\n', ["unit\nprice", "b"]),
        ("a,b,c\nx,,\ny,z,w\n", ["a", "b", "c"]),
    ],
)
def test_headers(read, content, headers):
    got = read(content)
    assert (got.headers, got.bad, got.ambiguities) == (headers, [], [])
    assert got.rows


def test_a_header_alone_is_readable(read):
    got = read("sku,sold")
    assert (got.headers, got.rows, got.bad) == (["sku", "sold"], [], [])


def test_rows_that_all_look_alike_have_no_header(read):
    got = read("S1,2025-01-02,4.50\nS2,2025-01-03,6.25\n")
    assert (got.headers, got.lines, got.ambiguities) == (["column 1", "column 2", "column 3"], [1, 2], [])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("Ann,40\nBo,61\n", ["none", "line 1"]),
        ("Ann,ann@example.org\nBo,bo@example.org\n", ["none", "line 1"]),
        ("0,1,2\n5,6,7\n", ["none", "line 1"]),
        (TABLE + "\nshop,town,opened,staff\nA,Rome,2020-01-01,4\n", ["line 1", "line 5"]),
        ("Guest list\n\nname\nAnn\nBo\n", ["line 3", "line 1"]),
        ("Item,,Sales\n" + TABLE, ["line 2", "line 1"]),
        ("Details,Values\nsku,sold\nS1,4\nS2,5\n", ["line 1", "line 2"]),
        ("Account,Acme\nRegion,North\n\nsku,sold\nS1,4\n", ["line 4", "line 1"]),
    ],
)
def test_an_unclear_header_is_a_doubt_and_its_first_option_is_what_was_read(read, content, options):
    got = read(content)
    [ambiguity] = got.ambiguities
    assert (ambiguity.kind, list(ambiguity.options)) == ("header_row", options)
    settled = read(content, **ambiguity.options[options[0]].model_dump())
    assert (settled.headers, settled.rows, settled.ambiguities) == (got.headers, got.rows, [])


def test_late_data_under_a_blank_header_is_not_lost(read):
    got = read("a,b,\n" + "1,2,\n" * 30_000 + "3,4,late\n")
    assert (got.headers, len(got.rows), got.set_aside) == (["a", "b"], 30_000, [(30_002, True)])


def test_a_stray_separator_does_not_bring_a_blank_column_to_life(read):
    got = read("sku,label,sold,\nS1,Mug,40,\nS2,Jug,big,61,\nS3,Tray,7,\n")
    assert (got.headers, got.set_aside) == (["sku", "label", "sold"], [(3, True)])


@pytest.mark.parametrize(("content", "given"), [('a,"b\n1,2\n', {}), (TABLE, {"header_row": 9})])
def test_a_header_that_cannot_be_read_refuses_the_file(read, content, given):
    with pytest.raises(UnreadableFile, match="header"):
        read(content, **given)


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("Ann Lee,Oslo\nBo Chan,Rome\nCy Diaz,Bern\n", True),
        ("France,FR\nSpain,ES\nItaly,IT\n", True),
        ("Full Name,Town\nBo Chan,Rome\nCy Diaz,Bern\n", False),
        ("Author,Town\nBo Chan,Rome\nCy Diaz,Bern\n", False),
    ],
)
def test_a_first_row_of_words_that_looks_like_the_rest_is_a_question(read, text, asks):
    assert [list(ambiguity.options) for ambiguity in read(text).ambiguities] == [["line 1", "none"]] * asks
