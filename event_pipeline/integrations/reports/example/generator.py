"""Makes up each region's files, the same on every run."""

import csv
import random
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from pathlib import Path

FIRST_DAY = date(2026, 3, 2)
PRICES = {"Tent": 189.0, "Backpack": 74.5, "Sleeping bag": 96.0, "Camp stove": 48.9, "Head torch": 21.5, "Flask": 17.25}
# Each region's share of trade, its share of pleased customers, and its headers for sales and for reviews.
REGIONS = {
    "North": (1.0, 0.8, "transaction_id,region,sold_on,product,units,unit_price", "review_id,region,product,review"),
    "South": (
        1.3,
        0.6,
        "Transaction ID,Region,Sale Date,Product,Quantity,Unit Price",
        "Review ID,Region,Product,Comment",
    ),
    "East": (0.7, 0.3, "TransactionNo,Territory,SoldOn,Item,Qty,UnitPrice", "ReviewNo,Territory,Item,Feedback"),
    "West": (
        0.9,
        0.7,
        "txn_id,region,sale_date,product_name,units_sold,price",
        "review_id,region,product_name,comment",
    ),
    "Islands": (0.3, 0.9, "TRANSACTION_ID,REGION,SOLD_ON,ITEM,QTY,UNIT_PRICE", "REVIEW_ID,REGION,ITEM,REVIEW"),
}
_PRAISE = (
    "I love this {}, it works perfectly.",
    "Excellent {}, and it arrived a day early.",
    "The best {} I have owned. Great value.",
    "Light, sturdy and well made. A wonderful {}.",
)
_COMPLAINTS = (
    "The {} broke on the first trip. Terrible.",
    "A poor {}, and the delivery was late.",
    "Disappointing {}. I want my money back.",
    "This {} is flimsy and badly made.",
)


def write_week(inbox: Path, region: str, week: int) -> list[Path]:
    """One file of sales and one of reviews."""
    trade, pleased, sales_headers, review_headers = REGIONS[region]
    chance = random.Random(f"{region} {week}")
    first_id = 100_000 + week * 10_000 + list(REGIONS).index(region) * 1_000
    sales, reviews = [], []
    for number in range(first_id, first_id + round(120 * trade)):
        product = chance.choice(list(PRICES))
        day = FIRST_DAY + timedelta(weeks=week - 1, days=chance.randrange(7))
        price = PRICES[product] * chance.choice((1, 1, 1, 0.9, 0.8))
        sales.append((f"T{number}", region, day, product, chance.randint(1, 5), f"{price:.2f}"))
        if number % 3 == 0:
            text = chance.choice(_PRAISE if chance.random() < pleased else _COMPLAINTS).format(product.lower())
            reviews.append((f"R{number}", region, product, "" if chance.random() < 0.1 else text))
    return [
        _write(inbox / "sales" / region / f"week_{week}.csv", sales_headers, sales),
        _write(inbox / "reviews" / region / f"week_{week}.csv", review_headers, reviews),
    ]


def columns_meant(headers: Sequence[str]) -> dict[str, str]:
    """Every region keeps the same order, and North's headers are the columns' names."""
    for _, _, *layouts in REGIONS.values():
        for own, usual in zip(layouts, REGIONS["North"][2:], strict=True):
            if set(own.split(",")) == set(headers):
                return dict(zip(own.split(","), usual.split(","), strict=True))
    return {}


def _write(path: Path, headers: str, rows: Iterable[Sequence[object]]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([headers.split(","), *rows])
    return path
