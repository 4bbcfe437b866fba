"""Walks Iceberg fields at every depth."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence

from pyiceberg.types import ListType, MapType, NestedField, StructType


def children(field: NestedField) -> Sequence[NestedField]:
    match field.field_type:
        case StructType() as struct:
            return struct.fields
        case ListType() as items:
            return [items.element_field]
        case MapType() as pairs:
            return [pairs.key_field, pairs.value_field]
    return ()


def with_children(field: NestedField, inner: Sequence[NestedField]) -> NestedField:
    kind = field.field_type
    if isinstance(kind, StructType):
        kind = StructType(*inner)
    elif isinstance(kind, ListType):
        kind = ListType(inner[0].field_id, inner[0].field_type, element_required=inner[0].required)
    elif isinstance(kind, MapType):
        key, value = inner
        kind = MapType(key.field_id, key.field_type, value.field_id, value.field_type, value.required)
    return changed(field, field_type=kind)


def changed(field: NestedField, **parts: object) -> NestedField:
    return field.model_copy(update=parts)


def walk(fields: Iterable[NestedField], above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], NestedField]]:
    """Each field with its path, parents first."""
    for field in fields:
        yield (path := (*above, field.name)), field
        yield from walk(children(field), path)


def by_id(fields: Iterable[NestedField]) -> dict[int, NestedField]:
    return {field.field_id: field for _, field in walk(fields)}


def only(fields: Iterable[NestedField], ids: Container[int]) -> list[NestedField]:
    return [with_children(field, only(children(field), ids)) for field in fields if field.field_id in ids]


def mapped(fields: Iterable[NestedField], change: Callable[[NestedField], NestedField]) -> list[NestedField]:
    return [
        change(with_children(field, mapped(inner, change)) if (inner := children(field)) else field) for field in fields
    ]
