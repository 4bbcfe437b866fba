from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from event_pipeline.errors import PipelineError

BOOKINGS = "room,guest name,starts_at,fee\n" + "".join(
    f"R{n % 3},Ann Lee{n},2025-05-{10 + n} 20:00,{40 + n}.50\n" for n in range(12)
)
RANGES = "room,guest name,slot,fee\nR1,Bo Ek,2025-05-20 22:00-23:30,41.50\nR2,Cy Oz,2025-05-31 23:30-01:00,42.50\n"


def approved(home, content, name="a.csv", **edits):
    held = home.send(name, content)
    [receipt] = home.approve(held.plan, **edits)
    assert receipt.status == "loaded", receipt.reason
    return receipt


def test_a_range_is_proposed_where_only_its_start_could_fill_a_column(home):
    home.load("first.csv", BOOKINGS)

    approved(home, RANGES)
    home.load("later.csv", RANGES.replace("2025-05-20", "2025-06-20").replace("2025-05-31", "2025-12-31"))

    assert home.column("starts_at")[12:14] == [datetime(2025, 5, 20, 22), datetime(2025, 5, 31, 23, 30)]
    assert home.column("slot_end")[12:] == [
        datetime(2025, 5, 20, 23, 30),
        datetime(2025, 6, 1, 1),
        datetime(2025, 6, 20, 23, 30),
        datetime(2026, 1, 1, 1),
    ]


def test_unattended_a_range_loads_as_written(home):
    home.load("first.csv", BOOKINGS)
    home.load("a.csv", RANGES)

    assert home.column("slot")[-1] == "2025-05-31 23:30-01:00"
    assert "slot_end" not in home.types()


@pytest.mark.parametrize(
    ("cell", "start", "end"),
    [
        ("31/05/2025 23:30 - 24:00", datetime(2025, 5, 31, 23, 30), datetime(2025, 6, 1)),
        ("2025-05-20 11:00 PM to 1:15 AM", datetime(2025, 5, 20, 23), datetime(2025, 5, 21, 1, 15)),
        ("2025-05-20T22:00/2025-05-22T08:00", datetime(2025, 5, 20, 22), datetime(2025, 5, 22, 8)),
        ("2025-05-20 – 2025-05-23", date(2025, 5, 20), date(2025, 5, 23)),
    ],
)
def test_spellings_of_a_range(home, cell, start, end):
    approved(home, f"room,slot\nR1,{cell}\nR2,\n", transforms={"slot": "range"})

    assert (home.column("slot"), home.column("slot_end")) == ([start, None], [end, None])


def test_a_range_across_a_clock_change_ends_at_the_local_time(home):
    zones = [f"{header}: zone Europe/Paris" for header in ("slot", "slot end")]
    approved(home, "room,slot\nR1,2025-03-29 23:00-04:00\n", transforms=["slot: range", *zones])

    [row] = home.rows()
    assert (row["slot"], row["slot_end"]) == (
        datetime(2025, 3, 29, 22, tzinfo=UTC),
        datetime(2025, 3, 30, 2, tzinfo=UTC),
    )


def test_a_date_beside_a_time_is_proposed_as_one_timestamp(home):
    home.load("first.csv", BOOKINGS)

    receipt = approved(home, "room,guest name,start date,start time,fee\nR1,Bo Ek,2025-05-20,21:15,41.50\n")

    assert home.column("starts_at")[-1] == datetime(2025, 5, 20, 21, 15)
    assert receipt.mapping["start time"] == "starts_at"
    assert len(home.types()) == 4


def test_a_join_is_offered_but_not_chosen(home):
    home.load("first.csv", BOOKINGS)
    held = home.send("a.csv", "room,first name,last name,starts_at,fee\nR1,Bo,Ek,2025-05-20 20:00,41.50\nR1,,Oz,,\n")
    plan = home.plan(held.plan)
    assert any("first name: join 'last name'" in note.replace("'\"'\"'", "'") for note in plan.notes)
    assert not any(column.transform for column in plan.columns)

    home.approve(held.plan, transforms={"first name": "join 'last name'"}, map={"first name": "guest_name"})

    assert home.column("guest_name")[-2:] == ["Bo Ek", "Oz"]


def test_a_split_loses_nothing(home):
    approved(home, "ref,who\n1,Ann van Lee\n2,Bo\n", transforms={"who": "split ' ' given family"})

    assert (home.column("given"), home.column("family")) == (["Ann", "Bo"], ["van Lee", None])


def test_a_factor_is_exact_and_what_it_cannot_multiply_is_quarantined(home):
    approved(home, "ref;cost\n1;1.999,5\n2;7\n", transforms={"cost": "divide 100"})
    receipt = home.load("b.csv", "ref;cost\n3;12\n4;€5\n")

    assert home.column("cost") == [Decimal("19.995"), Decimal("0.07"), Decimal("0.12")]
    assert (receipt.rows.quarantined, home.quarantined()[0]["raw"]) == (1, "4;€5")


def test_a_value_map_leaves_other_values_alone(home):
    approved(home, "ref,plan\n1,Subscriber\n2,Staff\n3,\n", transforms={"plan": "values Subscriber=member"})

    assert home.column("plan") == ["member", "Staff", None]


def test_a_constant_from_the_path_makes_equal_bytes_different_rows(home):
    approved(home, "ref,count\nA,1\n", "region=north/a.csv", transforms={"region": "from_path /region={}/"})
    home.load("region=south/a.csv", "ref,count\nA,1\n")

    assert home.column("region") == ["north", "south"]
    assert home.send("region=south/copy.csv", "ref,count\nA,1\n").status == "duplicate"
    assert "its path does not have the form" in home.send("elsewhere.csv", "ref,count\nB,1\n").reason


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cost: cube", "is not a transform"),
        ("cost: divide 3", "would round"),
        ("cost: multiply lots", "should be written as"),
        ("price: multiply 2", 'no header "price"'),
        ("cost: zone Mars/Olympus", "not a time zone"),
        ("cost: zone UTC", "no dates with times"),
        ("cost: split , ref other", "has such a header"),
    ],
)
def test_a_mistaken_transform_is_explained(home, text, message):
    held = home.send("a.csv", "ref,cost\nA,1\n")

    with pytest.raises(PipelineError, match=message):
        home.approve(held.plan, transforms=[text])
