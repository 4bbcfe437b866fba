"""Finds the incoming rows that repeat a unique value. The values are kept in a database that spills to disk."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from event_pipeline.convert.keys import Contest
from event_pipeline.convert.transforms import trimmed
from event_pipeline.plans.omissions import Lines

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# A chain of rows that each take over the next one's value could need a round for every row.
_ROUNDS_THAT_FREE_VALUES = 5
_BYTES_AT_ONCE, _BATCHES_AT_ONCE = 16 << 20, 256


class RepeatFinder:
    """Of rows with one value, a stored one stands. Failing that it is one that stood before, or else the earliest."""

    def __init__(self, db: "DuckDBPyConnection", types: Mapping[str, pa.DataType], scopes: Mapping[str, str]) -> None:
        self._db, self._names, self._rounds = db, list(scopes), 0
        self._keys = [f"u{n}, partner" if scope == "partner" else f"u{n}" for n, scope in enumerate(scopes.values())]
        values = [(f"u{place}", types[name]) for place, name in enumerate(self._names)]
        numbers = [(name, pa.int64()) for name in ("attempt", "file_id", "arrival", "line")]
        self._incoming = pa.schema([*values, ("partner", pa.string()), *numbers, ("is_new", pa.bool_())])
        self._stored = pa.schema([*values, ("partner", pa.string()), ("row_key", pa.int64())])
        self._waiting: list[pa.RecordBatch] = []
        # The right side of each join is the smaller, which DuckDB cannot know of a stream.
        db.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'; SET preserve_insertion_order = false")
        db.from_arrow(self._incoming.empty_table()).create("gathered")
        db.execute("CREATE TABLE repeats (file_id BIGINT, line BIGINT, place INTEGER)")

    def add(
        self, columns: Mapping[str, pa.Array], partner: str, ids: Iterable[int], lines: pa.Array, is_new: np.ndarray
    ) -> None:
        """`ids` are the attempt at the file, the file's id and its arrival."""
        same = [pa.repeat(each, len(lines)) for each in (partner, *ids)]
        arrays = [*self._values(columns, len(lines)), *same, lines, pa.array(is_new)]
        self._waiting.append(pa.record_batch(arrays, schema=self._incoming))
        if len(self._waiting) >= _BATCHES_AT_ONCE or sum(each.nbytes for each in self._waiting) >= _BYTES_AT_ONCE:
            self._flush()

    def compare_with(self, attempts: Iterable[int], stored: Iterable[pa.RecordBatch]) -> None:
        """Only these attempts count. Of the stored rows, only those that share a value with them are kept."""
        self._flush()
        self._db.from_arrow(pa.table({"attempt": pa.array(attempts, pa.int64())})).create("kept")
        self._db.execute("CREATE VIEW incoming AS FROM gathered SEMI JOIN kept USING (attempt)")
        batches = (
            pa.record_batch([*self._values(each, len(each)), each["_partner"], each["_row_key"]], schema=self._stored)
            for each in stored
        )
        self._db.register("all_stored", pa.RecordBatchReader.from_batches(self._stored, batches))
        shared = " OR ".join(f"u{place} IN (SELECT u{place} FROM incoming)" for place in range(len(self._names)))
        self._db.execute(f"CREATE TABLE stored AS FROM all_stored WHERE {shared}").unregister("all_stored")

    def find(self, contest: Contest | None = None) -> bool:
        """Whether any more repeats were found. In an upsert only winners count, and a beaten row's value is free."""
        db, before, self._rounds = self._db, self._count(), self._rounds + 1
        rows, rivals = "SELECT *, NULL AS row_key FROM incoming", "stored"
        if contest:
            db.register("judged", contest.incoming).register("beaten", contest.beaten)
            rows = "FROM incoming JOIN (FROM judged WHERE row_key IS NOT NULL) USING (file_id, line)"
            if self._rounds <= _ROUNDS_THAT_FREE_VALUES:
                rivals = "(FROM stored ANTI JOIN beaten USING (row_key))"
        rows = f"(FROM ({rows}) ANTI JOIN repeats USING (file_id, line))"
        for place, key in enumerate(self._keys):
            same = " AND ".join(f"own.{name} = other.{name}" for name in key.split(", "))
            db.execute(f"""
                INSERT INTO repeats SELECT file_id, line, {place} FROM {rows} own
                SEMI JOIN {rivals} other ON {same} AND (own.row_key IS NULL OR own.row_key <> other.row_key)
            """)
        for place, key in enumerate(self._keys):
            db.execute(f"""
                INSERT INTO repeats SELECT file_id, line, {place} FROM {rows} WHERE u{place} IS NOT NULL
                QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY is_new, arrival, file_id, line) > 1
            """)
        return self._count() > before

    def without_repeats(self, rows: pa.Table) -> pa.Table:
        self._db.register("given", rows)
        return self._db.sql("FROM given ANTI JOIN repeats USING (file_id, line)").to_arrow_table()

    def repeats(self) -> Iterator[tuple[int, str, Lines]]:
        """Each file and column that has some, with their lines."""
        sql = "SELECT file_id, place, list(line) AS lines FROM repeats GROUP BY ALL ORDER BY file_id, place"
        for file_id, place, lines in zip(*self._db.sql(sql).to_arrow_table().columns, strict=True):
            yield file_id.as_py(), self._names[place.as_py()], lines.values.to_numpy()

    def _values(self, columns: Mapping[str, pa.Array] | pa.RecordBatch, count: int) -> Iterator[pa.Array]:
        present = columns.schema.names if isinstance(columns, pa.RecordBatch) else columns
        for name, kind in zip(self._names, self._stored.types, strict=False):
            values = columns[name] if name in present else pa.nulls(count, kind)
            yield trimmed(values) if kind == pa.string() else values.cast(kind)

    def _count(self) -> int:
        return self._db.execute("SELECT count(*) FROM repeats").fetchall()[0][0]

    def _flush(self) -> None:
        if self._waiting:
            self._db.from_arrow(pa.Table.from_batches(self._waiting)).insert_into("gathered")
        self._waiting = []
