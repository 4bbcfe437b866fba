"""Reads GTFS-realtime messages."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from event_pipeline.errors import PipelineError, UnreadableFile, install_step
from event_pipeline.processors.base import Reader, Row
from event_pipeline.processors.gtfs_records import flattened, possible_names

# The entity's field for each kind, and the list in it whose items become the rows.
_READ = {
    "trip_updates": ("trip_update", "stop_time_update"),
    "vehicles": ("vehicle", None),
    "alerts": ("alert", "informed_entity"),
}
_KINDS = {field: kind for kind, (field, _) in _READ.items()} | {
    "shape": "shapes",
    "stop": "stops",
    "trip_modifications": "trip_modifications",
}
Kind = Literal["trip_updates", "vehicles", "alerts", "shapes", "stops", "trip_modifications", "unknown"]


class GtfsRealtime(Reader):
    name = "gtfs_realtime"
    description = "GTFS-realtime trip updates, vehicles and alerts, as flat rows."
    version = "1"
    files = ("*.pb", "*.pbf")

    entity: Literal["all", "trip_updates", "vehicles", "alerts"] = Field("all", description="The kind to read.")
    ignore: tuple[Kind, ...] = Field((), description="Kinds to leave out. Any other that is not read fails its file.")

    def prepare(self) -> None:
        try:
            import google.transit.gtfs_realtime_pb2  # noqa: F401
        except ImportError:
            raise PipelineError(f"The gtfs_realtime reader needs the gtfs extra. {install_step('gtfs')}") from None

    def read(self, path: Path, name: str) -> Iterator[Row]:
        message = _parsed(path)
        wanted = [kind for kind in _READ if self.entity in ("all", kind) and kind not in self.ignore]
        found = Counter(kind for entity in message.entity for kind in _kinds(entity))
        if others := [kind for kind in found if kind not in (*wanted, *self.ignore)]:
            raise UnreadableFile(
                f"it holds entities that would be lost ({', '.join(f'{kind}: {found[kind]:,}' for kind in others)}). "
                f"Choose another `entity`, or give the reader the property `ignore: [{', '.join(others)}]`."
            )
        header = _blank_row(wanted) | flattened(message.header, "feed_")
        for entity in message.entity:
            common = header | {"entity_id": entity.id, "is_deleted": entity.is_deleted}
            if not (kinds := _kinds(entity)):
                yield common
            for kind in kinds:
                if kind in wanted:
                    yield from (common | {"entity_kind": _READ[kind][0]} | row for row in _rows(entity, kind))


def _parsed(path: Path) -> Any:
    from google.protobuf.message import DecodeError
    from google.transit.gtfs_realtime_pb2 import FeedMessage

    try:
        message = FeedMessage.FromString(path.read_bytes())
    except DecodeError:
        raise UnreadableFile("it is not a GTFS-realtime message, or is cut short. Fetch it again.") from None
    if missing := message.FindInitializationErrors():
        raise UnreadableFile(f"it is not a whole GTFS-realtime message: {missing[0]} is missing. Fetch it again.")
    return message


def _blank_row(kinds: list[str]) -> dict[str, None]:
    """Every message has one layout, or a field that first appears could be matched to one that has gone."""
    from google.transit.gtfs_realtime_pb2 import FeedEntity, FeedHeader

    names = [*possible_names(FeedHeader.DESCRIPTOR, "feed_"), "entity_id", "entity_kind", "is_deleted"]
    for field, items in (_READ[kind] for kind in kinds):
        names += possible_names(FeedEntity.DESCRIPTOR.fields_by_name[field].message_type, rows_from=items)
    return dict.fromkeys(names)


def _kinds(entity: Any) -> list[str]:
    """A deletion needs no body, and then has no kind."""
    kinds = [_KINDS.get(field.name, "unknown") for field, _ in entity.ListFields() if field.message_type]
    return kinds or ([] if entity.is_deleted else ["unknown"])


def _rows(entity: Any, kind: str) -> list[dict[str, Any]]:
    field, items = _READ[kind]
    body = getattr(entity, field)
    try:
        shared = flattened(body, without=items)
        return [shared | flattened(item) for item in (getattr(body, items) if items else ())] or [shared]
    except UnreadableFile as error:
        raise UnreadableFile(f'in entity "{entity.id}", {error}') from None
