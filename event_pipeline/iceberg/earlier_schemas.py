"""Keeps a table's earlier schemas from slowing its every commit.

The metadata lists each of them whole. pyiceberg would build every field of every one three times for a commit, and
copy them all once more, which takes seconds once a table has gained a few hundred columns one by one. It has no
public hook for either.
"""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pyiceberg.catalog import Catalog, MetastoreCatalog
from pyiceberg.io import load_file_io
from pyiceberg.schema import Schema
from pyiceberg.serializers import Compressor
from pyiceberg.table import StagedTable, Table
from pyiceberg.table.metadata import TableMetadata, TableMetadataUtil
from pyiceberg.table.update import RemoveSchemasUpdate, SetCurrentSchemaUpdate, TableUpdate
from pyiceberg.types import NestedField

_FEW_SCHEMAS = 8


def spare_earlier_schemas(catalog: MetastoreCatalog) -> None:
    _stage_without_them(catalog)
    if hasattr(catalog, "_convert_orm_to_iceberg"):
        _read_each_once(catalog)


def parsed(text: str) -> TableMetadata:
    """What pyiceberg makes of a metadata file. One that is at fault is left to it, for its own error."""
    if text.count('"struct"') > _FEW_SCHEMAS:
        with suppress(Exception):
            if (data := json.loads(text))["format-version"] > 1:
                schemas = [_schema(json.dumps(each)) for each in data["schemas"]]
                return TableMetadataUtil.parse_obj(data | {"schemas": schemas})
    return TableMetadataUtil.parse_raw(text)


@lru_cache(maxsize=2048)
def _schema(text: str) -> Schema:
    data = json.loads(text)
    return Schema(*(_field(json.dumps(each)) for each in data.pop("fields")), **data)


@lru_cache(maxsize=8192)
def _field(text: str) -> NestedField:
    return NestedField.model_validate_json(text)


def _read_each_once(catalog: Any) -> None:
    as_it_would = catalog._convert_orm_to_iceberg

    def table_of(row: Any) -> Table:
        if not (location := row.metadata_location):
            return as_it_would(row)
        with load_file_io(catalog.properties, location).new_input(location).open() as stored:
            metadata = parsed(Compressor.get_compressor(location).stream_decompressor(stored).read().decode())
        name = (*Catalog.identifier_to_tuple(row.table_namespace), row.table_name)
        return Table(name, metadata, location, catalog._load_file_io(metadata.properties, location), catalog)

    vars(catalog)["_convert_orm_to_iceberg"] = table_of


def _stage_without_them(catalog: MetastoreCatalog) -> None:
    stage = catalog._update_and_stage_table

    def staged(base: Table | None, name: Any, requirements: Any, updates: tuple[TableUpdate, ...]) -> StagedTable:
        if not base or any(isinstance(update, RemoveSchemasUpdate) for update in updates):
            return stage(base, name, requirements, updates)
        metadata = base.metadata
        needed = {update.schema_id for update in updates if isinstance(update, SetCurrentSchemaUpdate)}
        needed |= {metadata.current_schema_id, max(schema.schema_id for schema in metadata.schemas)}
        few = metadata.model_copy(update={"schemas": [each for each in metadata.schemas if each.schema_id in needed]})
        table = stage(Table(base.name(), few, base.metadata_location, base.io, catalog), name, requirements, updates)
        added = table.metadata.schemas[len(few.schemas) :]
        table.metadata = table.metadata.model_copy(update={"schemas": [*metadata.schemas, *added]})
        return table

    vars(catalog)["_update_and_stage_table"] = staged
