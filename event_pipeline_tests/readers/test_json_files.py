import json

import pytest

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.detection import open_file
from event_pipeline.readers.json import cursor, records
from event_pipeline.schema.formats import FileFormat, Limits

RECORDS = [{"id": 1, "label": "Crème"}, {"id": 2, "late": True}]
ARRAY = json.dumps(RECORDS, ensure_ascii=False)
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
SAVED = [
    ARRAY,
    f"```json\n{ARRAY}\n```\n",
    f'// made by an export, on a long line\n{{"data": {ARRAY}}}',
    LINES,
    LINES.replace("\n", "\r\n"),
    LINES.replace("\n", "\r").strip(),
    LINES.encode("utf-16"),
    ARRAY.encode("utf-16-le"),
    ARRAY.encode("utf-8-sig"),
    json.dumps(RECORDS, indent=0),
    "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    f'{{"count": 2, "links": [{{"to": 1}}], "things": {ARRAY}}}',
    f'{{"reply": {{"things": {ARRAY}}}, "errors": []}}',
    f'{{"data": [\n{LINES.replace("}", "},", 1)}]}}',
]


@pytest.mark.parametrize("piece", [5, 1 << 16])
@pytest.mark.parametrize("content", SAVED, ids=range(len(SAVED)))
def test_records_read_alike_however_they_are_saved(read, monkeypatch, content, piece):
    monkeypatch.setattr(cursor, "_PIECE_BYTES", piece)
    monkeypatch.setattr(records, "BATCH_BYTES", piece)
    got = read(content)
    assert (got.headers, got.rows) == (["id", "label", "late"], [["1", "Crème", None], ["2", None, "true"]])
    assert (got.lines, got.bad, got.ambiguities) == ([1, 2], [], [])
    assert list(map(json.loads, got.raws)) == RECORDS


def test_numbers_keep_their_digits(read):
    numbers = ["9223372036854775809", "0.123456789012345678901234567890", "1.10", "1e400", "NaN", "-0", "9" * 5000]
    assert read("".join(f'{{"n": {number}}}\n' for number in numbers)).rows == [[number] for number in numbers]


def test_bad_lines_are_set_aside_with_their_physical_line(read):
    got = read(
        b'{"a": 1\n{"a": "\\ud83d\\ude00 \xc3\xa9"}\n\n{"a": "\\ud83d"}\n{"a": "\xff"}\n'
        b'{"a": "\xc3\xa9"}\n[1]\n{"a": 4}\n{"a"'
    )
    assert (got.lines, got.rows) == ([2, 6, 8], [["😀 é"], ["é"], ["4"]])
    assert [row.line for row in got.bad] == [1, 4, 5, 7, 9]
    assert got.bad[2].raw == '{"a": "\\xff"}'


def test_a_comment_line_does_not_count_as_a_bad_row(read):
    got = read(f"# exported today\n{LINES}")
    assert (got.lines, got.set_aside) == ([2, 3], [(1, False)])


def test_alike_and_repeated_keys_keep_every_value(read):
    got = read('[{"ID": 1, "id": 2, "a": 3, "a": 4, "": 5, "s": {"K": 6, "k": 7, "": 8, "x.y": 9, "x": {"y": 0}}}]')
    assert dict(zip(got.headers, got.rows[0], strict=True)) == {
        "ID (2)": "1", "id": "2", "a": "3", "a (2)": "4", "blank": "5",
        "s": {"K (2)": "6", "k": "7", "blank": "8", "x_y": "9", "x": {"y": "0"}},
    }  # fmt: skip


@pytest.mark.parametrize("piece", [5, 1 << 16])
def test_values_of_varying_shape_lose_nothing(read, monkeypatch, piece):
    monkeypatch.setattr(records, "BATCH_BYTES", piece)
    got = read(
        '{"a": 1.50, "b": {"k": 1}, "c": "", "d": 1}\n{"a": {"k": [1]}, "b": [{"k": 2}], "c": {"k": 3}, "d": true}'
    )
    assert got.rows == [["1.50", [{"k": "1"}], None, "1"], ['{"k":[1]}', [{"k": "2"}], {"k": "3"}, "true"]]


def test_an_object_with_data_for_keys_is_json_text(read):
    got = read("".join(f'{{"by": {{"k{n}": {n}}}}}\n' for n in range(600)))
    assert got.rows == [[f'{{"k{n}":{n}}}'] for n in range(600)]


def test_null_words_apply_at_every_depth(read):
    got = read('[{"a": "-", "b": {"c": "-", "d": ""}}, {"a": "null", "b": "-"}]', null_words=("-",))
    assert got.rows == [[None, {"c": None, "d": ""}], ["null", None]]


def test_unclear_records_are_a_doubt(read):
    content = '{"name": "x", "cats": [{"a": 1}], "dogs": [{"a": 2}, {"a": 3}]}'
    [ambiguity] = read(content).ambiguities
    assert (ambiguity.kind, list(ambiguity.options)) == ("record_path", ["dogs", "cats", "$"])
    cats = read(content, record_path="$.cats[*]")
    assert (cats.rows, cats.ambiguities, cats.notes) == (
        [["1"]],
        [],
        ["The records are at cats. Left out: dogs, name."],
    )
    assert read(content, record_path="$").headers == ["name", "cats", "dogs"]
    assert read('{"id": 7, "items": [{"a": 1}]}').ambiguities
    assert read('{"id": 7, "tags": ["a"]}').rows == [["7", ["a"]]]
    with pytest.raises(UnreadableFile, match="birds"):
        read(content, record_path="birds")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"a": 1},\n{"a": 2}', "cut off at line 2"),
        ('[{"a": 1},\n{"a": "ha', "cut off at line 2"),
        ('{"data": [{"a": 1}]', "cut off"),
        ('[{"a": 1}\n {"a": 2}]', "broken at line 2, column 2"),
        ("[]", "empty"),
        ("{}", "empty"),
        ('{"data": [], "count": 0}', "empty"),
        ("[1, 2]", "not a JSON object"),
        ("[" * 100_000, "limits.nesting"),
        ('{"a":' * 100_000, "limits.nesting"),
        ('{"a": 1}\n{"a": 2}\n' + '{"a":' * 40 + "1" + "}" * 40, "limits.nesting"),
        ("".join(f'{{"k{n}": 1}}\n' for n in range(5000)), "limits.columns"),
        ('[{"a": ["' + "x" * 101 + '"]}]', "limits.field_bytes"),
        ('[{"a": [' + "1," * 1000 + "1]}]", "limits.document_bytes"),
    ],
    ids=lambda value: value[:24],
)
def test_a_refusal_names_its_cause(read, content, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read(content, Limits(field_bytes=100, document_bytes=1000 if "document" in cause else 10**6))


def test_a_large_file_is_scanned_once(tmp_path):
    (path := tmp_path / "blob").write_text(LINES * 6000)
    assert open_file(path, "a", FileFormat(), Limits()) is open_file(path, "a", FileFormat(), Limits())


def test_a_key_whose_case_changes_between_records_is_one_column(read):
    got = read('{"Qty": 1, "e": 1, "E": 2}\n{"qty": 2}\n')
    assert (got.headers, got.rows) == (["qty", "e", "E (2)"], [["1", "1", "2"], ["2", None, None]])
