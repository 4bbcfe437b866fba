"""Works out what rows' enriched columns should hold, from the cache or else from the enricher."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import pyarrow as pa
from pydantic_core import to_json

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError, Unavailable
from event_pipeline.iceberg.python_values import python_rows
from event_pipeline.ledger import enrichments
from event_pipeline.ledger.enrichments import Failure, Kept
from event_pipeline.processors.base import Enricher, Row
from event_pipeline.processors.properties import explained, shown_properties
from event_pipeline.processors.results import Caller, Result

LINEAGE_NEEDED = ("_row_key", "_file_id", "_partner", "_line")
_ROWS_AT_ONCE = 2048
_CALLS_PER_THREAD = 8  # between two writes to the cache
_LONGEST_RAW = 2000


class Enrichment:
    """One enricher of the settings, for one run."""

    def __init__(self, pipeline: Pipeline, name: str, enricher: Enricher) -> None:
        given = pipeline.settings.processors[name]
        assert given.table
        self._pipeline, self.name, self.table, self.enricher = pipeline, name, given.table, enricher
        self._caller, self._concurrency = Caller(enricher), given.concurrency or enricher.concurrency
        self.needs, self.types = list(enricher.needs()), self._caller.types
        self.columns = list(dict.fromkeys([*self.needs, *self.types, *LINEAGE_NEEDED]))
        declared = [self.needs, {column: str(kind) for column, kind in self.types.items()}]
        decisive = [enricher.name, str(enricher.version), shown_properties(enricher), enricher.depends_on(), declared]
        self.fingerprint = hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()[:32]
        self.processed = 0  # inputs that the enricher was given
        self._is_prepared = False

    def examine(self, batch: pa.RecordBatch) -> Iterator[tuple[int, int]]:
        """Have a result cached for each row. Gives the row key and file id of those that do not hold theirs."""
        for rows in _slices(batch.select(self.columns)):
            keys = list(map(self._key, rows))
            known = self._look_up(keys)
            known |= self._work_out({key: row for key, row in zip(keys, rows, strict=True) if key and key not in known})
            results = [known.get(key or "") for key in keys]
            self._note_failures(rows, results)
            for row, result in zip(rows, results, strict=True):
                if any(row[name] != value for name, value in self._caller.values(result).items()):
                    yield row["_row_key"], row["_file_id"]

    def cached(self, batch: pa.RecordBatch) -> Iterator[dict[str, Any]]:
        """For each row's inputs as they are now. Those that have not been processed give nulls."""
        for rows in _slices(batch.select(self.columns)):
            keys = list(map(self._key, rows))
            known = self._look_up(keys)
            yield from (self._caller.values(known.get(key or "")) for key in keys)

    def _inputs(self, row: Row) -> Row:
        return {name: row[name] for name in self.needs}

    def _key(self, row: Row) -> str | None:
        """None for a row that is skipped. Partners share no result, so that each one's can be erased."""
        if self.enricher.skips(inputs := self._inputs(row)):
            return None
        return hashlib.sha256(to_json([self.fingerprint, row["_partner"], inputs])).hexdigest()[:32]

    def _look_up(self, keys: Sequence[str | None]) -> dict[str, Result]:
        with self._pipeline.ledger.read() as db:
            found = enrichments.look_up(db, self.name, set(filter(None, keys)))
        return {key: Result(each.body, each.error) for key, each in found.items()}

    def _work_out(self, rows: dict[str, Row]) -> dict[str, Result]:
        """What was paid for before an outage is kept."""
        found: dict[str, Result] = {}
        keys, size = list(rows), self.enricher.batch_rows
        groups = (keys[start : start + size] for start in range(0, len(keys), size))
        outages: list[Unavailable] = []

        def call(group: list[str]) -> dict[str, Result]:
            try:
                if not outages:
                    return dict(zip(group, self._caller.call([self._inputs(rows[key]) for key in group]), strict=True))
            except Unavailable as outage:
                outages.append(outage)
            return {}

        while turn := list(islice(groups, self._concurrency * _CALLS_PER_THREAD)):
            self._prepare()
            self._pipeline.progress(f"Enriching with {self.name}", self.processed, None)
            with ThreadPoolExecutor(self._concurrency) as threads:
                fresh = {key: result for part in threads.map(call, turn) for key, result in part.items()}
            with self._pipeline.ledger.write() as db:
                kept = {key: Kept(rows[key]["_partner"], each.body, each.error) for key, each in fresh.items()}
                enrichments.keep(db, self.name, kept)
            if outages:
                raise Unavailable(f"The processor {self.name} stopped: {outages[0]}. The next run goes on from here.")
            found |= fresh
            self.processed += len(fresh)
        return found

    def _prepare(self) -> None:
        if not self._is_prepared:
            try:
                self.enricher.prepare()
            except Exception as error:  # the user's code
                raise PipelineError(f"processors.{self.name}: {explained(self.enricher, error)}.") from None
            self._is_prepared = True

    def _note_failures(self, rows: Sequence[Row], results: Sequence[Result | None]) -> None:
        failed = [
            Failure(
                row_key=row["_row_key"],
                partner=row["_partner"],
                file_id=row["_file_id"],
                line=row["_line"],
                reason=f"it is loaded, but the processor {self.name} failed on it: {result.error}",
                raw=to_json(self._inputs(row)).decode()[:_LONGEST_RAW],
            )
            for row, result in zip(rows, results, strict=True)
            if result and result.error
        ]
        with self._pipeline.ledger.write() as db:
            enrichments.replace_failures(db, self.name, [row["_row_key"] for row in rows], failed)


def _slices(batch: pa.RecordBatch) -> Iterator[list[dict[str, Any]]]:
    return (python_rows(batch.slice(start, _ROWS_AT_ONCE)) for start in range(0, len(batch), _ROWS_AT_ONCE))
