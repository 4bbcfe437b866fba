"""Seeded declarations, full of what an intent or YAML could misread."""

import random

from event_pipeline.matching.other_names import OtherNames, distinct
from event_pipeline.plans.declaration import Declaration, checked
from event_pipeline.schema.rules import Rules
from event_pipeline.schema.types import Column, ColumnType, list_of, parse_type

PIECES = (
    *(
        "word",
        "Two words",
        " ",
        "  ",
        "\n",
        "\r\n",
        "\t",
        "\x85",
        "\u2028",
        "\xa0",
        "\ufeff",
        "é",
        "日本",
        "😀",
        "\x00",
    ),
    *("#", "## Fields", "- ", "* ", "1. ", "•", "**", "`", "``", '"', "'", ",", ", ", ".", ":", ": ", "\\", " to "),
    *("Type: long", "Required: yes", ". Unique: no", "Other headers: ask", "Note: this", "Valeus: a", "Unit: kg"),
    *("&#10;", "&#", "&amp;", "<!--", "-->", "<!-- a -->", "no", "null", "~", "010", "1e3", "2025-01-01", "*a", "|"),
)
PATTERNS = (
    *("a", "[A-Z]{2}", r"\d+", "|", "(?:b|c)", "(d)", "^", "$", r"\$", r"\\", ".*", " ", "`", "\t", "\n", "#", ": "),
    *("(?i)", "[[:alpha:]]", "[]x]", "[(|]", r"\pL", r"\p{Lu}", r"\p{Greek}", r"\x{00e9}", r"\x{1F600}", r"\Q(\E"),
    *("&#10;", r"[\s\S]*", r"\s", "(?:)", "(?P<n>e)", r"\A", r"\z", "é", '"'),
)
SCALARS = {
    "text": (),
    "long": ("-9223372036854775807", "-1", "0", "7", "9223372036854775807"),
    "double": ("-1e300", "-0.1", "0", "0.0000001", "2.5", "1e20"),
    "decimal(18,2)": ("-1000", "0", "0.01", "19.99", "9999999999999999.99"),
    "decimal(38,20)": ("-0.00000000000000000001", "1.00000000000000000001", "2"),
    "boolean": ("false", "true"),
    "date": ("1900-01-01", "2025-04-03", "2100-12-31"),
    "time": ("00:00", "09:30:15.5", "23:59:59"),
    "timestamp": ("2020-01-01", "2025-04-03T20:00:00", "2025-12-31T23:59:59.999999"),
    "timestamptz": ("2020-01-01T00:00:00Z", "2025-04-03T20:00:00+02:00", "2026-01-01"),
}


def declaration(seed):
    chance = random.Random(seed)
    names = chance.sample(["a", "type", "fields", "a__b", "no", "x_", "required", "e1"], chance.randint(1, 6))
    columns = tuple(
        Column(name=name, type=(kind := _type(chance)), doc=_text(chance), rules=_rules(chance, kind)) for name in names
    )
    doc, other_headers = _text(chance), chance.choice(["keep", "ignore", "ask"])
    other_names = {name: found for name in names if any(found := _other_names(chance, name))}
    return Declaration(doc=doc, other_headers=other_headers, columns=columns, other_names=other_names)


def _other_names(chance, field):
    pieces = (*PIECES, "or ", " and ", ";", ".", "(", ")", "[", "]", "'", "“", "”", "、", "Ref No")
    texts = (_text(chance, pieces, 1) for _ in range(chance.choice([0, 1, 3, 30])))
    names = distinct([field, *filter(str.strip, texts)])[1:]
    middle = chance.randint(0, len(names))
    return OtherNames(names[:middle], names[middle:])


def _text(chance, pieces=PIECES, least=0):
    return "".join(chance.choices(pieces, k=chance.randint(least, 4)))


def _type(chance):
    draw = chance.random()
    if draw < 0.07:
        return list_of(_type(chance))
    if draw < 0.14:
        names = chance.sample(["sku", "Unit price", "#text", "a>b, c: d", 'q"\\', "größe", "7", "list"], 2)
        return ColumnType(kind="struct", fields=tuple(Column(name=name, type=_type(chance)) for name in names))
    return parse_type("text" if draw < 0.55 else chance.choice(list(SCALARS)))


def _rules(chance, kind):
    rules = Rules(required=chance.random() < 0.5)
    if kind.is_nested:
        return rules
    known = SCALARS[str(kind)] or [_text(chance, least=1) for _ in range(4)]
    said = {
        "unique": chance.choice(["table", "partner"]),
        "values": tuple(chance.sample(known, 2)),
        "pattern": _text(chance, PATTERNS, 1),
    }
    if kind.is_number or kind.is_temporal:
        said["low"], said["high"] = (known[place] for place in sorted(chance.sample(range(len(known)), 2)))
    return checked(rules.replace(**{key: value for key, value in said.items() if chance.random() < 0.6}), kind)
