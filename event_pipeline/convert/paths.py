"""Finds and follows paths into structs and lists."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.schema.names import header_key
from event_pipeline.schema.types import ColumnType
from event_pipeline.values.arrow import is_list
from event_pipeline.values.nested import fields_of, offsets_of

Steps = tuple[str | int, ...]


def leaves(cells: pa.Array, into_lists: bool, above: Steps = ()) -> Iterator[tuple[Steps, pa.Array]]:
    """Everything that is not a struct, so that together they hold every value. Then each list's first item."""
    if pa.types.is_struct(cells.type):
        for name, field in fields_of(cells).items():
            yield from leaves(field, into_lists, (*above, name))
        return
    yield above, cells
    if into_lists and is_list(cells.type):
        yield from leaves(follow(cells, [0]), into_lists, (*above, 0))


def follow(cells: pa.Array, steps: Sequence[str | int]) -> pa.Array:
    """Null where the path leads nowhere. A single value counts as a list of one."""
    for step in steps:
        if isinstance(step, str) and pa.types.is_struct(cells.type) and (places := _places(cells.type.names, step)):
            cells = pc.struct_field(cells, places[:1])
        elif isinstance(step, int) and is_list(cells.type):
            offsets = offsets_of(cells)
            items = offsets[:-1] + step
            cells = cells.flatten().take(pa.array(items, mask=items >= offsets[1:]))
        elif step != 0:
            return pa.nulls(len(cells), pa.string())
    return cells


def native_at(native: ColumnType | None, steps: Sequence[str | int]) -> ColumnType | None:
    for step in steps:
        if native and isinstance(step, str):
            places = _places([field.name for field in native.fields], step)
            native = native.fields[places[0]].type if places else None
        elif native:
            native = native.item or native
    return native


def steps_key(steps: Steps) -> Steps:
    """The same whatever the fields' case or spacing."""
    return tuple(header_key(step) if isinstance(step, str) else step for step in steps)


def _places(names: Sequence[str], wanted: str) -> list[int]:
    """Of the fields that go by this name, the exact spelling first."""
    alike = [place for place, name in enumerate(names) if header_key(name) == header_key(wanted)]
    return sorted(alike, key=lambda place: names[place] != wanted)
