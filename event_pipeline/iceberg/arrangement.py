"""A table's `partition_by` and `sort_by` as the partition spec and sort order of one commit."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
from pyiceberg.manifest import DATA_FILE_TYPE, DataFile
from pyiceberg.partitioning import PARTITION_FIELD_ID_START, PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.table.sorting import NullOrder, SortDirection, SortField, SortOrder
from pyiceberg.table.update import (
    AddPartitionSpecUpdate,
    AddSortOrderUpdate,
    SetDefaultSortOrderUpdate,
    SetDefaultSpecUpdate,
    SetPropertiesUpdate,
    TableUpdate,
)
from pyiceberg.transforms import IdentityTransform, TimeTransform, TruncateTransform, parse_transform
from pyiceberg.typedef import Record
from pyiceberg.types import DecimalType, DoubleType, NestedField, TimestampType, TimestamptzType

from event_pipeline.settings.maintenance import Arrangement, PartitionBy, SortBy

Partition = tuple[Any, ...]

_PLACES = {field.name: place for place, field in enumerate(DATA_FILE_TYPE[2].fields)}

_CODEC = "write.parquet.compression-codec"


class Arranging:
    """A term that the schema cannot honour is passed over until it can, so that no setting stops a load."""

    def __init__(self, base: TableMetadata, schema: Schema, wanted: Arrangement | None) -> None:
        """With nothing wanted, the table keeps what it has."""
        self._base, self.schema = base, schema
        self.specs = base.specs()
        self.passed_over: list[str] = []
        self._last_field_id = max(base.last_partition_id or 0, PARTITION_FIELD_ID_START - 1)
        self.codec: str = wanted.compression if wanted else base.properties.get(_CODEC, Arrangement().compression)
        if wanted is None:
            self.spec, self.order = base.spec(), base.sort_order()
            return
        self.spec = self._spec_of([field for term in wanted.partition_by if (field := self._partition_field(term))])
        self.order = self._order_of([key for term in wanted.sort_by if (key := self._sort_field(term))])

    def unpartitioned(self) -> PartitionSpec:
        """The spec that is true of any data file."""
        return self._spec_of([])

    def surviving(self, spec_id: int) -> PartitionSpec:
        """The spec without its fields whose columns are gone, which readers cannot make sense of."""
        fields = self.specs[spec_id].fields
        left = [field for field in fields if self.schema.find_column_name(field.source_id)]
        return self.specs[spec_id] if len(left) == len(fields) else self._spec_of(left)

    def carry_over(self, data_file: DataFile) -> None:
        """Move the data file to its surviving spec."""
        old, new = self.specs[data_file.spec_id], self.surviving(data_file.spec_id)
        if new is not old:
            values = dict(zip((field.field_id for field in old.fields), partition_of(data_file), strict=True))
            label(data_file, new, tuple(values[field.field_id] for field in new.fields))

    def partition_columns(self) -> list[NestedField]:
        return [self.schema.find_field(field.source_id) for field in self.spec.fields]

    def partition_values(self, batch: pa.RecordBatch) -> list[pa.Array]:
        """For each field of the spec, every row's value as manifests store it."""
        arrays = [
            field.transform.pyarrow_transform(column.field_type)(batch[column.name])
            for field, column in zip(self.spec.fields, self.partition_columns(), strict=True)
        ]
        return [each.cast(f"int{each.type.bit_width}") if pa.types.is_temporal(each.type) else each for each in arrays]

    def admits(self, partition: Partition) -> bool:
        """DuckDB looks for timestamps before 1970 in the wrong partition, so such rows are given none."""
        return all((partition[place] or 0) >= 0 for place in self._timestamp_columns)

    def is_barred(self, data_file: DataFile) -> bool:
        """Whether it is unpartitioned and, by its bounds, no partition admits any of its rows."""
        nulls, upper = data_file.null_value_counts or {}, data_file.upper_bounds or {}
        return self.specs[data_file.spec_id].is_unpartitioned() and any(
            nulls.get(column) == 0 and int.from_bytes(upper.get(column, b""), "little", signed=True) < 0
            for column in self._timestamp_columns.values()
        )

    def sort_keys(self) -> list[tuple[str, str]]:
        return [
            (
                self.schema.find_field(field.source_id).name,
                "descending" if field.direction == SortDirection.DESC else "ascending",
            )
            for field in self.order.fields
        ]

    def updates(self) -> tuple[TableUpdate, ...]:
        base = self._base
        updates: list[TableUpdate] = [
            AddPartitionSpecUpdate(spec=spec) for number, spec in self.specs.items() if number not in base.specs()
        ]
        if self.spec.spec_id != base.default_spec_id:
            updates.append(SetDefaultSpecUpdate(spec_id=self.spec.spec_id))
        if base.sort_order_by_id(self.order.order_id) is None:
            updates.append(AddSortOrderUpdate(sort_order=self.order))
        if self.order.order_id != base.default_sort_order_id:
            updates.append(SetDefaultSortOrderUpdate(sort_order_id=self.order.order_id))
        if self.codec != base.properties.get(_CODEC):
            updates.append(SetPropertiesUpdate(updates={_CODEC: self.codec}))
        return tuple(updates)

    @cached_property
    def _timestamp_columns(self) -> dict[int, int]:
        """The ids of the timestamp columns that are cut into periods, by their place in the spec."""
        return {
            place: column.field_id
            for place, (field, column) in enumerate(zip(self.spec.fields, self.partition_columns(), strict=True))
            if isinstance(field.transform, TimeTransform)
            and isinstance(column.field_type, TimestampType | TimestamptzType)
        }

    def _column(self, setting: str, name: str) -> NestedField | None:
        """The column of that name, or else the one that had it last and has been renamed."""
        current = {field.field_id: field for field in self.schema.fields}
        schemas = (self.schema, *reversed(self._base.schemas))
        number = next((field.field_id for schema in schemas for field in schema.fields if field.name == name), None)
        if number in current:
            return current[number]
        self.passed_over.append(f'{setting} names "{name}", which is not a column of the table.')
        return None

    def _partition_field(self, term: PartitionBy) -> PartitionField | None:
        column, transform = self._column("partition_by", term.column), parse_transform(term.transform)
        if column is None:
            return None
        # Engines disagree on whether 0.0 and -0.0 are one partition, and DuckDB misreads truncated decimals.
        is_misread = isinstance(column.field_type, DoubleType) or (
            isinstance(column.field_type, DecimalType) and isinstance(transform, TruncateTransform)
        )
        if is_misread or not transform.can_transform(column.field_type):
            self.passed_over.append(
                f'partition_by cannot take the {term.transform} of "{term.column}", given its type.'
            )
            return None
        for known in (field for spec in self.specs.values() for field in spec.fields):
            if (known.source_id, str(known.transform)) == (column.field_id, term.transform):
                return known
        self._last_field_id += 1
        # It must never be the name of a column or another partition field, whatever is renamed later.
        name = "_".join(["", *re.findall(r"[a-z0-9]+", f"{column.name} {term.transform} {self._last_field_id}")])
        return PartitionField(column.field_id, self._last_field_id, transform, name)

    def _sort_field(self, term: SortBy) -> SortField | None:
        column = self._column("sort_by", term.column)
        if column is None:
            return None
        if not column.field_type.is_primitive:
            self.passed_over.append(f'sort_by names "{term.column}", which is nested.')
            return None
        direction = SortDirection.DESC if term.descending else SortDirection.ASC
        return SortField(column.field_id, IdentityTransform(), direction, NullOrder.NULLS_LAST)

    def _spec_of(self, fields: Sequence[PartitionField]) -> PartitionSpec:
        # A column may be named by both its old and its new name.
        once = tuple({field.source_id: field for field in fields}.values())
        for spec in self.specs.values():
            if [field.field_id for field in spec.fields] == [field.field_id for field in once]:
                return spec
        number = max(self.specs) + 1
        return self.specs.setdefault(number, PartitionSpec(*once, spec_id=number))

    def _order_of(self, fields: list[SortField]) -> SortOrder:
        known = self._base.sort_orders
        number = max(order.order_id for order in known) + 1 if fields else 0
        return next((order for order in known if order.fields == fields), SortOrder(*fields, order_id=number))


def partition_of(data_file: DataFile) -> Partition:
    return tuple(data_file.partition[place] for place in range(len(data_file.partition)))


def label(data_file: DataFile, spec: PartitionSpec, partition: Partition, order_id: int | None = None) -> DataFile:
    data_file.spec_id = spec.spec_id
    data_file[_PLACES["partition"]] = Record(*partition)
    if order_id:
        data_file[_PLACES["sort_order_id"]] = order_id
    return data_file
