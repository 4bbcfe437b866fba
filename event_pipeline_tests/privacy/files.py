"""Files with markers in their cells, for each kind of plan, question and failure."""

import json

from event_pipeline_tests.homes import sales

MARKERS = ("quennell", "zabrowski", "larkspur", "hunter2", "4111 1111", "4111_1111", "zelda", "yorick", "03/04/1984")
PEOPLE = ["Orla Quennell", "Mei Zabrowski", "Jonas Quennell", "Tobias Zabrowski"]


def found_in(text):
    return [marker for marker in MARKERS if marker in text.lower()]


def _lines(line):
    return "".join(line(n, PEOPLE[n % 4]) + "\n" for n in range(12))


def _records(record):
    return json.dumps([{"sale_id": n, **record} for n in range(100, 106)])


HEADERLESS = {
    "words.csv": _lines(lambda n, who: f"{who},Larkspur Crescent"),
    "single_words.csv": "Quennell,Larkspur\nZabrowski,Elmwood\nVantongeren,Oakley\n",
    "one_record.csv": "Orla Quennell,zelda@example.com,Larkspur Crescent\n",
    "with_a_header_word.csv": "Orla Quennell,First Larkspur Crescent\nMei Zabrowski,Old Mill Road\n",
    "ends_in_header_words.csv": "Orla Quennell,Larkspur City,Owner\n"
    + "Mei Zabrowski,York,Clerk\nAda Byron,Bath,Driver\n" * 3,
    "surname_is_a_header_word.csv": "Zelda Price,Larkspur,Clerk\n" + "Mei Zabrowski,York,Cook\nAda Byron,Bath,Driver\n",
    "doubted.csv": "Orla Quennell,Larkspur House,see notes,30\n" + _lines(lambda n, who: f"{who},{n},{n}.5,{n + 20}"),
    "numbers.csv": _lines(lambda n, who: f"{who},{n + 20},4111 1111 1111 111{n % 10}"),
}
KEYED = {
    "keys.json": _records({"zelda@example.com": 3, "4111 1111 1111 1111": "x"}),
    "nested_keys.json": _records({"votes": {"yorick@example.com": 1, "o'zelda@example.com": [{"n": 2}]}}),
    "people.json": _records({"scores": dict.fromkeys(PEOPLE, 2)}),
    "people_in_a_list.json": _records({"rounds": [{"Orla Quennell": {"n": 1}, "Zelda Price": {"n": 2}}]}),
    "beside_an_address.json": _records({"scores": {"ann@example.com": 1, "yorick": 2, "Orla Quennell": 3}}),
    "people_as_columns.json": _records(dict.fromkeys(PEOPLE, 2)),
    "people_as_paths.json": json.dumps({"Orla Quennell": [{"a": 1}, {"a": 2}], "Mei Zabrowski": [{"b": 1}]}),
    "key_question.json": _records({"zelda@example.com": "03/04/1984"}),
    "record_path.json": json.dumps({"zelda@example.com": [{"a": 1}, {"a": 2}], "yorick@example.com": [{"b": 1}]}),
}
WITH_HEADERS = {
    "samples.csv": sales(100, 12, ",card,password,buyer", ",4111 1111 1111 1111,hunter2,Orla Quennell"),
    "date_order.csv": sales(100, 12, ",born", ",03/04/1984"),
    "strays.csv": "sale_id,item,price,sold_on\n" + _lines(lambda n, who: f"{n + 100},item 1,{who},2025-03-14"),
    "drift.csv": "sale_id,item,price,sold_on\n"
    + "".join(f"{n},item {n % 7},{n % 50 * 100 + 25},2025-03-14\n" for n in range(100, 160)).replace(
        "item 0", PEOPLE[0]
    ),
    "bad_rows.csv": sales(100, 30) + _lines(lambda n, who: f"{n},item 1,1.25,2025-03-14,{who}"),
    "title.csv": "Statement for Orla Quennell\n\n" + sales(100, 12, ",zz", ",1"),
    "encoding.csv": sales(100, 12, ",buyer", ",Zoé Quennellé").encode("cp1252"),
    "broken.json": '[{"buyer": "Orla Quennell"}, {"buyer": hunter2}]',
    "broken.xml": "<rows><row><a>1</a></row><zelda></yorick></rows>",
}
ALL = HEADERLESS | KEYED | WITH_HEADERS
