import pytest

ROWS = [["S1", "Mug", "40"], ["S2", "Jug", "61"]]


@pytest.mark.parametrize(
    "content",
    [
        "sku;label;sold\nS1;Mug;40\nS2;Jug;61\n",
        "sku\tlabel\tsold\r\nS1\tMug\t40\rS2\tJug\t61",
        "sku|label|sold\nS1|Mug|40\nS2|Jug|61\n",
        "sep=^\nsku^label^sold\nS1^Mug^40\nS2^Jug^61\n",
        'sku, label, sold\nS1, "Mug", 40\nS2,  Jug, 61\n',
        'sku, label, sold\nS1,"Mug", 40\nS2, Jug, 61\n',
        "'sku','label','sold'\n'S1','Mug',40\n'S2','Jug',61\n",
        "sku,label,sold\r\r\nS1,Mug,40\r\r\nS2,Jug,61\r\r\n\x1a",
        "sku,label,sold\nS1,Mug,40\nS2,Jug,61\x1a",
        "sku,label,sold\n,,\nS1,Mug,40\n  \n , , \n,\nS2,Jug,61\n,,,,,\n\n",
        "sku,label,sold\nS1,Mug,40,\nS2,Jug,61,,\n",
        "sku,label,sold,,\nS1,Mug,40,,\nS2,Jug,61\n",
        "Stock, by week\nsku;label;sold\nS1;Mug;40\nS2;Jug;61\n",
    ],
)
def test_each_way_of_saving_gives_the_same_table(read, content):
    got = read(content)
    assert (got.headers, got.rows, got.bad, got.ambiguities) == (["sku", "label", "sold"], ROWS, [], [])


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("sku;price\nS1;12,50\nS2;1.204,75\n", [["S1", "12,50"], ["S2", "1.204,75"]]),
        ("sku;price, net\nS1;12,50\nS2;4,75\n", [["S1", "12,50"], ["S2", "4,75"]]),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", [["1", "a;b;c"], ["2", "d;e;f"]]),
        ("price\n12,50\n3,20\n", [["12,50"], ["3,20"]]),
        ('name\nAnn\n"Lee, Bo"\nCy\n', [["Ann"], ["Lee, Bo"], ["Cy"]]),
        ("name\nAnn\nLee, Bo\nCy\nDi\n", [["Ann"], ["Lee, Bo"], ["Cy"], ["Di"]]),
        ('a,b\n1,5" disk\n2,"say ""hi"""\n', [["1", '5" disk'], ["2", 'say "hi"']]),
        ('a,b\n1,"say \\"hi\\", go"\n2,"C:\\new"\n', [["1", 'say "hi", go'], ["2", "C:\\new"]]),
        ('a,b\n1,"C:\\"\n2,"\\\\host"\n', [["1", "C:\\"], ["2", "\\\\host"]]),
        ('a,b\n1, x \n2,NA\n3,""\n4,\0\n', [["1", " x "], ["2", "NA"], ["3", None], ["4", "\0"]]),
        ("a, b\n1,x\n2, y\n", [["1", "x"], ["2", " y"]]),
    ],
)
def test_cells_are_as_written(read, content, rows):
    got = read(content)
    assert (got.rows, got.bad, got.ambiguities) == (rows, [], [])


def test_an_unclear_separator_is_a_doubt_whose_options_settle_it(read):
    content = "name\nLee, Ann\nRay, Bo\n"
    [ambiguity] = read(content).ambiguities
    assert (ambiguity.kind, list(ambiguity.options)) == ("delimiter", ["none", "comma"])
    settled = read(content, **ambiguity.options["none"].model_dump())
    assert (settled.rows, settled.ambiguities) == ([["Lee, Ann"], ["Ray, Bo"]], [])


def test_the_format_overrides_inference(read):
    assert read("a,b;c\n1,2;3\n", delimiter=";").rows == [["1,2", "3"]]
    assert read('a,b\n"x"y,2\n', quote="").rows == [['"x"y', "2"]]
    assert read("a,b\nx^,y,2\n", escape="^").rows == [["x,y", "2"]]
    assert read("a§b\n1§é\n", delimiter="§").rows == [["1", "é"]]
    assert read("a,b\n-,NA\n-,-\n", null_words=("-",)).rows == [[None, "NA"], [None, None]]


@pytest.mark.parametrize("mark", "^~:\x01")
def test_rare_separators(read, mark):
    got = read(f"sku{mark}qty\nS1{mark}7\n")
    assert (got.rows, got.ambiguities) == ([["S1", "7"]], [])


def test_spaces_separate_only_when_asked(read):
    assert list(read("sku qty\nS1 7\nS2 8\n").ambiguities[0].options) == ["none", "space"]
    assert read("full name\nAnn Lee\nBo Chan\n").ambiguities == []


@pytest.mark.parametrize("mark", ",\t")
def test_quotes_are_data_in_a_row_that_quotes_no_field(read, mark):
    assert read(f'sku{mark}label\nS1{mark}"Tall" jug\nS2{mark}cup\n').rows == [["S1", '"Tall" jug'], ["S2", "cup"]]
