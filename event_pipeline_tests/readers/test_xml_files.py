import pytest

from event_pipeline.errors import UnreadableFile
from event_pipeline.schema.formats import Limits

PLAIN = '<all><one id="1"><label>Crème</label></one><one id="2"><late><![CDATA[<&>]]></late></one></all>'
SAVED = [
    PLAIN,
    PLAIN.encode("utf-16"),
    f'\n<?xml version="1.0" encoding="utf-16"?>\r\n<!-- made today -->{PLAIN}',
    f'<?xml version="1.0" encoding="ISO-8859-1"?>{PLAIN}'.encode("latin-1"),
    f'<!DOCTYPE all SYSTEM "absent.dtd">{PLAIN}',
    PLAIN.replace("<all>", '<all xmlns="urn:x" by="me"><count>2</count>'),
    f'<e:reply xmlns:e="urn:e"><e:Header><e:id>9</e:id></e:Header><e:Body>{PLAIN}</e:Body></e:reply>',
]


@pytest.mark.parametrize("content", SAVED, ids=range(len(SAVED)))
def test_records_read_alike_however_they_are_saved(read, content):
    got = read(content)
    assert (got.headers, got.rows) == (["id", "label", "late"], [["1", "Crème", None], ["2", None, "<&>"]])
    assert (got.lines, got.ambiguities) == ([1, 2], [])


@pytest.mark.parametrize("form", ["{}", "<all>{}</all>", "<ones>{}</ones>", "<a><count>1</count><b>{}</b></a>"])
def test_a_lone_record_is_found(read, form):
    got = read(form.format('<one id="1"><at><x>2</x></at></one>' if form != "{}" else "<o><id>1</id><at x='2'/></o>"))
    assert (got.headers, got.rows, got.ambiguities) == (["id", "at"], [["1", {"x": "2"}]], [])


def test_shapes_that_vary_lose_nothing(read):
    got = read(
        '<all><r n="0"><t>a</t><p>1</p><d>x <b>y</b> &amp; z</d><tags><tag>k</tag></tags><n>5</n></r>'
        '<r><t>b</t><t>c</t><p unit="m">2</p><d/></r></all>'
    )
    assert got.headers == ["n (2)", "t", "p", "d", "tags", "n"]
    assert got.rows == [
        ["0", ["a"], {"#text": "1", "unit": None}, "x <b>y</b> &amp; z", {"tag": ["k"]}, "5"],
        [None, ["b", "c"], {"#text": "2", "unit": "m"}, None, None, None],
    ]


def test_names_from_two_namespaces_stay_apart(read):
    got = read('<rs xmlns:a="urn:a" xmlns:b="urn:b"><r><b:id>2</b:id><a:id>1</a:id></r></rs>')
    assert (got.headers, got.rows) == (["id (2)", "id"], [["2", "1"]])


def test_unclear_records_are_a_doubt(read):
    content = '<all by="me"><cat a="1"/><cat a="2"/><dog a="3"/><dog a="4"/><dog a="5"/></all>'
    assert list(read(content).ambiguities[0].options) == ["all.dog", "all.cat", "all"]
    assert list(read('<all><one n="1"><bs><b c="2"/></bs></one></all>').ambiguities[0].options) == [
        "all.one.bs.b",
        "all.one",
    ]
    cats = read(content, record_path="/all/cat")
    assert (cats.rows, cats.notes) == ([["1"], ["2"]], ["The records are at all.cat. Left out: all.dog, all.@by."])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY e "x">]><a><b>&e;</b></a>', "entities are never expanded"),
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "absent.txt">]><a><b>&e;</b></a>', "entities are never expanded"),
        ('<!DOCTYPE a SYSTEM "absent.dtd"><a><b c="x&e;"/></a>', "undefined entity"),
        ("<a>\n<b>1</b>\n<b>2", "cut off at line 3"),
        ("<a><b>1</c></a>", "broken at line 1, column 10"),
        ("<a>\n<b>1</c></a>", "broken at line 2"),
        ('<?xml version="1.0"?><rows/>', "empty"),
        ("<a>" * 100_000, "limits.nesting"),
        ("<rs>" + "".join(f"<r><k{n}>1</k{n}></r>" for n in range(200)) + "</rs>", "limits.columns"),
        (f"<rs><r><a>{'x' * 101}</a></r></rs>", "limits.field_bytes"),
    ],
    ids=lambda value: value[:24],
)
def test_a_refusal_names_its_cause(read, content, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read(content, Limits(columns=100, field_bytes=100))
