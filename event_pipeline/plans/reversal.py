"""The changes that take a table's columns back to those of an earlier version."""

from collections.abc import Iterator, Mapping, Sequence

from event_pipeline.schema.changes import Change, DropColumn, RenameColumn, apply_changes, in_order
from event_pipeline.schema.ddl import diff_columns
from event_pipeline.schema.names import column_name
from event_pipeline.schema.types import Column


def reversal(now: Sequence[Column], then: Sequence[Column], fates: Mapping[str, str | None]) -> tuple[Change, ...]:
    """`fates` gives what each earlier column is called now. One that lives on keeps its values and its field id."""
    places = {column.name: place for place, column in enumerate(now)}
    kept = {old: new for old, new in fates.items() if new}
    for column in then:
        # One that was dropped and made again serves too, if it stands in the right place.
        if column.name not in kept and column.name in places.keys() - kept.values():
            order = [places[name] for each in then if (name := (kept | {column.name: column.name}).get(each.name))]
            kept |= {column.name: column.name} if order == sorted(order) else {}
    changes: list[Change] = [DropColumn(name=name) for name in places if name not in kept.values()]
    changes += _renames({new: old for old, new in kept.items() if new != old}, {*places, *fates})
    changes += diff_columns(apply_changes(now, changes), then)
    return tuple(in_order(now, changes, [column.name for column in then]))


def _renames(wanted: dict[str, str], taken: set[str]) -> Iterator[RenameColumn]:
    """In an order in which each name is free. Columns that have swapped names go by way of a spare one."""
    while wanted:
        name = next((name for name in wanted if wanted[name] not in wanted), None)
        if name is None:
            name = next(iter(wanted))
            spare = column_name(f"{name} renamed", taken)
            wanted[spare], wanted[name] = wanted[name], spare
            yield RenameColumn(name=name, new_name=spare)
            del wanted[name]
        else:
            yield RenameColumn(name=name, new_name=wanted.pop(name))
