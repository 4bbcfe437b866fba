import json
from functools import partial

import pytest

from event_pipeline.errors import UnreadableFile
from event_pipeline.schema.formats import EDITION, Limits
from event_pipeline_tests.readers.outcome import read_content
from event_pipeline_tests.readers.writers import avro_bytes

NAMES = ["sku", "qty"]
ARRAYS = [["S1", 4], ["S2", 9], ["S3", 2]]
ROWS = [[sku, str(qty)] for sku, qty in ARRAYS]
KEYED = {sku: {"sku": sku, "qty": qty} for sku, qty in ARRAYS}


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path / "blob", edition=EDITION)


def xml(row, around="<set>{}</set>"):
    return around.format("".join(row.format(*cells) for cells in ROWS))


def answered(read, content, option):
    [ambiguity] = read(content).ambiguities
    found = read(content, **ambiguity.options[option].model_dump(exclude_defaults=True))
    assert not found.ambiguities
    return found


TABLES = [
    {"columns": NAMES, "rows": ARRAYS},
    {"data": ARRAYS, "index": ["a", "b"], "columns": NAMES},
    {"spalten": NAMES, "zeilen": ARRAYS, "stand": "heute"},
    {"meta": {"view": {"columns": [{"id": 1, "name": name} for name in NAMES]}}, "data": ARRAYS},
    {"fields": [{"name": name, "type": "x"} for name in NAMES], "records": ARRAYS},
    {"results": [{"series": [{"name": "stock", "columns": NAMES, "values": ARRAYS}]}]},
    [{"columns": NAMES, "rows": ARRAYS}],
    [NAMES, *ARRAYS],
    {"range": "A1:B4", "values": [NAMES, *ARRAYS]},
    KEYED,
    {"count": 3, "products": KEYED},
    {"meta": {"page": 1}, **KEYED},
    {"sku": ["S1", "S2", "S3"], "qty": [4, 9, 2]},
    {"status": "ok", "data": {"sku": ["S1", "S2", "S3"], "qty": [4, 9, 2]}},
    {"sku": {"0": "S1", "1": "S2", "2": "S3"}, "qty": {"0": 4, "1": 9, "2": 2}},
]


@pytest.mark.parametrize(
    "content",
    [
        *map(json.dumps, TABLES),
        json.dumps([NAMES, *ARRAYS], indent=1),
        "\n".join(map(json.dumps, [NAMES, *ARRAYS])),
        xml('<row><field name="sku">{}</field><field name="qty" type="int">{}</field></row>'),
        xml('<r><p key="sku" value="{}"/><p key="qty" value="{}"/></r>'),
        xml('<r><sku>{}</sku><column name="qty"><value>{}</value></column></r>')
        .replace("<sku>", '<column name="sku">')
        .replace("</sku>", "</column>"),
        xml('<table name="t"><column name="sku">{}</column><column name="qty">{}</column></table>').replace(
            ' name="t"', ""
        ),
        xml("<r><c>{}</c><c>{}</c></r>", "<set><r><c>sku</c><c>qty</c></r>{}</set>"),
        xml("<row><c>{}</c><c>{}</c></row>", "<set><head><col>sku</col><col>qty</col></head>{}</set>"),
        xml("<{0}><sku>{0}</sku><qty>{1}</qty></{0}>"),
    ],
)
def test_each_layout_gives_its_table_unasked(read, content):
    found = read(content)
    assert (found.headers, found.rows, found.bad, found.ambiguities) == (NAMES, ROWS, [], [])


@pytest.mark.parametrize(
    ("document", "option", "rows"),
    [
        ({sku: {"qty": qty} for sku, qty in ARRAYS}, "a row for each key", ROWS),
        ({"ann": {"qty": 1}, "bo": {"qty": 2}}, "a row for each key", [["ann", "1"], ["bo", "2"]]),
        (
            {f"2025-01-0{n}": n for n in range(1, 6)},
            "a row for each key",
            [[f"2025-01-0{n}", str(n)] for n in range(1, 6)],
        ),
        ({"S1": ["Mug", 4], "S2": ["Jug", 9]}, "a row for each key", [["S1", "Mug", "4"], ["S2", "Jug", "9"]]),
        ({"shop": "Ely", "stock": {sku: {"qty": qty} for sku, qty in ARRAYS}}, "a row for each key", ROWS),
        ({"a": [1, 2], "b": [3]}, "a column for each key", [["1", "3"], ["2", None]]),
        ({"town": "Ely", "daily": {"a": [1, 2], "b": [3, 4]}}, "a column for each key", [["1", "3"], ["2", "4"]]),
        ({"town": "Ely", "a": [1, 2, 3], "b": [3, 4, 5]}, "one row", [["Ely", ["1", "2", "3"], ["3", "4", "5"]]]),
        ({"home": {"town": "Ely"}, "work": {"town": "Hull"}}, "one row", [[{"town": "Ely"}, {"town": "Hull"}]]),
        (ARRAYS, "none", ROWS),
        ([["name", "town"], ["Ann", "Ely"]], "line 1", [["Ann", "Ely"]]),
        ({"x": {"columns": NAMES, "rows": ARRAYS}, "y": {"columns": ["n"], "rows": [[1]]}}, "y.rows", [["1"]]),
    ],
)
def test_an_unclear_layout_is_asked_and_the_answer_followed(read, document, option, rows):
    assert answered(read, json.dumps(document), option).rows == rows


@pytest.mark.parametrize(
    "document",
    [
        {"id": 7, "tags": ["a", "b"], "home": {"town": "Ely"}, "work": {"town": "Hull"}},
        {"type": "LineString", "coordinates": [[1, 2], [3, 4]]},
        [{"a": [1, 2], "b": [3, 4]}],
        {"data": [{"id": 1}], "facets": {"a": [1, 2], "b": [3, 4]}},
    ],
)
def test_an_ordinary_record_stays_one_row(read, document):
    found = read(json.dumps(document))
    assert (len(found.rows), found.ambiguities) == (1, [])


def test_an_array_of_another_length_is_quarantined(read):
    found = read('["sku","qty"]\n["S1",4]\n["S2"]\n["S3",\n["S4",1]\n')
    assert (found.lines, [row.line for row in found.bad]) == ([2, 5], [3, 4])
    assert found.bad[0].reason == "its length is 1, and the number of columns is 2"


def test_more_keys_than_the_limit_on_columns_are_rows(read):
    content = json.dumps({f"u{n}": {"id": f"u{n}"} for n in range(300)})
    assert len(read(content, Limits(columns=10)).rows) == 300


def test_a_table_inside_each_keyed_record_stays_there(read):
    content = json.dumps({sku: {"columns": NAMES, "rows": ARRAYS} for sku in KEYED})
    assert [row[0] for row in answered(read, content, "a row for each key").rows] == list(KEYED)


def test_a_cut_off_table_is_refused(read):
    with pytest.raises(UnreadableFile, match="cut off"):
        read(json.dumps([NAMES, *ARRAYS * 40])[:-5])


def test_an_attribute_that_may_name_fields_is_asked_about(read):
    content = xml('<satz><feld art="sku">{}</feld><feld art="qty">{}</feld></satz>')
    assert answered(read, content, "a column for each name").rows == ROWS
    assert answered(read, content, "a list").headers == ["feld"]


def test_an_attribute_that_qualifies_a_field_names_nothing(read):
    found = read(xml('<r><id>1</id><title lang="en">{}</title><title lang="de">{}</title></r>'))
    assert (found.headers, found.ambiguities) == (["id", "title"], [])


def test_a_dump_of_one_row(read):
    assert read('<set><row><field name="sku">S1</field><field name="qty">4</field></row></set>').rows == ROWS[:1]


@pytest.mark.parametrize("values", [["[12,51]", "[[12,51]]"], ["[[[1]]]", "[[1]]", "[]"], ["[1,[2]]", "[3]"]])
def test_lists_of_different_depths_keep_their_shape(read, monkeypatch, values):
    content = "".join(f'{{"at":{value}}}\n' for value in values)
    assert read(content).rows == [[value] for value in values]
    monkeypatch.setattr("event_pipeline.readers.json.records.BATCH_BYTES", 8)
    assert read(content).rows == [[value] for value in values]


def test_avro_metadata_need_not_be_text(read):
    schema = {"type": "record", "name": "r", "fields": [{"name": "sku", "type": "string"}]}
    content = avro_bytes(schema, [{"sku": "S1"}], metadata={"seal": "????"})
    assert read(content.replace(b"????", b"\xff\xfe\0\x80")).rows == [["S1"]]
