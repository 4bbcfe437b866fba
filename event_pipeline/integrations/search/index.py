"""The vectors in LanceDB. It holds no text or name: those are read from the table, by row key."""

import hashlib
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from event_pipeline.errors import PipelineError, Unavailable, install_step
from event_pipeline.integrations.search.settings import SearchSettings
from event_pipeline.matching.embedding import Matrix
from event_pipeline.settings import Settings

FOLDER = "search"
_KEYS_AT_ONCE = 5000


class Index:
    """One table's vectors from one model. The caller keeps other processes out."""

    def __init__(self, database: Any, given: SearchSettings, model: str, dimensions: int) -> None:
        self._database, self._is_remote, self._dimensions = database, given.is_remote, dimensions
        self._name = f"{_prefix(given)}{model}"
        self._siblings = _names(database, given)
        self._table = database.open_table(self._name) if self._name in self._siblings else None
        vector = pa.list_(pa.float32(), dimensions)
        self._schema = pa.schema(
            {"row_key": pa.int64(), "partner": pa.string(), "has_text": pa.bool_(), "vector": vector}
        )

    @property
    def size(self) -> int | None:
        """None if there is no index from this model."""
        return None if self._table is None else self._table.count_rows()

    def clear(self) -> None:
        """Other models' vectors go too."""
        for name in self._siblings:
            self._database.drop_table(name)
        self._table, self._siblings = self._database.create_table(self._name, schema=self._schema), [self._name]

    def add(self, keys: Sequence[int], partners: Sequence[str], vectors: Sequence[Matrix | None]) -> None:
        """A row with no vector is counted, and never found."""
        assert self._table is not None
        filled = np.array([np.ones(self._dimensions) if each is None else each for each in vectors], np.float32)
        columns = [
            keys,
            list(map(_digest, partners)),
            [each is not None for each in vectors],
            pa.FixedSizeListArray.from_arrays(filled.ravel(), self._dimensions),
        ]
        rows = pa.table(columns, schema=self._schema)
        self._table.merge_insert("row_key").when_matched_update_all().when_not_matched_insert_all().execute(rows)

    def remove(self, keys: Sequence[int]) -> None:
        assert self._table is not None
        left = iter(keys)
        while some := list(islice(left, _KEYS_AT_ONCE)):
            self._table.delete(f"row_key IN ({', '.join(map(str, some))})")

    def tidy(self, erase: bool) -> None:
        """A delete only marks rows, and compaction leaves a few marked ones, so erasing writes the rest afresh."""
        assert self._table is not None
        if self._is_remote:
            return
        if erase:
            kept = self._database.open_table(self._name).search().limit(None).to_batches()
            self._table.add(kept if self.size else self._schema.empty_table(), mode="overwrite")
        with warnings.catch_warnings(action="ignore"):  # it warns of other readers, which the caller keeps out
            self._table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True)

    def nearest(self, vector: Matrix, limit: int, partner: str | None) -> dict[int, float]:
        """Row keys with their cosine similarity, best first."""
        assert self._table is not None
        wanted = "has_text" + (f" AND partner = '{_digest(partner)}'" if partner else "")
        query = self._table.search(vector.astype(np.float32), vector_column_name="vector").distance_type("cosine")
        found = query.where(wanted, prefilter=True).select(["row_key", "_distance"]).limit(limit).to_list()
        return {row["row_key"]: 1 - row["_distance"] for row in found}


@contextmanager
def connected(settings: Settings, given: SearchSettings) -> Iterator[Any]:
    os.environ.setdefault("LANCEDB_LOG", "error")
    try:
        import lancedb
        from lancedb.remote.errors import LanceDBClientError
    except ImportError:
        raise PipelineError(f"Search needs LanceDB. {install_step('search')}") from None
    uri = given.uri or str(settings.state / FOLDER)
    uri = uri if "://" in uri else str(settings.home / uri)
    key = given.api_key.get_secret_value() if given.api_key else None
    server: dict[str, Any] = {"api_key": key, "region": given.region, "host_override": given.server} if key else {}
    try:
        yield lancedb.connect(uri, **server)
    except (LanceDBClientError, OSError, RuntimeError, ValueError) as error:
        cause = str(error).replace(key, "***") if key else str(error)
        raise Unavailable(
            f"The search index at {uri} cannot be used ({cause.partition(chr(10))[0][:300]}). Check the `search` "
            "settings or, if it is damaged, run: event-pipeline search --rebuild"
        ) from error


def drop_all(database: Any, given: SearchSettings) -> None:
    """Without opening them, so that a damaged one goes too."""
    for name in _names(database, given):
        database.drop_table(name)


def _names(database: Any, given: SearchSettings) -> list[str]:
    names, token = list[str](), None
    while True:
        page = database.list_tables(page_token=token)
        names += [name for name in page.tables if re.fullmatch(f"{_prefix(given)}[0-9a-f]{{12}}", name)]
        if not (token := page.page_token):
            return names


def _prefix(given: SearchSettings) -> str:
    return f"{given.table.replace('.', '-')}-"


def _digest(partner: str) -> str:
    return hashlib.sha256(partner.encode()).hexdigest()[:16]
