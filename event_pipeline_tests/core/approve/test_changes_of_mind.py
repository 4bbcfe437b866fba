"""Stored answers that are contradicted, and repairs of files that were read in different ways."""

from datetime import date
from decimal import Decimal

import pytest

from event_pipeline_tests.homes import TABLE, priced, sales, zipped


def questions(home, receipt):
    assert receipt.status == "held"
    return [question.id for question in home.plan(receipt.plan).questions]


def scale(home, name, content):
    home.approve(home.send(name, content).plan, answers={"price.scale": "scale"})


@pytest.fixture
def two_orders(home):
    """The first file was read day first, and the second month first."""
    home.approve(home.send("a.csv", "id,day\n1,03/04/2025\n").plan, answers={"day": "dmy"})
    home.approve(home.send("b.csv", "id,day\n2,03/24/2025\n3,05/06/2025\n").plan, answers={"day": "mdy"})
    return home


def test_a_remap_scales_only_the_files_that_were_scaled(home):
    home.load("dollars.csv", priced(0))
    scale(home, "cents.csv", priced(100, 100))
    before = home.column("price")

    home.approve(home.remap(TABLE, "acme", new={"price": "amount"}))

    assert (home.column("amount"), home.types()["amount"]) == (before, "decimal(18,2)")
    assert home.send("more cents.csv", priced(200, 100)).status == "loaded"
    assert home.column("amount") == before[:60] * 3


def test_a_remap_keeps_each_files_date_order(two_orders):
    two_orders.approve(two_orders.remap(TABLE, "acme", new={"day": "sold_on"}))

    assert two_orders.column("sold_on") == [date(2025, 4, 3), date(2025, 3, 24), date(2025, 5, 6)]
    assert questions(two_orders, two_orders.send("c.csv", "id,day\n4,07/08/2025\n")) == ["day"]


def test_an_answer_that_a_later_file_proves_wrong_can_be_put_right(two_orders):
    two_orders.approve(two_orders.remap(TABLE, "acme", answers={"day": "mdy"}))

    assert two_orders.column("day") == [date(2025, 3, 4), date(2025, 3, 24), date(2025, 5, 6)]


def test_a_merge_follows_the_column_through_a_swap(home):
    def places(first, step):
        cells = ([["Paris", "Rome", "Oslo"][n % 3], ["red", "blue"][n % 2]][::step] for n in range(60))
        return "id,city,kind\n" + "".join(f"{first + n},{a},{b}\n" for n, (a, b) in enumerate(cells))

    home.load("a.csv", places(0, 1))
    home.approve(home.send("b.csv", places(100, -1)).plan, answers={"city.swap": "swap"})
    home.approve(home.send("c.csv", "id,town\n900,Bern\n", partner="beta").plan, new=["town"])

    home.approve(home.merge(TABLE, "city", into="town"))

    assert set(home.column("town")) == {"Paris", "Rome", "Oslo", "Bern"}


def test_a_new_column_keeps_the_values_of_every_layout(home):
    home.approve(home.send("a.csv", "id,seat\n1,stalls\n").plan, skip=["seat"])
    home.load("b.csv", "id,seat,note\n2,14,x\n")

    home.approve(home.remap(TABLE, "acme", new=["seat"]))

    assert home.column("seat") == ["stalls", "14"]


def test_no_column_is_read_by_an_answer_that_another_contradicts(home):
    first = home.send("a.csv", "id,day,paid\n1,03/04/2025,03/04/2025\n")
    home.approve(first.plan, answers={"day": "dmy", "paid": "dmy"})

    held = home.send("b.csv", "id,day,paid\n2,03/24/2025,05/06/2025\n")
    home.approve(held.plan, answers={"day": "mdy", "paid": "mdy"})

    assert home.column("paid") == [date(2025, 4, 3), date(2025, 5, 6)]
    assert questions(home, home.send("c.csv", "id,day,paid\n3,07/08/2025,07/08/2025\n")) == ["day", "paid"]


def test_a_remembered_add_does_not_double_a_clear_correction(home):
    home.load("daily.csv", sales(1, 10))
    home.approve(home.send("daily.csv", sales(5, 10)).plan, answers={"resend": "add"})
    home.load("march.csv", sales(100, 20))

    assert home.send("march.csv", sales(100, 20).replace("\n", "\r\n")).status == "duplicate"
    assert questions(home, home.send("march.csv", sales(100, 20).replace(",3.25", ",3.75"))) == ["resend"]


def test_files_that_need_different_factors_do_not_share_a_plan(home):
    home.load("a.csv", priced(0))

    sent = [home.send(f"{n}.csv", priced(n * 100, factor)) for n, factor in enumerate((100, 1000, 100), start=1)]

    assert sent[0].plan == sent[2].plan != sent[1].plan


def test_a_mapping_that_comes_back_is_stored_again(home):
    home.load("0.csv", priced(0))
    for n, factor in enumerate((100, 1, 100), start=1):
        scale(home, f"{n}.csv", priced(n * 100, factor))

    assert home.send("4.csv", priced(400, 100)).status == "loaded"
    assert max(home.column("price")) == Decimal("49.25")


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["the same bytes", "the same rows"])
def test_a_snapshot_that_only_drops_a_member_takes_its_rows_out(home, newline):
    home.configure(tables={TABLE: {"mode": "snapshot"}})
    home.ingest(home.write("1.zip", zipped(a=sales(1, 2), b=sales(3, 2), c=sales(5, 2))), yes=True)
    fewer = zipped(a=sales(1, 2).replace("\n", newline), b=sales(3, 2).replace("\n", newline))

    receipts = home.ingest(home.write("2.zip", fewer))

    assert ([receipt.status for receipt in receipts], home.column("sale_id")) == (["duplicate"] * 2, [1, 2, 3, 4])


def test_a_rollback_can_take_an_upserts_key_back_from_text(home):
    home.configure(tables={TABLE: {"mode": "upsert", "key": ["ref"]}})
    home.load("a.csv", "ref,count\n1,1\n2,1\n")
    keys = home.column("_row_key")
    home.approve(home.send("b.csv", "ref,count\n1,2\nX2,2\nX3,2\n").plan, answers={"ref.strays": "text"})

    home.approve(home.rollback(TABLE, to=1))

    assert (home.column("ref"), home.column("count"), home.column("_row_key")) == ([1, 2], [1, 1], keys)


def test_even_one_row_without_the_key_is_held(home):
    home.configure(tables={TABLE: {"mode": "upsert", "key": ["sale_id"]}})
    home.load("a.csv", sales(1, 3))

    held = home.send("b.csv", sales(4, 1).replace("sale_id", "zzz"), yes=True)

    assert "No header fills sale_id" in held.reason
    home.approve(held.plan, map={"zzz": "sale_id"})
    assert home.column("sale_id") == [1, 2, 3, 4]


def test_a_rollback_does_not_bring_back_a_file_that_went_to_another_table(home):
    home.load("a.csv", sales(1, 2))
    home.load("b.csv", sales(3, 2, ",courier", ",Swift"))
    [held] = home.approve(home.rollback(TABLE, to=1))
    home.approve(held.plan, table="shop.other")

    home.approve(home.rollback(TABLE, to=2))

    assert (home.column("sale_id"), home.column("sale_id", "shop.other")) == ([1, 2], [3, 4])


def test_a_correction_may_come_under_any_name_that_the_rows_have_had(home):
    home.load("a.csv", sales(1, 10))
    assert home.send("b.csv", sales(1, 10)).status == "duplicate"

    assert home.send("b.csv", sales(1, 11)).status == "loaded"
    assert sorted(home.column("sale_id")) == list(range(1, 12))

    assert home.send("a.csv", sales(1, 12)).status == "loaded"
    assert sorted(home.column("sale_id")) == list(range(1, 13))


def test_the_next_delivery_under_the_name_of_a_duplicate_is_added(home):
    home.load("a.csv", sales(1, 10))
    home.send("latest.csv", sales(1, 10))

    assert home.send("latest.csv", sales(11, 10)).status == "loaded"
    assert sorted(home.column("sale_id")) == list(range(1, 21))
