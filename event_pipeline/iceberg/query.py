"""SQL over the tables, in a DuckDB that needs no extension beyond those it is built with."""

import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from threading import Lock
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec import AbstractFileSystem
from pyiceberg.io import FileIO, InputFile
from pyiceberg.types import BinaryType, DecimalType, FixedType, IcebergType, ListType, MapType, StructType

from event_pipeline.iceberg.data_files import stored_batches
from event_pipeline.iceberg.deletes import Deleted
from event_pipeline.iceberg.storage import local_path
from event_pipeline.iceberg.table import LakeTable
from event_pipeline.schema.names import QUARANTINE_SUFFIX

_SQL_TYPES = {"long": "BIGINT", "string": "VARCHAR", "uuid": "BLOB"}


class _Remainder:
    """A data file without its deleted rows, written when it is first read."""

    def __init__(self, io: FileIO, path: str, deleted: Deleted) -> None:
        self._io, self._path, self._deleted = io, path, deleted
        self._turn = Lock()

    def __len__(self) -> int:
        return int(self.open().size())

    def open(self) -> pa.BufferReader:
        with self._turn:
            return pa.BufferReader(self._bytes)

    @cached_property
    def _bytes(self) -> pa.Buffer:
        """Mapped from a file that has no name by the time this returns."""
        batches = stored_batches(self._io, self._path, None, self._deleted.places_in(self._path))
        first = next(batches)
        with tempfile.NamedTemporaryFile() as file:
            with pq.ParquetWriter(file.name, first.schema, use_dictionary=False, store_schema=False) as writer:
                for batch in chain([first], batches):
                    writer.write_batch(batch)
            with pa.memory_map(file.name) as mapped:
                return mapped.read_buffer()


Served = InputFile | _Remainder


def connect(tables: Mapping[str, LakeTable], spill: str = "") -> duckdb.DuckDBPyConnection:
    """Each table is a view called NAMESPACE.NAME, and also NAME where no other table has that name.

    DuckDB makes the folder `spill` if it runs short of memory. Its own choice lies in the working directory.
    """
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    connection.execute("SET GLOBAL TimeZone = 'UTC'").execute("SET temp_directory = ?", [spill])
    storage = TableStorage()
    connection.register_filesystem(storage)
    for statement in view_statements(tables, storage.path_for):
        connection.execute(statement)
    return connection


def view_statements(tables: Mapping[str, LakeTable], path_for: Callable[[Served], str]) -> Iterator[str]:
    own = {name for name in tables if not name.partition(".")[0].endswith(QUARANTINE_SUFFIX)}
    bare_names = Counter(name.partition(".")[2] for name in own)
    for name, table in tables.items():
        namespace, _, bare = name.partition(".")
        view = f"{_identifier(namespace)}.{_identifier(bare)}"
        yield f"CREATE SCHEMA IF NOT EXISTS {_identifier(namespace)}"
        yield f"CREATE VIEW {view} AS {_select(table, path_for)}"
        if name in own and bare_names[bare] == 1 and namespace != "main":
            yield f"CREATE VIEW main.{_identifier(bare)} AS FROM {view}"


def tables_named(sql: str, names: Iterable[str]) -> list[str]:
    """The tables that the query may use. Those of one name come together, so a bare name is never taken for unique."""
    words = set(re.findall(r"\w+", sql.lower()))
    lists_tables = words & {"show", "information_schema", "duckdb_views", "duckdb_columns", "pg_catalog"}
    return [name for name in names if lists_tables or name.partition(".")[2].lower() in words]


def tables_meant(sql: str, names: Iterable[str]) -> list[str]:
    """Of tables with one name, those whose namespace the query names, or else those that a bare name could mean."""
    words = set(re.findall(r"\w+", sql.lower()))
    parts = [name.split(".") for name in tables_named(sql, names)]
    qualified = {bare for namespace, bare in parts if namespace in words}
    return [
        f"{namespace}.{bare}"
        for namespace, bare in parts
        if namespace in words or not (bare in qualified or namespace.endswith(QUARANTINE_SUFFIX))
    ]


def _select(table: LakeTable, path_for: Callable[[Served], str]) -> str:
    fields, io, deletes = table.schema.fields, table.iceberg.io, table.deletes()
    stored = (file.file_path for file in table.data_files())
    paths = [
        path_for(_Remainder(io, path, deletes[path]) if path in deletes else io.new_input(path)) for path in stored
    ]
    if not paths:
        nulls = ", ".join(f"NULL::{_sql_type(field.field_type)} AS {_identifier(field.name)}" for field in fields)
        return f"SELECT {nulls} WHERE false"
    by_id = ", ".join(
        f"{field.field_id}: {{name: {_text(field.name)}, type: {_text(_sql_type(field.field_type))}, "
        "default_value: NULL}"
        for field in fields
    )
    return f"FROM read_parquet([{', '.join(map(_text, paths))}], schema = MAP {{{by_id}}}, hive_partitioning = false)"


def _sql_type(stored: IcebergType) -> str:
    if isinstance(stored, StructType):
        fields = (f"{_identifier(field.name)} {_sql_type(field.field_type)}" for field in stored.fields)
        return f"STRUCT({', '.join(fields)})"
    if isinstance(stored, ListType):
        return f"{_sql_type(stored.element_type)}[]"
    if isinstance(stored, MapType):
        return f"MAP({_sql_type(stored.key_type)}, {_sql_type(stored.value_type)})"
    if isinstance(stored, BinaryType | FixedType):
        return "BLOB"
    if isinstance(stored, DecimalType):
        return f"DECIMAL({stored.precision}, {stored.scale})"
    return _SQL_TYPES.get(str(stored), str(stored))


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


class TableStorage(AbstractFileSystem):  # type: ignore[misc]
    """Serves DuckDB the data files that it cannot open itself, through the table's own storage and credentials."""

    protocol = "lake"
    cachable = False

    def __init__(self) -> None:
        super().__init__()
        self._files: dict[str, Served] = {}
        self.paths: list[str] = []  # all that it has given out

    def path_for(self, file: Served) -> str:
        path = local_path(file.location) if isinstance(file, InputFile) else None
        # DuckDB takes these characters for a pattern.
        if path and not set("*?[\\") & set(str(path)):
            self.paths.append(str(path))
        else:
            key = f"{len(self._files)}.parquet"
            self._files[key] = file
            self.paths.append(f"{self.protocol}://{key}")
        return self.paths[-1]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        key = self._strip_protocol(path)
        return {"name": key, "type": "file", "size": len(self._files[key])}

    def modified(self, path: str) -> datetime:
        """Data files never change."""
        return datetime.fromtimestamp(0, UTC)

    def _open(self, path: str, *_: Any, **__: Any) -> Any:
        return self._files[self._strip_protocol(path)].open()
