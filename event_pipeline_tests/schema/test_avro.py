import io
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro
from hypothesis import given
from hypothesis import strategies as st

from event_pipeline.schema.avro import avro_schema
from event_pipeline.schema.types import LINEAGE, LONG, TEXT, Column, parse_type
from event_pipeline_tests.iceberg.tables import columns, list_of, struct


def aliases(schema):
    return {field["name"]: field["aliases"] for field in schema["fields"] if "aliases" in field}


def test_values_of_every_type_survive_avro():
    values = {
        "long": 1,
        "double": 0.5,
        "boolean": True,
        "text": "é",
        "decimal(9,2)": Decimal("1.50"),
        "date": date(2025, 1, 2),
        "time": time(3, 4),
        "timestamp": datetime(2025, 1, 2, 3),
        "timestamptz": datetime(2025, 1, 2, 3, tzinfo=UTC),
    }
    row = {f"c{n}": value for n, value in enumerate(values.values())}
    types = dict(zip(row, map(parse_type, values), strict=True))
    nested = {"one": struct(x=struct(x=LONG)), "many": list_of(struct(x=LONG))}
    row |= {"one": {"x": {"x": 1}}, "many": [{"x": 2}, None]}
    file = io.BytesIO()
    fastavro.writer(file, avro_schema("n.t", columns(**types, **nested), "", {}), [row])
    file.seek(0)
    assert list(fastavro.reader(file)) == [row | {column.name: None for column in LINEAGE}]


def test_only_unambiguous_headers_become_aliases():
    headers = {"a": ["First", "Either", "B", "a", "A", "Partner", "_line"], "b": ["either", "Price / £"]}
    schema = avro_schema("n.t", columns(a=TEXT, b=TEXT), "", headers)
    assert aliases(schema) == {"a": ["A", "First", "Partner"], "b": ["Price / £"]}


def test_docs_are_kept_and_a_record_is_not_named_like_a_primitive():
    schema = avro_schema("n.string", [Column(name="a", type=TEXT, doc="First.")], "Things.", {})
    assert (schema["name"], schema["doc"], schema["fields"][0]["doc"]) == ("string_row", "Things.", "First.")


@given(st.sets(st.text("aA_ -é1.", min_size=1, max_size=3), min_size=1))
def test_nested_keys_get_legal_names_and_stay_as_aliases(keys):
    keys = sorted(keys)
    schema = avro_schema("n.t", columns(v=struct(**dict.fromkeys(keys, LONG))), "", {})
    fields = schema["fields"][0]["type"][1]["fields"]
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", field["name"]) for field in fields)
    assert [field.get("aliases", [field["name"]])[0] for field in fields] == keys
    names = [name for field in fields for name in (field["name"], *field.get("aliases", ()))]
    assert len(names) == len(set(names))
