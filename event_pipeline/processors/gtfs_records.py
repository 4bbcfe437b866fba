"""Turns a part of a GTFS-realtime message into named values. A field that was not set is left out."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime
from typing import Any

import numpy as np

from event_pipeline.errors import UnreadableFile

_TRANSLATED = "TranslatedString"
_DATETIMES = frozenset({"timestamp", "time", "scheduled_time", "start", "end"})
# By default a nested field is named PARENT_FIELD.
_PREFIXES = {"trip": "", "position": "", "stop_time_properties": ""}
_RENAMED = {
    ("TripDescriptor", "schedule_relationship"): "trip_schedule_relationship",
    ("StopTimeUpdate", "schedule_relationship"): "stop_schedule_relationship",
    ("TripUpdate", "delay"): "trip_delay",
    ("TripUpdate", "timestamp"): "measured_at",
    ("VehiclePosition", "timestamp"): "measured_at",
    ("FeedHeader", "feed_version"): "version",
}


def flattened(message: Any, prefix: str = "", without: str | None = None) -> dict[str, Any]:
    record: dict[str, Any] = {}
    owner = message.DESCRIPTOR.name
    for field, value in message.ListFields():
        if field.name == without or field.is_extension:
            continue
        name = _name(owner, field, prefix)
        if not field.message_type:
            record[name] = _plain(field, value, name)
        elif field.is_repeated:
            record[name] = [flattened(item) for item in value]
        elif field.message_type.name == _TRANSLATED:
            texts = [flattened(each) for each in value.translation]
            record[name] = texts[0]["text"] if texts else None
            if len(texts) > 1:
                record.setdefault("translations", []).extend({"field": name, **each} for each in texts)
        else:
            record |= flattened(value, prefix + _inner_prefix(owner, field))
    return record


def possible_names(descriptor: Any, prefix: str = "", rows_from: str | None = None) -> Iterator[str]:
    """All that `flattened` can give for such a message, and for the items of its list `rows_from`."""
    for field in descriptor.fields:
        if field.name == rows_from:
            yield from possible_names(field.message_type)
        elif not field.message_type or field.is_repeated:
            yield _name(descriptor.name, field, prefix)
        elif field.message_type.name == _TRANSLATED:
            yield from (_name(descriptor.name, field, prefix), "translations")
        else:
            yield from possible_names(field.message_type, prefix + _inner_prefix(descriptor.name, field))


def _name(owner: str, field: Any, prefix: str) -> str:
    return (prefix + _RENAMED.get((owner, field.name), field.name)).replace("trip_trip_", "trip_")


def _inner_prefix(owner: str, field: Any) -> str:
    # An alert's selector has a route and a direction of its own, beside those of its trip.
    return "trip_" if owner == "EntitySelector" else _PREFIXES.get(field.name, f"{field.name}_")


def _plain(field: Any, value: Any, name: str) -> Any:
    if field.enum_type:
        return field.enum_type.values_by_number[value].name
    if field.type == field.TYPE_FLOAT:
        return float(str(np.float32(value)))  # 51.5074, not 51.50740051269531
    if isinstance(value, bytes):
        raise UnreadableFile(f"{name} is not UTF-8 text. Tell the feed's publisher.")
    try:
        if field.name in _DATETIMES:
            return datetime.fromtimestamp(value, UTC)
        if field.name == "start_date" and re.fullmatch(r"\d{8}", value):
            return date.fromisoformat(value)
    except (ValueError, OverflowError, OSError):
        form = "a time in seconds since 1970" if field.name in _DATETIMES else "a date"
        raise UnreadableFile(f"{name} is {value}, which is not {form}. Tell the feed's publisher.") from None
    return value
