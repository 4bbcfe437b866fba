"""Our fields among a table's, told by their ids: what other engines have done to them, and how to undo it."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

from pyiceberg.schema import Schema
from pyiceberg.types import DecimalType, IcebergType, MapType, NestedField

from event_pipeline.iceberg.errors import OutOfStep
from event_pipeline.iceberg.marks import OWN_SCHEMA, TEXT_TIMES
from event_pipeline.iceberg.trees import by_id, changed, children, mapped, only, walk, with_children

Fields = Sequence[NestedField]


@dataclass(frozen=True)
class Alteration:
    """A change to the columns that a write cannot go along with."""

    kind: Literal["renamed", "dropped", "retyped", "required"]
    path: tuple[str, ...]
    now: str = ""  # the new name or type

    def __str__(self) -> str:
        column = f'the column "{".".join(self.path)}"'
        return {
            "renamed": f'renamed {column} to "{self.now}"',
            "dropped": f"dropped {column}",
            "retyped": f"gave {column} the type {self.now}",
            "required": f"made {column} required",
        }[self.kind]


@dataclass(frozen=True)
class Restoration:
    schema: Schema
    own: Schema
    new_ids: dict[int, int]  # of the dropped fields, by their old ones
    set_aside: dict[int, str]  # the new names of others' fields that had taken one of ours


def alterations(own: Schema, stored: Schema) -> list[Alteration]:
    """Added fields, another order, wider decimals and comments are none."""
    found, now = list[Alteration](), by_id(stored.fields)

    def compare(fields: Fields, above: tuple[str, ...]) -> None:
        for field in fields:
            path, other = (*above, field.name), now.get(field.field_id)
            if other is None:
                found.append(Alteration("dropped", path))
                continue
            if other.name != field.name:
                found.append(Alteration("renamed", path, other.name))
            if not _holds(other.field_type, field.field_type):
                found.append(Alteration("retyped", path, str(other.field_type)))
            compare(children(field), path)

    compare(own.fields, ())
    return found + [Alteration("required", path) for path, field in _filled_by_us(stored.fields, own) if field.required]


def listing(own: Schema, text_times: Collection[int]) -> dict[str, str]:
    """The table's properties that say which fields are ours."""
    bare = Schema(*mapped(own.fields, lambda field: changed(field, doc=None)))
    return {OWN_SCHEMA: bare.model_dump_json(), TEXT_TIMES: json.dumps(sorted(text_times))}


def with_docs(own: Schema, stored: Schema) -> Schema:
    docs = {number: field.doc for number, field in by_id(stored.fields).items()}
    return Schema(*mapped(own.fields, lambda field: changed(field, doc=docs.get(field.field_id))))


def among_others(table: str, stored: Fields, before: Fields, after: Fields) -> list[NestedField]:
    """The table's fields once ours have gone from `before` to `after`, with other engines' work left in place."""
    old, new, now = ({field.field_id: field for field in fields} for fields in (before, after, stored))
    merged = {number: field for number, field in now.items() if number not in old}
    taken = {field.name.lower() for field in merged.values()}
    for number, field in new.items():
        if field.name.lower() in taken:
            raise OutOfStep(
                f'Another engine has added a column "{field.name}" to {table}, and a plan gives that name to one of '
                "ours, so nothing was written. Rename or drop it with that engine, and run the command again."
            )
        if number in now and children(field):
            field = with_children(field, among_others(table, *(children(each[number]) for each in (now, old, new))))
        elif number in now and _holds(now[number].field_type, field.field_type):
            field = changed(field, field_type=now[number].field_type)
        merged[number] = field
    is_reordered = [number for number in now if number in old] != list(old)
    leading, rest = (now, new) if is_reordered else (new, now)
    return [merged[number] for number in _interleaved(list(leading), list(rest)) if number in merged]


def restoration(own: Schema, stored: Schema, last_id: int, unused: Collection[int] = ()) -> Restoration:
    """Undoes every alteration. A renamed field keeps its id and so its values, and a dropped one comes back empty.

    Another's field that has one of our names is renamed, or dropped if it is among the `unused`.
    """
    ids, present = count(last_id + 1), by_id(stored.fields)
    new_ids = {number: next(ids) for number in by_id(own.fields) if number not in present}
    own = Schema(*mapped(own.fields, lambda each: changed(each, field_id=new_ids.get(each.field_id, each.field_id))))
    set_aside: dict[int, str] = {}

    def restored(ours: Fields, theirs: Fields) -> list[NestedField]:
        wanted, now = ({field.field_id: field for field in fields} for fields in (ours, theirs))
        names = {field.name.lower() for field in ours}
        taken, fields = names | {field.name.lower() for field in theirs}, dict(wanted)
        for number, field in now.items():
            if mine := wanted.get(number):
                if children(mine):
                    field = with_children(field, restored(children(mine), children(field)))
                kind = field.field_type if _holds(field.field_type, mine.field_type) else mine.field_type
                field = changed(field, name=mine.name, field_type=kind)
            elif field.name.lower() in names:
                if number in unused:
                    continue
                free = next(name for n in count(2) if (name := f"{field.name}_{n}").lower() not in taken)
                field, set_aside[number] = changed(field, name=free), free
                taken.add(free.lower())
            fields[number] = changed(field, required=False)
        return [fields[number] for number in _interleaved(list(now), list(wanted)) if number in fields]

    return Restoration(Schema(*restored(own.fields, stored.fields)), own, new_ids, set_aside)


def claimed(paths: Sequence[tuple[str, ...]], schemas: Sequence[Schema]) -> Schema:
    """Our fields in a table that does not list them yet: those of the first schema that has these paths in order."""
    wanted = set(paths)

    found = [[path for path, _ in walk(schema.fields) if path in wanted] for schema in schemas]
    best = max(range(len(schemas)), key=lambda place: (found[place] == list(paths), len(found[place])))
    fields = schemas[best].fields
    own = only(fields, {field.field_id for path, field in walk(fields) if path in wanted})
    return Schema(*mapped(own, lambda field: changed(field, required=False)))


def _filled_by_us(
    fields: Fields, own: Schema, above: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], NestedField]]:
    """With a value or a null. What lies inside another's field is not, and a map's keys are always required."""
    for field in fields:
        yield (path := (*above, field.name)), field
        if own.find_column_name(field.field_id) and not isinstance(field.field_type, MapType):
            yield from _filled_by_us(children(field), own, path)


def _holds(stored: IcebergType, ours: IcebergType) -> bool:
    if isinstance(stored, DecimalType) and isinstance(ours, DecimalType):
        return stored.scale == ours.scale and stored.precision >= ours.precision
    return stored == ours if ours.is_primitive else type(stored) is type(ours)


def _interleaved(leading: list[int], rest: list[int]) -> list[int]:
    """Each number that only `rest` has follows the one that it follows there."""
    known = set(leading)
    for place, number in enumerate(rest):
        if number not in known:
            leading.insert(leading.index(rest[place - 1]) + 1 if place else 0, number)
    return leading
