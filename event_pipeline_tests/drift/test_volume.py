import random
from decimal import Decimal

import pyarrow as pa
import pytest

from event_pipeline.drift.amounts import Amounts
from event_pipeline.drift.volume import Delivery, History, Total

STEADY = [100, 120, 90, 105, 80]
WEEK = [100, 110, 90, 105, 95, 10, 8]


def delivery(rows, mean=20, name="day", layout="a"):
    return Delivery(name, frozenset([layout]), rows, {"price": Total(rows * mean, rows)} if rows else {})


def odd(before, now):
    history = History()
    for each in before:
        history.add(each if isinstance(each, Delivery) else delivery(each))
    return [each.column or "rows" for each in history.outliers(now if isinstance(now, Delivery) else delivery(now))]


@pytest.mark.parametrize(
    ("before", "now"),
    [
        (STEADY, 8),
        (STEADY, 12),
        (STEADY, 800),
        (STEADY, 0),
        ([10] * 5, 1),
        ([1] * 5, 10),
        (WEEK * 3, 1000),
        ([100] * 9 + [1000] * 8, 100),
        ([100] * 5 + [10] + [100] * 7, 10),
    ],
)
def test_a_row_count_far_out_of_line_is_found(before, now):
    assert odd(before, now) == ["rows"]


@pytest.mark.parametrize(
    ("before", "now"),
    [
        (STEADY[:4], 1),
        (STEADY, 30),
        (STEADY, 400),
        ([5] * 5, 1),
        ([10, 500, 40, 2000, 150], 50_000),
        ([*STEADY, 10], 12),
        ([*STEADY, 10], 100),
        (WEEK * 3 + WEEK[:5], 9),
        (([100] * 29 + [3000]) * 2 + [100] * 29, 3000),
    ],
)
def test_what_is_in_line(before, now):
    assert odd(before, now) == []


def test_each_stream_has_its_own_usual_size():
    both = [each for n in range(6) for each in (delivery(1000, name=f"big-{n}"), delivery(100, name=f"small-{n}"))]
    assert odd(both, delivery(100, name="big-7")) == odd(both, delivery(1000, name="small-7")) == ["rows"]
    assert odd(both, delivery(100, name="small-7")) == []


def test_a_young_stream_is_compared_with_the_others_until_it_has_been_accepted():
    rare = delivery(10, name="rare", layout="b")
    assert odd(STEADY, rare) == ["rows"]
    assert odd([rare, *STEADY * 4], rare) == []


@pytest.mark.parametrize("mean", [0, 2, 200])
def test_a_total_is_found_where_the_rows_are_as_usual(mean):
    assert odd(STEADY, delivery(100, mean)) == ["price"]
    assert odd([delivery(100, each) for each in (3, 90, 20, 700, 8)], delivery(100, mean)) == []


def totals(name, values):
    amounts = Amounts()
    amounts.add({name: pa.array(values)})
    return amounts.finish()


@pytest.mark.parametrize(
    "values",
    [
        list(range(500, 900, 7)),
        random.Random(1).sample(range(50), 50),
        [2019, 2024, 1998, 2024, 2001, 2020],
        [-0.12765, 0.0312, -0.2204, 0.10443, -0.0871],
        [1.5, float("nan"), 2.5, 3.5, 4.5],
        [12.5, 8.25],
        list("abcde"),
    ],
)
def test_what_is_no_amount(values):
    assert totals("value", values) == {}


def test_amounts_are_added_up_whatever_their_signs():
    assert totals("value", [Decimal("7.50"), Decimal("-7.50"), None] * 3) == {"value": Total(45, 6)}
    assert totals("value", [2**62, 1, 2**62] * 2) == {"value": Total(2.0**64, 6)}
    assert totals("customer_id", [700, 3, 41] * 2) == {}
