"""Opens an Avro container file."""

import io
import json
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import IO, Any
from uuid import UUID

import fastavro
import numpy as np
from fastavro.read import HEADER_SCHEMA, LOGICAL_READERS

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.archives.containers import is_disk_fault
from event_pipeline.readers.archives.expansion import Allowance, PastLimit
from event_pipeline.readers.columnar.avro_blocks import blocks
from event_pipeline.readers.columnar.sizes import CELL_BYTES, ITEM_BYTES, allowed_in_all
from event_pipeline.readers.encodings import printable
from event_pipeline.readers.rows import BadRow, Reader
from event_pipeline.readers.trees.keys import too_deep, too_large
from event_pipeline.readers.trees.outlines import Rules, json_text
from event_pipeline.readers.trees.reader import BATCH_BYTES, Batch, TreeReader
from event_pipeline.schema.formats import FileFormat, Limits

_EXACT, _METERED = "event_pipeline", "event_pipeline_metered"
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}


def open_avro(path: Path, file_format: FileFormat, limits: Limits) -> Reader:
    with path.open("rb") as file, _library(lambda: "in its header", limits):
        # The library checks only part of a schema, so the rest is checked by going through it.
        fastavro.parse_schema(written := json.loads(_header(file)["meta"]["avro.schema"].decode()))
        schema = _exact(written)
        if not isinstance(schema, dict) or schema["type"] != "record":
            schema = {"type": "record", "name": _EXACT, "fields": [{"name": "value", "type": schema}]}
        keys = [field["name"] for field in schema["fields"]]
    rules = Rules(limits, file_format.null_words, keeps_depth=file_format.edition >= 2)
    return TreeReader(partial(_batches, path, schema, limits), rules, declared_keys=keys)


def _header(file: IO[bytes]) -> Any:
    return fastavro.schemaless_reader(file, HEADER_SCHEMA, handle_unicode_errors="replace")


def _exact(schema: Any) -> Any:
    """The same encoding, read by `_spelled`. Python's own dates have no nanoseconds and stop at the year 9999."""
    if isinstance(schema, list):
        return list(map(_exact, schema))
    if isinstance(schema, str):
        return _exact({"type": schema}) if schema in ("float", "bytes") else schema
    schema = schema | {key: _exact(schema[key]) for key in ("items", "values") if key in schema}
    if "fields" in schema:
        schema["fields"] = [{"name": field["name"], "type": _exact(field["type"])} for field in schema["fields"]]
    logical = schema.pop("logicalType", "")
    if schema["type"] in ("float", "bytes", "fixed", "map") or (logical and schema["type"] in ("int", "long")):
        schema |= {"logicalType": _EXACT, "meaning": logical}
    return schema


def _spelled(value: Any, schema: Any, _: object) -> Any:
    meaning = schema["meaning"]
    if isinstance(value, dict):
        return [{"key": key, "value": item} for key, item in value.items()]
    if isinstance(value, float):
        return float(str(np.float32(value)))
    if isinstance(value, int):
        return _datetime(value, meaning)
    if meaning == "decimal":
        return format(Decimal(f"{int.from_bytes(value, signed=True)}e{-schema.get('scale', 0)}"), "f").encode()
    if meaning == "uuid" and len(value) == 16:
        return str(UUID(bytes=value))
    if meaning == "duration" and len(value) == 12:
        months, days, milliseconds = struct.unpack("<III", value)
        return f"P{months}M{days}DT{milliseconds // 1000}.{milliseconds % 1000:03}S"
    return f"0x{value.hex()}"


def _datetime(count: int, meaning: str) -> str | int:
    if meaning == "date":
        return str(np.datetime64(count, "D"))
    kind, _, precision = meaning.rpartition("-")
    if kind not in ("time", "timestamp", "local-timestamp") or precision not in _UNITS:
        return count
    text = str(np.array(count, f"datetime64[{_UNITS[precision]}]")).rstrip("0").rstrip(".")
    if text == "NaT" or (kind == "time" and not text.startswith("1970-01-01T")):
        return f"{count} {_UNITS[precision]}"
    return text.partition("T")[2] if kind == "time" else f"{text}Z" if kind == "timestamp" else text


LOGICAL_READERS.update({f"{kind}-{_EXACT}": _spelled for kind in ("int", "long", "float", "bytes", "fixed", "map")})


def _metered(schema: Any, spend: Callable[[int], None], in_union: bool = False) -> Any:
    """The same schema, which reports the values that take far more than their bytes: long symbols, and empty ones."""
    if isinstance(schema, list):
        return [_metered(branch, spend, in_union=True) for branch in schema]
    if schema == "null" and not in_union:
        schema = {"type": "null"}
    if isinstance(schema, str):
        return schema
    schema = schema | {key: _metered(schema[key], spend) for key in ("items", "values") if key in schema}
    if "fields" in schema:
        schema["fields"] = [field | {"type": _metered(field["type"], spend)} for field in schema["fields"]]
    is_empty = schema["type"] == "null" or schema.get("fields") == [] or schema.get("size") == 0
    if is_empty or max(map(len, schema.get("symbols", ())), default=0) > ITEM_BYTES:
        schema |= {"logicalType": _METERED, "spend": spend}
    return schema


def _spent(value: Any, schema: Any, _: object) -> Any:
    schema["spend"](len(value) if isinstance(value, str) else ITEM_BYTES)
    return _spelled(value, schema, None) if isinstance(value, bytes) else value


LOGICAL_READERS.update({f"{kind}-{_METERED}": _spent for kind in ("null", "record", "fixed", "enum")})


def _batches(path: Path, schema: dict[str, Any], limits: Limits) -> Iterator[Batch]:
    records: list[dict[str, Any]] = []
    bad: list[BadRow] = []
    numbers: list[int] = []
    size = 0
    for number, (record, fault, length) in enumerate(_decoded(path, schema, limits), 1):
        if fault:
            bad.append(BadRow(number, printable(json_text(record)), fault))
        else:
            records.append(record)
            numbers.append(number)
        if length > limits.document_bytes:
            raise too_large(f"number {number:,}", limits)
        if (size := size + length + 16) > BATCH_BYTES:
            yield Batch(records, numbers, partial(_raw, records), bad)
            records, numbers, bad, size = [], [], [], 0
    yield Batch(records, numbers, partial(_raw, records), bad)


def _decoded(path: Path, schema: dict[str, Any], limits: Limits) -> Iterator[tuple[Any, str | None, int]]:
    """Each record, with any fault in its text, and its length in bytes."""
    count = unseen = 0
    file_size = path.stat().st_size
    in_all, at_once = allowed_in_all(file_size, limits), Allowance(file_size, limits, "document_bytes")

    def spend(size: int) -> None:
        nonlocal unseen
        at_once.check(unseen := unseen + size)

    with path.open("rb") as file, _library(lambda: f"after record {count:,}", limits):
        parsed = fastavro.parse_schema(_metered(schema, spend))
        for records, block in blocks(file, _header(file), at_once):
            in_all.spend(CELL_BYTES * records + len(block))
            data = io.BytesIO(block)
            for _ in range(records):
                start, unseen = data.tell(), 0
                yield *_read(data, parsed), data.tell() - start + unseen
                if unseen:
                    in_all.spend(unseen)
                count += 1
            if data.read(1):
                raise ValueError("a block holds more than its records")


def _read(data: io.BytesIO, schema: Any) -> tuple[Any, str | None]:
    start = data.tell()
    try:
        return fastavro.schemaless_reader(data, schema), None
    except UnicodeDecodeError:
        data.seek(start)
        record = fastavro.schemaless_reader(data, schema, handle_unicode_errors="surrogateescape")
        return record, "it has bytes that are not UTF-8 text"


def _raw(records: list[dict[str, Any]], position: int) -> str:
    return json_text(records[position])


@contextmanager
def _library(place: Callable[[], str], limits: Limits) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise too_deep(limits) from None
    except Exception as error:  # each codec has errors of its own, and a damaged length asks for all memory
        if is_disk_fault(error) or isinstance(error, PastLimit):
            raise
        cause = str(error)[:200] or "it ends too soon"
        raise UnreadableFile(
            f"its Avro data is cut off or damaged {place()} ({cause}). Ask for it to be sent again."
        ) from error
