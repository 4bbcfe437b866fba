from datetime import UTC, date, datetime

import pytest
from google.protobuf.json_format import ParseDict
from google.transit.gtfs_realtime_pb2 import FeedMessage

NOON = datetime(2025, 3, 14, 12, tzinfo=UTC)
SECONDS = int(NOON.timestamp())
TRIP = {"trip_id": "007", "route_id": "A", "start_date": "20250314", "start_time": "25:10:00"}
STOPS = [
    {"stop_sequence": 0, "stop_id": "S1", "arrival": {"delay": 0, "time": SECONDS}},
    {"stop_id": "S2", "schedule_relationship": "SKIPPED"},
]
UPDATE = {"id": "u", "trip_update": {"trip": TRIP, "stop_time_update": STOPS}}
CANCELLED = {"id": "c", "trip_update": {"trip": {"trip_id": "T2", "schedule_relationship": "CANCELED"}}}
POSITION = {"latitude": 51.5074, "longitude": -0.1278}
VEHICLE = {"id": "v", "vehicle": {"position": POSITION, "vehicle": {"id": "bus"}, "timestamp": SECONDS}}
TEXTS = [{"text": "Closed", "language": "en"}, {"text": "Fermé", "language": "fr"}]
ALERT = {
    "id": "a",
    "alert": {
        "active_period": [{"start": SECONDS}],
        "informed_entity": [{"route_id": "A", "trip": {"trip_id": "T1", "route_id": "B"}}, {"stop_id": "S1"}],
        "effect": "DETOUR",
        "header_text": {"translation": TEXTS},
    },
}


def message(*entities):
    header = {"gtfs_realtime_version": "2.0", "timestamp": SECONDS}
    return ParseDict({"header": header, "entity": list(entities)}, FeedMessage()).SerializeToString()


def attach(home, **properties):
    home.configure(processors={"gtfs_realtime": {"feed": "inbox", "properties": properties}})


def test_trip_updates_have_a_row_for_each_stop_and_unset_is_not_zero(home):
    attach(home, entity="trip_updates")
    home.load("a.pb", message(UPDATE, CANCELLED, {"id": "gone", "is_deleted": True}))
    assert home.column("trip_id") == ["007", "007", "T2", None]
    assert home.column("arrival_delay") == home.column("stop_sequence") == [0, None, None, None]
    assert home.column("stop_schedule_relationship") == [None, "SKIPPED", None, None]
    assert home.column("trip_schedule_relationship") == [None, None, "CANCELED", None]
    assert home.column("is_deleted") == [False, False, False, True]
    first = home.rows()[0]
    assert (first["arrival_time"], first["feed_timestamp"]) == (NOON, NOON)
    assert (first["start_date"], first["start_time"]) == (date(2025, 3, 14), "25:10:00")


def test_by_default_every_kind_is_read(home):
    attach(home)
    home.load("a.pb", message(VEHICLE, ALERT, CANCELLED))
    assert home.column("entity_kind") == ["vehicle", "alert", "alert", "trip_update"]
    vehicle, alert, other, _ = home.rows()
    assert (float(vehicle["latitude"]), vehicle["vehicle_id"], vehicle["measured_at"]) == (51.5074, "bus", NOON)
    assert (alert["route_id"], alert["trip_route_id"], alert["trip_id"], other["stop_id"]) == ("A", "B", "T1", "S1")
    assert (alert["effect"], alert["header_text"], alert["active_period"]) == ("DETOUR", "Closed", [{"start": NOON}])
    assert alert["translations"] == [{"field": "header_text", **each} for each in TEXTS]


def test_a_later_message_may_set_other_fields(home):
    attach(home)
    home.load("a.pb", message({"id": "1", "trip_update": {"trip": {"trip_id": "12"}, "stop_time_update": STOPS[:1]}}))
    later = [{"stop_id": "S3", "departure": {"delay": 60, "time": SECONDS}}]
    columns = list(home.types())
    receipt = home.send("b.pb", message({"id": "u", "trip_update": {"trip": TRIP, "stop_time_update": later}}))
    home.approve(receipt.plan)
    assert list(home.types()) == columns and home.column("departure_time") == [None, NOON]
    assert home.column("trip_id") == ["12", "007"] and not home.quarantined()
    assert (home.column("arrival_delay"), home.column("departure_delay")) == ([0, None], [None, 60])


def test_other_kinds_are_left_out_only_when_named(home):
    attach(home, entity="vehicles")
    receipt = home.send("a.pb", message(VEHICLE, ALERT))
    assert receipt.status == "failed" and "ignore: [alerts]" in receipt.reason
    attach(home, entity="vehicles", ignore=["alerts"])
    home.load("b.pb", message(VEHICLE, ALERT))
    assert home.column("entity_id") == ["v"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (message(UPDATE)[:-3], "cut short"),
        (b"\x78\x01", "header is missing"),
        (message({"id": "v", "vehicle": {"timestamp": SECONDS * 1000}}), "seconds since 1970"),
        (message({"id": "s", "shape": {"shape_id": "1"}}), "shapes: 1"),
    ],
    ids=["cut", "foreign", "milliseconds", "shape"],
)
def test_a_bad_message_fails_alone(home, content, cause):
    attach(home)
    receipts = home.ingest(home.write("a.pb", content), home.write("b.pb", message(VEHICLE)), yes=True)
    assert [receipt.status for receipt in receipts] == ["failed", "loaded"] and cause in receipts[0].reason
