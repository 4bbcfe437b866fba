import shutil
from decimal import Decimal

from event_pipeline_tests.matching.tables import ORDERS_EXAMPLE

FEEDS = ORDERS_EXAMPLE / "feeds"
ORDERS = "sales.orders"


def send(home, name, **options):
    path = FEEDS / name
    return home.send(name, path.read_bytes(), table=None, partner=path.parent.name, **options)


def test_another_subject_needs_only_its_prompts(home):
    shutil.copytree(ORDERS_EXAMPLE / "prompts", home.path / "prompts")
    assert send(home, "harbour_store/orders.csv", yes=True).table == ORDERS
    assert list(home.types(ORDERS)) == [
        "order_id", "order_date", "customer_id", "sku", "product_name", "quantity", "unit_price", "currency",
    ]  # fmt: skip
    assert send(home, "marktplatz/bestellungen.csv").status == "loaded"
    held = send(home, "corner_shop/sales.csv")
    assert (held.status, held.table) == ("held", ORDERS)
    assert [column.source for column in home.plan(held.plan).columns if column.decision != "map"] == ["wholesale_price"]
    home.approve(held.plan, new=["wholesale_price"])

    rows = {row["order_id"]: row for row in home.rows(ORDERS)}
    assert len(rows) == 21
    assert (rows[88203]["product_name"], rows[88203]["unit_price"]) == ("Wool rug", Decimal("58.50"))
    assert (rows[903]["unit_price"], rows[903]["wholesale_price"]) == (None, Decimal("11.30"))


def test_without_its_prompts_the_example_captures_nothing(home):
    assert send(home, "harbour_store/orders.csv", yes=True).table == "feeds.orders"
