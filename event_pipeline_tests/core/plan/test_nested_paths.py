import json

import pytest

from event_pipeline.errors import PipelineError

CITIES = ["Leeds", "Lyon", "Porto", "Graz", "Turin", "Ghent"]
FLAT = "ref,city,weight\n" + "".join(f"R{n},{city},{n + 1}.5\n" for n, city in enumerate(CITIES))


def lines(first, **more):
    records = (
        {"ref": f"R{first + n}", "depot": {"city": city, **more}, "boxes": [{"weight": n + 2.5}, {"weight": 9.5}]}
        for n, city in enumerate(CITIES)
    )
    return "".join(f"{json.dumps(record)}\n" for record in records)


@pytest.fixture
def shared(home):
    home.load("flat.csv", FLAT)
    held = home.send("a.jsonl", lines(10), partner="beta")
    home.approve(held.plan)
    return home


def test_a_nested_feed_is_offered_the_flat_tables_columns(shared):
    assert shared.column("city") == CITIES * 2
    assert float(shared.rows()[6]["weight"]) == 2.5
    assert list(shared.types()) == ["ref", "city", "weight", "boxes"]
    assert len(shared.rows()[6]["boxes"]) == 2


def test_the_paths_are_part_of_the_stored_mapping(shared):
    receipt = shared.send("b.jsonl", lines(20), partner="beta")

    assert (receipt.status, receipt.mapping["depot.city"], shared.column("city")) == ("loaded", "city", CITIES * 3)


def test_a_new_field_of_a_spread_struct_is_not_lost(shared):
    held = shared.send("b.jsonl", lines(20, gate="G7"), partner="beta")
    assert held.status == "held"

    shared.approve(held.plan)

    assert shared.column("depot_gate")[-1] == "G7"


def test_a_reviewer_can_name_any_path(home):
    held = home.send("a.jsonl", lines(10))
    with pytest.raises(PipelineError, match="gives no value"):
        home.approve(held.plan, new={"boxes[1].wait": "second"})

    home.approve(held.plan, new={"boxes[1].weight": "second"}, skip=["boxes"])

    assert [float(weight) for weight in home.column("second")] == [9.5] * 6


def test_a_path_is_followed_whatever_its_case(shared):
    receipt = shared.send("b.jsonl", lines(20).replace('"city"', '"City"'), partner="beta")

    assert (receipt.status, shared.column("city")) == ("loaded", CITIES * 3)


def test_a_later_list_of_less_depth_is_not_reshaped(home):
    home.load("1.json", '[{"place": "path", "points": [[12, 51], [13, 52]]}, {"place": "lane", "points": [[1, 5]]}]')
    home.send("2.json", '[{"place": "gate", "points": [12, 51]}, {"place": "road", "points": []}]', yes=True)
    assert [[12], [51]] not in home.column("points") and home.column("place") == ["path", "lane", "road"]
    assert "lists of lists" in home.quarantined()[0]["reason"]
