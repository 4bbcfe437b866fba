"""Exact conversion of cells to a column's type. A cell either keeps its value or is reported."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.types import Column, ColumnType
from event_pipeline.values.arrow import arrow_type, is_list
from event_pipeline.values.findings import Cast, Misfit, Origin
from event_pipeline.values.joint_casts import alike, cast_jointly, kind_of_cast
from event_pipeline.values.nested import (
    TEXT_KEY,
    as_json,
    field_type,
    fields_of,
    is_nested,
    offsets_of,
    pair_fields,
    plain,
)
from event_pipeline.values.scalar_casts import cast_booleans, cast_datetimes, cast_numbers
from event_pipeline.values.sparse import few_filled, is_sparse, spread
from event_pipeline.values.spelling import has_typed_values, spell, spelled
from event_pipeline.values.typed_casts import cast_directly
from event_pipeline.values.words import quoted

_ANYWHERE = Origin()

_TOO_SHALLOW = "is a list of values, and the column holds lists of lists"


def cast(
    array: pa.Array,
    type: ColumnType,
    format: ValueFormat,
    native: ColumnType | None = None,
    answered: bool = False,
    origin: Origin = _ANYWHERE,
) -> Cast:
    """Misfits are in order of position, one for each cell at most.

    `native` is the type that the file's format declares. `answered` means that a person chose `format` for this
    very file, so that cells which go against it are invalid values and call for no plan. Typed values give what their
    spelling would.
    """
    keeps_shape = pa.types.is_struct(array.type) if type.kind == "struct" else type.item and is_list(array.type)
    if not keeps_shape and has_typed_values(array.type):
        return _cast_typed(array, type, format, native, answered, origin)
    array = plain(array)
    if array.null_count == len(array):
        return Cast(pa.nulls(len(array), arrow_type(type)))
    if type.kind != "text" and not is_nested(array) and (filled := few_filled(array)) is not None:
        found = cast(array.take(filled), type, format, native, answered, origin)
        moved = [replace(misfit, position=int(filled[misfit.position])) for misfit in found.misfits]
        return Cast(spread(found.values, filled, len(array)), moved, filled[found.nulled])
    if native is None and (growth := _growth(array, type)):
        rows = pc.indices_nonzero(array.is_valid()).to_pylist()
        values = as_json(array) if type.kind == "text" else pa.nulls(len(array), arrow_type(type))
        return Cast(values, [Misfit(row, growth, needs_plan=True) for row in rows])
    if not is_nested(array) and field_type(type, TEXT_KEY):
        array = pa.StructArray.from_arrays([array], [TEXT_KEY], mask=pc.invert(_filled(array)))
        native = native and ColumnType(kind="struct", fields=(Column(name=TEXT_KEY, type=native),))
    if type.kind == "text":
        return Cast(as_json(array, native) if is_nested(array) else array)
    if type.kind == "struct" and pa.types.is_struct(array.type):
        return _cast_structs(array, type, format, native, answered, origin)
    if type.item and is_list(array.type):
        return _cast_lists(array, type.item, format, native, answered, origin)
    if type.item:
        lists = native and ColumnType(kind="list", item=native)
        return _cast_lists(_lists_of_one(array), type.item, format, lists, answered, origin)
    if type.is_nested or is_nested(array):
        cells = (as_json(array, native) if is_nested(array) else array).to_pylist()
        reason = f"is not a {type.kind if type.is_nested else 'single value'}"
        misfits = [Misfit(row, f"{quoted(cell)} {reason}") for row, cell in enumerate(cells) if cell and cell.strip()]
        return Cast(pa.nulls(len(array), arrow_type(type)), misfits)
    if type.is_number:
        return cast_numbers(array, type, format, native, answered, origin)
    return cast_datetimes(array, type, format, answered, origin) if type.is_temporal else cast_booleans(array, origin)


def _cast_typed(
    array: pa.Array, type: ColumnType, format: ValueFormat, native: ColumnType | None, answered: bool, origin: Origin
) -> Cast:
    if array.null_count == len(array) or not (direct := cast_directly(array, type, format, native)):
        return cast(spell(array), type, format, native, answered, origin)
    values, unsure = direct
    if not len(unsure):
        return Cast(values)
    rest = cast(spell(array.take(unsure)), type, format, native, answered, origin)
    is_unsure = np.zeros(len(array), bool)
    is_unsure[unsure] = True
    return Cast(
        pc.replace_with_mask(values, pa.array(is_unsure), rest.values),
        [replace(misfit, position=int(unsure[misfit.position])) for misfit in rest.misfits],
        unsure[rest.nulled],
    )


def _growth(array: pa.Array, type: ColumnType) -> str | None:
    """XML declares no shape, so any file may be the first to repeat an element or to give it attributes."""
    if is_list(array.type) and not type.item:
        return "is a list, and the column holds single values"
    if pa.types.is_struct(array.type) and not type.is_nested and TEXT_KEY in array.type.names:
        return "has attributes, and the column holds single values"
    return None


def _cast_structs(
    array: pa.Array, type: ColumnType, format: ValueFormat, native: ColumnType | None, answered: bool, origin: Origin
) -> Cast:
    given, children = fields_of(array), []
    misfits: list[Misfit] = []
    nulled = [np.zeros(0, np.intp)]
    sources = {target: name for name, target in pair_fields(given, type).items()}
    names = [sources.get(field.name, field.name) for field in type.fields]
    natives = {field.name: field.type for field in native.fields} if native else {}
    absent = pa.nulls(len(array), pa.string())
    cells_at = [given.pop(sources[field.name]) if field.name in sources else absent for field in type.fields]

    def cast_as(place: int, cells: pa.Array) -> Cast:
        name = names[place]
        return cast(cells, type.fields[place].type, format, natives.get(name), answered, replace(origin, header=name))

    kinds = (
        kind_of_cast(name, field.type, natives.get(name)) if is_sparse(cells) else None
        for name, field, cells in zip(names, type.fields, cells_at, strict=True)
    )
    joint = cast_jointly(alike(kinds), cells_at.__getitem__, cast_as)
    for place, field in enumerate(type.fields):
        child = joint.get(place) or cast_as(place, cells_at[place])
        children.append(child.values)
        nulled.append(child.nulled)
        misfits += [replace(misfit, reason=f"{field.name}: {misfit.reason}") for misfit in child.misfits]
    for name, cells in given.items():
        rows = pc.indices_nonzero(cells.is_valid()).to_pylist()
        misfits += [Misfit(row, f"{quoted(name)} is a field that the column lacks", needs_plan=True) for row in rows]
    misfits, nulls = _per_cell(array, misfits)
    return Cast(
        pa.StructArray.from_arrays(children, fields=list(arrow_type(type)), mask=nulls), misfits, np.concatenate(nulled)
    )


def _cast_lists(
    array: pa.Array, item: ColumnType, format: ValueFormat, native: ColumnType | None, answered: bool, origin: Origin
) -> Cast:
    flat = array.flatten()
    if item.item and not is_list(flat.type) and origin.edition > 1:
        # Wrapping each would turn [12,51] into [[12],[51]].
        shallow = pc.indices_nonzero(_filled(spelled(flat))).to_pylist() if flat.null_count < len(flat) else []
        items = Cast(pa.nulls(len(flat), arrow_type(item)), [Misfit(at, _TOO_SHALLOW) for at in shallow])
    else:
        items = cast(flat, item, format, native.item if native else None, answered, origin)
    offsets = offsets_of(array)
    owners = (np.searchsorted(offsets, [misfit.position for misfit in items.misfits], "right") - 1).tolist()
    moved = (replace(misfit, position=row) for misfit, row in zip(items.misfits, owners, strict=True))
    misfits, nulls = _per_cell(array, moved)
    lists = pa.ListArray.from_arrays(offsets, items.values, mask=nulls)
    # Parquet's writer refuses a null list that still spans items, and taking drops them.
    return Cast(
        lists.take(np.arange(len(lists))) if misfits else lists,
        misfits,
        np.searchsorted(offsets, items.nulled, "right") - 1,
    )


def _filled(array: pa.Array) -> pa.Array:
    return array.is_valid() if is_nested(array) else pc.not_equal(pc.utf8_trim_whitespace(array), "").fill_null(False)


def _lists_of_one(array: pa.Array) -> pa.Array:
    """XML cannot tell a list of one item from a single value."""
    filled = _filled(array)
    offsets = np.concatenate([[0], np.array(filled).cumsum()]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, array.filter(filled), mask=pc.invert(filled))


def _per_cell(array: pa.Array, misfits: Iterable[Misfit]) -> tuple[list[Misfit], pa.Array]:
    """One misfit for each cell, one that needs a plan if there is any, and which cells are to be null."""
    chosen: dict[int, Misfit] = {}
    for misfit in misfits:
        if misfit.position not in chosen or misfit.needs_plan > chosen[misfit.position].needs_plan:
            chosen[misfit.position] = misfit
    nulls = np.array(array.is_null())
    nulls[list(chosen)] = True
    return [chosen[position] for position in sorted(chosen)], pa.array(nulls)
