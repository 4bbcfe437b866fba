"""Seeded files to load: deliveries of about 200 bytes a row, with quoting, accents, money, times and free text."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ROWS_IN_MEGABYTE = 5000
BAD_EVERY = 1000
TYPED = ".typed.parquet"  # such a file has no bad row

_STEP = 100_000
_BAD = "to follow"
_WORDS = ["left", "with", "neighbour", "porch", "gate,", "code", "fragile", "façade", '"rear"', "door", "late", "ring"]


def _text(*parts: object) -> pa.Array:
    texts = (part if isinstance(part, str) else pa.array(part).cast(pa.string()) for part in parts)
    return pc.binary_join_element_wise(*texts, "")


def _tables(first: int, count: int) -> Iterator[pa.Table]:
    chance = np.random.default_rng(first)
    lengths = chance.integers(10, 28, min(count, 50_000))
    notes = pa.array(
        " ".join(chance.choice(_WORDS, size)) + "\nsigned" * (n % 50 == 0) for n, size in enumerate(lengths)
    )
    for start in range(first, first + count, _STEP):
        ids = np.arange(start, min(start + _STEP, first + count))
        size = len(ids)
        thousands, cents = chance.integers(0, 3, size), chance.integers(0, 100_000, size)
        units = _text(cents // 100)
        whole = pc.if_else(thousands > 0, _text(thousands, ",", pc.utf8_lpad(units, 3, "0")), units)
        charge = _text("$", whole, ".", pc.utf8_lpad(_text(cents % 100), 2, "0"))
        yield pa.table(
            {
                "Delivery ID": ids,
                "Customer": _text("c", chance.integers(10**8, 10**9, size)),
                "Carrier": _text("Søren's Vans ", chance.integers(0, 80, size)),
                "Depot": _text("Yard ", chance.integers(0, 24, size), ", North"),
                "Delivered At": pa.array(1_700_000_000 + chance.integers(0, 6 * 10**7, size), pa.timestamp("s")),
                "Charge": pc.if_else(ids % BAD_EVERY == 0, _BAD, charge),
                "Parcels": chance.integers(1, 9, size),
                "Note": notes.take(chance.integers(0, len(notes), size)),
            }
        )


def _with_weights(table: pa.Table) -> pa.Table:
    """For the formats that have fractions as numbers, and not only as text."""
    chance = np.random.default_rng(table["Delivery ID"][0].as_py())
    return table.append_column("Weight", pa.array(chance.integers(1, 250_000, len(table)) / 100))


def _with_typed_charges(table: pa.Table) -> pa.Table:
    """As a database exports them, with a null for each bad cell."""
    digits = pc.replace_substring_regex(table["Charge"], r"[$,]", "")
    charges = pc.if_else(pc.equal(digits, _BAD), None, digits).cast(pa.decimal128(9, 2))
    return table.set_column(table.column_names.index("Charge"), "Charge", charges)


def _csv_field(column: pa.Array) -> pa.Array:
    text = column.cast(pa.string())
    quoted = _text('"', pc.replace_substring(text, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(text, '[",\n]'), quoted, text)


def _json_field(name: str, column: pa.Array) -> pa.Array:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return _text(f'"{name}":', column)
    escaped = pc.replace_substring(pc.replace_substring(column.cast(pa.string()), '"', '\\"'), "\n", "\\n")
    return _text(f'"{name}":"', escaped, '"')


def _lines(table: pa.Table, is_json: bool) -> list[str]:
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    fields = [_json_field(name, cells) if is_json else _csv_field(cells) for name, cells in columns.items()]
    rows = pc.binary_join_element_wise(*fields, ",")
    return (_text("{", rows, "}\n") if is_json else _text(rows, "\n")).to_pylist()


def write(path: Path, first: int, count: int) -> Path:
    """The rows with these ids, in the format that the suffix names."""
    path.parent.mkdir(exist_ok=True)
    tables = _tables(first, count)
    if path.suffix in (".jsonl", ".parquet"):
        tables = map(_with_weights, tables)
    if path.name.endswith(TYPED):
        tables = map(_with_typed_charges, tables)
    head = next(tables)
    if path.suffix == ".parquet":
        with pq.ParquetWriter(path, head.schema) as writer:
            writer.write_table(head)
            for table in tables:
                writer.write_table(table)
        return path
    is_json = path.suffix == ".jsonl"
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(["" if is_json else ",".join(head.column_names) + "\n", *_lines(head, is_json)])
        for table in tables:
            file.writelines(_lines(table, is_json))
    return path


def good_rows(first: int, count: int) -> int:
    return count - ((first + count - 1) // BAD_EVERY - (first - 1) // BAD_EVERY)


def intent(with_rules: bool, is_unique: bool = False) -> str:
    """A declaration that these files fill. Every field has a rule, and no row breaks one."""
    depots = ", ".join(f'"Yard {n}, North"' for n in range(24))
    fields = {
        "delivery_id": ("long", "Required: yes", *["Unique: yes"] * is_unique),
        "customer": ("text", "Required: yes", "Pattern: c[0-9]{9}"),
        "carrier": ("text", "Required: yes"),
        "depot": ("text", f"Values: {depots}"),
        "delivered_at": ("timestamp", "Required: yes", "Range: 2023-01-01 to 2030-12-31"),
        "charge": ("decimal(18,2)", "Required: yes", "Range: 0 to 10000"),
        "parcels": ("long", "Range: 1 to 100"),
        "note": ("text", "Required: yes"),
    }
    lines = ["Deliveries.", "## Fields"]
    for name, (kind, *rules) in fields.items():
        lines += [f"- {name}: Its {name}.", f"  Type: {kind}", *(f"  {rule}" for rule in rules if with_rules)]
    return "\n".join(lines) + "\n"
