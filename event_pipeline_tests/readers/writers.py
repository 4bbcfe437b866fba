"""Writes an Arrow table in each format that keeps nested values."""

import io
from decimal import Decimal
from itertools import count
from json import dumps
from xml.sax.saxutils import escape

import fastavro
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet


def _json(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{dumps(key)}: {_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_json, value)) + "]"
    return str(value) if isinstance(value, Decimal) else dumps(value, default=str)


def _xml(tag, value):
    if isinstance(value, list):
        return "".join(_xml(tag, item) for item in value)
    if value is None:
        return f"<{tag}/>"
    inner = "".join(_xml(*pair) for pair in value.items()) if isinstance(value, dict) else escape(str(value))
    return f"<{tag}>{inner}</{tag}>"


def _avro_type(type, numbers):
    if pa.types.is_struct(type):
        fields = [{"name": field.name, "type": ["null", _avro_type(field.type, numbers)]} for field in type]
        return {"type": "record", "name": f"r{next(numbers)}", "fields": fields}
    if pa.types.is_list(type):
        return {"type": "array", "items": ["null", _avro_type(type.value_type, numbers)]}
    if pa.types.is_decimal(type):
        return {"type": "bytes", "logicalType": "decimal", "precision": type.precision, "scale": type.scale}
    if pa.types.is_date(type):
        return {"type": "int", "logicalType": "date"}
    if pa.types.is_timestamp(type):
        return {"type": "long", "logicalType": "timestamp-micros"}
    return {"int64": "long", "bool": "boolean", "string": "string"}[str(type)]


def avro_bytes(schema, records, **options):
    fastavro.writer(sink := io.BytesIO(), schema, records, **options)
    return sink.getvalue()


def parquet_bytes(table, **options):
    pyarrow.parquet.write_table(table, sink := io.BytesIO(), **options)
    return sink.getvalue()


def orc_bytes(table, **options):
    pyarrow.orc.write_table(table, sink := pa.BufferOutputStream(), **options)
    return sink.getvalue().to_pybytes()


WRITERS = {
    "json": lambda table: _json(table.to_pylist()),
    "wrapped.json": lambda table: _json({"count": len(table), "data": table.to_pylist()}),
    "jsonl": lambda table: "".join(_json(row) + "\n" for row in table.to_pylist()),
    "xml": lambda table: _xml("rows", {"row": table.to_pylist()}),
    "avro": lambda table: avro_bytes(_avro_type(pa.struct(table.schema), count()), table.to_pylist()),
    "parquet": parquet_bytes,
    "orc": orc_bytes,
}
