"""Compares each loaded file's stored rows with what its archived bytes give by its read spec.

Both sides are reduced to a hash of each row, in a database that spills to disk.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from event_pipeline.convert.compare.overlap import scratch_database
from event_pipeline.convert.lineage import Lineage
from event_pipeline.convert.rows import Rows
from event_pipeline.core.modes import mode_of
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.table import LakeTable
from event_pipeline.iceberg.times import NotATime, spelled_as
from event_pipeline.iceberg.trees import by_id
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.ops.verify.table import ROW_KEY, Survey
from event_pipeline.plans.summaries import counted
from event_pipeline.readers.rows import BadRow
from event_pipeline.schema.names import quarantine_table
from event_pipeline.schema.types import LINEAGE

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# After any other fault the table may not be readable as the ledger has it, so that is mended first.
_LEAVE_IT_READABLE = {"rows", "row_keys", "stray_rows"}
_BYTES_AT_ONCE = 32 << 20
_BATCHES_AT_ONCE = 256

# An unpivoted line gives several rows. A row may be absent because a row with its key has won.
# Which of them wins follows from each file's count of rows.
_DIFFERING = """
    WITH absent AS (FROM expected ANTI JOIN stored USING (file_id, line, hash)),
    set_aside AS (FROM quarantined ANTI JOIN expected_bad USING (file_id, line, hash)),
    wrong AS (
        SELECT file_id, line FROM stored ANTI JOIN expected USING (file_id, line, hash)
        UNION ALL SELECT file_id, line FROM (
            SELECT file_id, line, 1 AS surplus FROM stored UNION ALL SELECT file_id, line, 1 FROM quarantined
            UNION ALL SELECT file_id, line, -1 FROM expected UNION ALL SELECT file_id, line, -1 FROM expected_bad
        ) GROUP BY ALL HAVING sum(surplus) > 0
        UNION ALL SELECT file_id, line FROM expected_bad ANTI JOIN quarantined USING (file_id, line, hash)
        UNION ALL SELECT file_id, line FROM set_aside ANTI JOIN as_if_bad USING (file_id, line, hash)
        UNION ALL SELECT file_id, line FROM absent ANTI JOIN set_aside USING (file_id, line) WHERE NOT ({has_lost})
    )
    SELECT file_id, count(DISTINCT coalesce(line, 0)), min(line) FROM wrong GROUP BY file_id ORDER BY file_id
"""
_KEY_STANDS = "EXISTS (FROM stored WHERE stored.key = absent.key AND stored.file_id <> absent.file_id)"


def compare_values(pipeline: Pipeline, found: Survey) -> None:
    """With the table's lock held. Files that differ join those that the survey wants loaded again."""
    name = found.table.name
    if {each.kind for each in found.findings if each.is_fault} - _LEAVE_IT_READABLE:
        return
    if (live := pipeline.lake.open(name)) is None:
        return
    chosen = [file for file in found.loaded.values() if file.id not in found.miscounted | found.untrusted]
    with scratch_database() as db:
        comparison, compared = _Comparison(pipeline, found, live, db), set[int]()
        for done, file in enumerate(chosen):
            pipeline.progress(f"Comparing {name} with the archive", done, len(chosen))
            try:
                comparison.expect(file)
                compared.add(file.id)
            except PipelineError as error:
                if not pipeline.archive.fault(file.content or "", deep=True):  # which is a finding of its own
                    cause = f"{file.uri} could not be read again to compare its rows: {error}"
                    found.add("uncompared", cause, "Remove that cause, and verify again.")
        differing = [each for each in comparison.differing() if each[0] in compared]
    for file_id, count, line in differing:
        found.miscounted.add(file_id)
        found.add(
            "values",
            f"{name} and its quarantine differ from the archive's copy of {found.loaded[file_id].uri} "
            f"in {counted(count, 'row')}" + (f", first on line {line:,}." if line else "."),
            "Run `event-pipeline verify --deep --repair`.",
        )
    _check_times(found, live)


def _check_times(found: Survey, live: LakeTable) -> None:
    """In every row, also those that another engine has inserted."""
    for field in live.schema.fields:
        try:
            if live.text_times & by_id([field]).keys():
                deque(live.batches([field.name]), maxlen=0)
        except NotATime as error:
            found.add("times", f'{live.name} has text in "{field.name}" that is no time of day.', str(error))


class _Comparison:
    def __init__(self, pipeline: Pipeline, found: Survey, live: LakeTable, db: "DuckDBPyConnection") -> None:
        self._pipeline, self._found, self._db = pipeline, found, db
        live = live.own_part()
        self._live = live.as_stored()
        self._quarantine = pipeline.lake.open(quarantine_table(found.table.name))
        settings = pipeline.settings.table(found.table.name)
        self._is_keyed = mode_of(pipeline.settings, found.table.name).merges_by_key
        self._overwritten = [file.id for file in found.loaded.values() if file.rows_superseded]
        # An upserted row inherits its row key. A reason's wording may change between versions.
        passed_over = {*found.table.enriched, *([ROW_KEY] if self._is_keyed or self._overwritten else [])}
        lineage = [live.arrow_schema.field(column.name) for column in LINEAGE if column.name not in passed_over]
        own = [live.arrow_schema.field(each.name) for each in found.table.columns if each.name not in passed_over]
        self._schema = pa.schema([*own, *lineage])
        self._bad_schema = pa.schema([pa.field("raw", pa.string()), *lineage])
        key = [name for name in settings.key if name in self._schema.names] if self._is_keyed else []
        key += ["_partner"] * (self._is_keyed and settings.key_scope == "partner")
        self._stored_schema = pa.schema(map(self._live.arrow_schema.field, self._schema.names))
        self._good = {name: _Hashes(db, name, self._stored_schema, key) for name in ("expected", "stored")}
        self._bad = {name: _Hashes(db, name, self._bad_schema) for name in ("expected_bad", "as_if_bad", "quarantined")}

    def expect(self, file: FileRecord) -> None:
        assert file.loaded_at
        lineage = Lineage(file.id, file.partner, file.uri, file.plan_id or "", file.loaded_at)
        may_repeat_keys = file.rows_quarantined and (self._is_keyed or self._overwritten)
        for rows in convert(self._pipeline, file, self._found.table.types):
            if len(rows.lines):
                batch = lineage.rows(rows, self._schema)
                self._good["expected"].add(spelled_as(batch, self._stored_schema))
            if rows.bad:
                self._bad["expected_bad"].add(lineage.quarantined(rows, self._bad_schema))
            if may_repeat_keys and len(rows.lines):
                self._bad["as_if_bad"].add(
                    lineage.quarantined(replace(rows, bad=list(_as_bad(rows))), self._bad_schema)
                )

    def differing(self) -> list[tuple[int, int, int | None]]:
        """Each file's id, how many of its rows differ, and the first one's line."""
        for batch in self._live.batches(self._schema.names):
            self._good["stored"].add(batch)
        for batch in self._quarantine.batches(self._bad_schema.names) if self._quarantine else ():
            self._bad["quarantined"].add(batch)
        for hashes in (*self._good.values(), *self._bad.values()):
            hashes.flush()
        # With the winners' own rows in doubt, or the key no longer in the settings, only the counts can tell.
        has_lost = "list_contains($overwritten::BIGINT[], file_id)"
        if self._is_keyed and not self._found.miscounted:
            has_lost += f" AND {_KEY_STANDS}"
        return self._db.execute(_DIFFERING.format(has_lost=has_lost), {"overwritten": self._overwritten}).fetchall()


class _Hashes:
    """A table of file_id, line, hash and key."""

    def __init__(self, db: "DuckDBPyConnection", name: str, schema: pa.Schema, key: Sequence[str] = ()) -> None:
        self._db, self._name, self._waiting, self._bytes = db, name, list[pa.RecordBatch](), 0
        self._aliases = {field.name: f"c{place}" for place, field in enumerate(schema)}
        # DuckDB's own hash confuses a decimal with its neighbour across zero, and an empty list with none.
        as_text = {field.name for field in schema if pa.types.is_decimal(field.type) or pa.types.is_nested(field.type)}
        cells = {name: f"{alias}::VARCHAR" if name in as_text else alias for name, alias in self._aliases.items()}
        hashed = f"hash({', '.join(cells.values())})"
        keyed = f"hash({', '.join(cells[name] for name in key)})" if key else "0"
        self._select = f"SELECT {cells['_file_id']}, {cells['_line']}, {hashed}, {keyed} FROM waiting"
        db.execute(f"CREATE TABLE {name} (file_id BIGINT, line BIGINT, hash UBIGINT, key UBIGINT)")

    def add(self, batch: pa.RecordBatch) -> None:
        self._waiting.append(batch)
        self._bytes += batch.nbytes
        if self._bytes >= _BYTES_AT_ONCE or len(self._waiting) >= _BATCHES_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            rows = pa.Table.from_batches(self._waiting).rename_columns(list(self._aliases.values()))
            self._db.register("waiting", rows).execute(f"INSERT INTO {self._name} {self._select}").unregister("waiting")
        self._waiting, self._bytes = [], 0


def _as_bad(rows: Rows) -> Iterator[BadRow]:
    """A good row is quarantined too if its key comes again in its file."""
    raws = rows.chunk.raw(rows.places.to_pylist())
    return (BadRow(line, raw, "") for line, raw in zip(rows.lines.to_pylist(), raws, strict=True))
