"""Overlap against chance, on simulated deliveries of several kinds."""

import random
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest

from event_pipeline.convert.compare.hashed_rows import hashed
from event_pipeline.convert.compare.repeats import Verdict, find_repeats
from event_pipeline.convert.compare.row_sampler import _completed, cell_hashes
from event_pipeline.convert.rows import Rows


def few_products(chance, place):
    product = chance.randrange(12)
    return f"product {product}", 250 + 10 * product, f"shelf {product % 3}"


def skewed_products(chance, place):
    product = int(chance.paretovariate(0.6))
    return f"product {product}", 250 + 10 * product, chance.choice([1, 1, 1, 2, 3])


def rare_coincidences(chance, place):
    return f"shop {chance.randrange(7)}", chance.randrange(5), chance.randrange(1000)


def dated_with_equal_rows(chance, place):
    return date(2025, 1, 1) + timedelta(days=place // 23), *few_products(chance, place)


def dated_payments(chance, place):
    return date(2025, 1, 1) + timedelta(days=place // 23), f"payee {chance.randrange(40)}", chance.randrange(300)


def keyed(chance, place):
    return place, chance.randrange(5), chance.randrange(50)


KINDS = [few_products, skewed_products, rare_coincidences, dated_with_equal_rows, dated_payments, keyed]


def stream(kind, seed, count):
    chance = random.Random(seed)
    return [kind(chance, place) for place in range(count)]


def rows(values):
    columns = {f"c{place}": pa.array(column) for place, column in enumerate(zip(*values, strict=True))}
    return hashed(1, [Rows(columns, pa.array(range(2, len(values) + 2)), [], None)], list(columns))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_the_next_delivery_is_seldom_taken_for_an_overlap(kind, is_sorted):
    alarms = 0
    for seed in range(100):
        size = [20, 200, 600][seed % 3]
        values = stream(kind, seed, 2 * size)
        old, new = (rows(sorted(part) if is_sorted else part) for part in (values[:size], values[size:]))
        alarms += bool(find_repeats(old, new).verdict)

    assert alarms <= 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shared", [10, 100, 190])
@pytest.mark.parametrize("order", [1, -1], ids=["newest last", "newest first"])
def test_a_window_that_rolls_gives_exactly_its_overlap(kind, shared, order):
    for seed in range(10):
        values = stream(kind, seed, 400 - shared)
        old, new = values[:200][::order], values[200 - shared :][::order]

        found = find_repeats(rows(old), rows(new))

        assert found.verdict
        assert shared <= len(found.new) <= shared + (3 if kind is rare_coincidences else 0)


@pytest.mark.parametrize("kind", [rare_coincidences, dated_with_equal_rows, dated_payments, keyed])
def test_an_overlap_is_found_in_any_order(kind):
    for seed in range(10):
        values = stream(kind, seed, 320)

        assert find_repeats(rows(values[:200]), rows(random.Random(seed).sample(values[120:], 200))).verdict


def test_a_few_rows_sent_again_under_their_own_keys_are_found():
    values = stream(keyed, 1, 2000)
    new = values[1000:]
    new[10], new[500] = values[3], values[700]

    found = find_repeats(rows(values[:1000]), rows(new))

    assert (bool(found.verdict), sorted(found.new)) == (True, [10, 500])


def test_columns_of_few_values_do_not_excuse_rows_that_never_repeat_within_a_file():
    values = [(a, b) for a in range(7) for b in range(7)]
    random.Random(1).shuffle(values)

    assert find_repeats(rows(sorted(values[:24])), rows(sorted(values[10:48]))).verdict


@pytest.mark.parametrize("size", [8, 30, 200])
def test_two_tills_of_one_day_are_never_a_certain_overlap(size):
    for seed in range(100):
        values = [(date(2025, 1, 1), *row) for row in stream(few_products, seed, 2 * size)]

        assert find_repeats(rows(values[:size]), rows(values[size:]), is_expected=True).verdict is not Verdict.CERTAIN


def test_a_cell_hashes_the_same_wherever_it_lies():
    texts = ["", "a", None, "seven 7", "eight 88", "nine 9999", "a much longer text, é"]
    alone = [cell_hashes(pa.array([text], pa.string()))[0] for text in texts]

    assert cell_hashes(pa.array(["before", *texts])[1:]).tolist() == alone
    assert len(set(alone[1:])) == len(texts) - 1


def test_cells_hash_as_they_did_when_samples_were_stored_whichever_are_picked():
    texts = pa.array(["skipped", "", None, "a", "eight by", "more than sixteen bytes", "é"]).slice(1)
    assert cell_hashes(texts).tolist() == [
        0,
        0,
        11098334011576486210,
        10493901332921933210,
        10999134175666688191,
        18102533970315908876,
    ]
    for values in (texts, pa.array([9, 1, None, 3, 4, 5, 6]).slice(1), pa.nulls(6, pa.string())):
        for places in ([], [5], [0, 1, 4]):
            rows, high = np.array(places, np.int64), np.zeros(len(places), np.uint64)
            assert _completed(high, [values], rows).tolist() == _completed(high, [values.take(rows)]).tolist()
