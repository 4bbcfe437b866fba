import random
from datetime import datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from event_pipeline.drift.detection import find_drift
from event_pipeline.drift.findings import Compared
from event_pipeline.schema.sketch import Sketch, blend
from event_pipeline.values.spelling import sketch_of

PRICES = [12.5, 8.99, 20.0, 15.25, 9.5, 30.0, 11.75, 18.4, 22.1, 14.0]
CENTS = [round(price * 100) for price in PRICES]


def sketch(values):
    return values if isinstance(values, Sketch) else sketch_of(pa.array(list(values)))


def drift(own=True, **columns):
    """Each column is (before, now)."""
    return find_drift([Compared(name, name, sketch(now), sketch(old), own) for name, (old, now) in columns.items()])


def words(**counts):
    return [word for word, count in counts.items() for _ in range(count)]


def amounts(seed, low, high, count=40):
    chance = random.Random(seed)
    return [round(chance.uniform(low, high), 2) for _ in range(count)]


def days(year, month=1, minutes=0):
    return [datetime(year, month, 1) + timedelta(days=n, minutes=minutes) for n in range(20)]


@pytest.mark.parametrize("own", [True, False])
@pytest.mark.parametrize(
    ("before", "now", "factor"),
    [
        (PRICES, CENTS, "0.01"),
        (CENTS, PRICES, "100"),
        (sorted(PRICES), sorted(CENTS), "0.01"),
        ([-price for price in PRICES], [-10 * cents for cents in CENTS], "0.001"),
        (range(21, 31), range(2100, 3100, 100), "0.01"),
        ([0] * 30 + PRICES, [0] * 30 + CENTS, "0.01"),
        ([0.3] * 10, [30] * 10, "0.01"),
        (amounts(1, 10, 90), amounts(2, 1000, 9000), "0.01"),
    ],
)
def test_another_unit_comes_with_its_factor(before, now, factor, own):
    [found] = drift(own, price=(before, now))
    assert (found.kind, found.header, found.factor) == ("scale", "price", Decimal(factor))


def test_the_text_gives_both_sizes():
    [found] = drift(price=(PRICES, CENTS))
    assert found.text == "values are about 100 times those of price before (1,525 against 15.25)"


def test_a_jump_that_is_no_power_of_ten_has_no_factor_and_is_allowed_to_another_partner():
    price = amounts(1, 10, 20), amounts(2, 3000, 6000)
    assert [(found.kind, found.factor) for found in drift(price=price)] == [("scale", None)]
    assert drift(False, price=price) == []


def test_whole_numbers_a_hundred_times_larger_are_drift_unless_they_count():
    values = [round(n) for n in amounts(1, 30, 80)], [round(n) for n in amounts(2, 3000, 8000)]
    assert [found.kind for found in drift(weight=values)] == ["scale"]
    assert drift(CumulativeVisits=values) == []


def test_an_emptied_column_is_found_in_the_partners_own_history():
    assert [found.kind for found in drift(price=(PRICES, [None] * 10))] == ["empty"]
    assert drift(False, price=(PRICES, [None] * 10)) == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ((amounts(1, 1, 5), amounts(2, 1, 5)), (amounts(3, 100, 500), amounts(4, 100, 500))),
        ((PRICES, PRICES), (words(red=5, blue=5), words(red=4, blue=6))),
        ((words(red=20, blue=20),) * 2, (words(S=20, L=20),) * 2),
        (
            ([f"{c}@x.org" for c in "abcdefgh"], [f"{c}@y.org" for c in "ijklmnop"]),
            (list("ABCDEFGH"), list("IJKLMNOP")),
        ),
        ((days(1980), days(1981)), (days(2025), days(2025, 2))),
        ((days(2025), days(2025, 2)), (days(2025, minutes=9), days(2025, 2, minutes=9))),
        ((range(1001, 1011), range(1011, 1021)), (PRICES, PRICES)),
    ],
)
def test_a_swap_is_reported_once(one, other):
    assert drift(a=one, b=other) == []
    found = drift(a=(one[0], other[1]), still=(CENTS, CENTS), b=(other[0], one[1]))
    assert [(item.kind, item.header, item.other_header) for item in found] == [("swap", "a", "b")]


def test_a_swap_is_found_among_many_growing_columns():
    columns = {f"c{n}": (range(1000 * n, 1000 * n + 20), range(1000 * n + 20, 1000 * n + 40)) for n in range(198)}
    low, high = amounts(1, 1, 5), amounts(2, 50_100, 50_900)
    assert [(found.header, found.other_header) for found in drift(**columns, a=(low, high), b=(high, low))] == [
        ("a", "b")
    ]


@pytest.mark.parametrize("own", [True, False])
@pytest.mark.parametrize(
    ("before", "now", "pairs"),
    [
        (words(Cash=5, Card=5), words(CASH=4, CARD=6), {"CASH": "Cash", "CARD": "Card"}),
        (words(male=5, female=5), words(M=5, F=5), {"M": "male", "F": "female"}),
        (["CC", "BT"] * 5, ["credit card", "bank transfer"] * 5, {"credit card": "CC", "bank transfer": "BT"}),
        (
            words(Subscriber=80, Customer=20),
            words(member=75, casual=25),
            {"member": "Subscriber", "casual": "Customer"},
        ),
        (words(Subscriber=22, Customer=18), words(member=22, casual=18), {}),
        (words(CSH=20, CRD=20), [1, 2] * 20, {}),
    ],
)
def test_a_new_vocabulary_is_paired_only_where_that_is_evident(before, now, pairs, own):
    [found] = drift(own, who=(before, now))
    assert (found.kind, dict(found.value_map)) == ("vocabulary", pairs)


def test_words_of_one_style_are_a_vocabulary_only_under_a_header_that_says_so():
    values = words(Gold=20, Silver=20), words(Basic=20, Premium=20)
    assert [found.kind for found in drift(tier=values)] == ["vocabulary"]
    assert drift(False, tier=values) == drift(hall=values) == []


def test_names_replaced_by_numbers_are_found_under_any_header():
    assert [found.kind for found in drift(site_name=(words(Oslo=20, Lyon=20), [1, 2] * 20))] == ["vocabulary"]


def test_two_columns_that_take_turns_with_one_pool_of_names_are_not_swapped():
    some, others = list("ABCDEFGHIJ"), list("KLMNOPQRST")
    assert drift(host=(some, others), guest=(others, some)) == []


QUIET = {
    "growing ids": (range(1, 51), range(51, 20_051)),
    "ids that restart": (range(10_000, 20_000), range(1, 200)),
    "unordered ids": (random.Random(1).sample(range(1, 101), 100), random.Random(2).sample(range(1, 10_001), 10_000)),
    "a running total": ([n * 1.25 for n in range(1, 41)], [2000 + n * 21.25 for n in range(40)]),
    "cumulative counts": ([n * n % 47 + 1 for n in range(40)], [(n * n % 47 + 1) * 103 + n for n in range(40)]),
    "a batch number": ([1] * 30, [100] * 30),
    "two rows now": (PRICES, CENTS[:2]),
    "two rows before": (PRICES[:2], CENTS),
    "two empty rows": (PRICES, [None] * 2),
    "a sparse column": (PRICES + [None] * 30, [None] * 40),
    "a first value": ([None] * 40, PRICES),
    "later dates": (days(2020), days(2025)),
    "other places": (words(Oslo=30, Bergen=10), words(Lyon=30, Paris=10)),
    "other names": ([f"Name {n}" for n in range(40)], [f"other {n}" for n in range(40)]),
    "a period": (words(Jan=20, Feb=20, Mar=20), words(Apr=40)),
    "two periods": (words(W1=20, W2=20), words(W10=20, W20=20)),
    "one new category": (words(open=20, shut=20), words(open=5, shut=5, paused=30)),
    "a longer name": (words(North=20, South=20), ["North East"] * 30),
    "yes and no in a text column": (words(Yes=20, No=20, Maybe=5), [True, False] * 20),
    "a unit that was accepted": (blend([sketch(PRICES), sketch(CENTS)]), CENTS),
    "words that were accepted": (words(Cash=10, Card=10, CASH=10, CARD=10), words(CASH=10, CARD=10)),
    "numbers that are not finite": (PRICES, [float("nan"), float("inf")] * 5),
    "a history of two types": (blend([sketch(["n/a"]), sketch(PRICES)]), PRICES),
}


@pytest.mark.parametrize("own", [True, False])
@pytest.mark.parametrize("case", QUIET)
def test_what_is_not_drift(case, own):
    assert drift(own, value=QUIET[case]) == []


@pytest.mark.parametrize("seed", range(20))
def test_ordinary_variation_stays_quiet(seed):
    chance, history, first = random.Random(seed), {}, 1
    for file in range(10):
        rows = range(first, first := first + chance.choice([2, 6, 10, 25, 50, 100, 600]))
        level, shares = chance.uniform(0.5, 2), [chance.uniform(0.1, 1) for _ in range(4)]
        columns = {
            "serial": rows,
            "cycle": [n % 500 + 0.25 for n in rows],
            "amount": [round(level * chance.lognormvariate(3, 1.5), 2) for _ in rows],
            "fee": [round(chance.expovariate(0.2), 2) if chance.random() < 0.3 else 0.0 for _ in rows],
            "quantity": [chance.randint(1, 8) for _ in rows],
            "status": chance.choices(["new", "paid", "sent", "lost"], shares, k=len(rows)),
            "label": [f"B-{file}" for _ in rows],
            "note": [f"note {n}" if chance.random() < 0.2 else None for n in rows],
            "made": [datetime(2025, 1, 1) + timedelta(hours=n) for n in rows],
            "seen": [datetime(2025, 1, 1) + timedelta(hours=n + chance.randint(-9, 9)) for n in rows],
        }
        now = {name: sketch(values) for name, values in columns.items()}
        assert drift(**{name: (history[name], now[name]) for name in history}) == []
        history = {name: blend([history.get(name, Sketch()), now[name]]) for name in now}


@pytest.mark.parametrize("seed", range(5))
def test_widely_spread_amounts_show_a_unit_only_against_the_partners_own(seed):
    chance = random.Random(seed)
    small, large = ([round(level * chance.lognormvariate(4, 1.5), 2) for _ in range(200)] for level in (1, 100))
    assert drift(False, amount=(large, small)) == drift(False, amount=(small, large)) == []
    assert drift(False, amount=(large, amounts(seed, 30, 90))) == []
    assert [found.kind for found in drift(amount=(small, large))] == ["scale"]
    cents = [round(100 * amount) for amount in small]
    assert [found.factor for found in drift(False, amount=(small, cents))] == [Decimal("0.01")]
