"""Gives the text cells of a header, or of something derived from headers."""

import pyarrow as pa

from event_pipeline.loading.paths import follow, native_at
from event_pipeline.planning.derivations import Derivation
from event_pipeline.reading.rows import Chunk, Reader
from event_pipeline.schema.names import header_key
from event_pipeline.schema.types import ColumnType


class Cells:
    """Headers are found whatever their case or spacing."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._headers = {header_key(header): header for header in reader.headers}

    def of(self, chunk: Chunk, source: str, derived: Derivation | None = None) -> pa.Array:
        if derived is None:
            return chunk.cells.column(self._headers[header_key(source)])
        return follow(self.of(chunk, derived.header), derived.steps)

    def native(self, source: str, derived: Derivation | None = None) -> ColumnType | None:
        if derived is None:
            return self._reader.native.get(self._headers[header_key(source)])
        return native_at(self.native(derived.header), derived.steps)
