"""Reads a table with DuckDB's Iceberg extension, which shares no code with pyiceberg or this project."""

import tempfile
from functools import cache

import duckdb
import duckdb_extensions


@cache
def _engine():
    folder = tempfile.TemporaryDirectory()
    connection = duckdb.connect(config={"extension_directory": folder.name, "autoinstall_known_extensions": False})
    for extension in ("avro", "iceberg"):
        duckdb_extensions.import_extension(extension, con=connection)
        connection.load_extension(extension)
    connection.execute("SET GLOBAL TimeZone = 'UTC'")
    return connection, folder


def read_with_duckdb(metadata_location, where="true") -> list[dict]:
    with _engine()[0].cursor() as cursor:
        rows = cursor.execute(f"FROM iceberg_scan(?) WHERE {where}", [str(metadata_location)])
        return rows.to_arrow_table().to_pylist()
