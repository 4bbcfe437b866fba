"""Other tables of a catalog. One that is renamed keeps its folder, which the next table of its old name shares."""

from collections.abc import Iterator
from contextlib import suppress

from pyiceberg.catalog import Catalog
from pyiceberg.exceptions import NoSuchIcebergTableError, NoSuchTableError
from pyiceberg.table import Table

from event_pipeline.iceberg.storage import local_path


def all_tables(catalog: Catalog, above: tuple[str, ...] = ()) -> Iterator[Table]:
    for namespace in catalog.list_namespaces(above):
        if len(namespace) <= len(above):
            continue
        for identifier in catalog.list_tables(namespace):
            with suppress(NoSuchTableError, NoSuchIcebergTableError, FileNotFoundError):
                yield catalog.load_table(identifier)
        yield from all_tables(catalog, namespace)


def in_same_folder(table: Table) -> list[Table]:
    """It loads every table of the catalog."""
    folder = _spelled(table.location()) + "/"
    others = (other for other in all_tables(table.catalog) if other.name() != table.name())
    return [other for other in others if _spelled(other.metadata_location).startswith(folder)]


def _spelled(location: str) -> str:
    return str(local_path(location) or location.partition("://")[2]).rstrip("/")
