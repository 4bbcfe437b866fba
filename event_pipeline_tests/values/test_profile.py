import random

from event_pipeline.schema.sketch import SKETCH_VALUE_LENGTH, SKETCH_VALUES
from event_pipeline.schema.types import LONG, TEXT
from event_pipeline.values.fits import fit
from event_pipeline_tests.values.columns import UNKNOWN, profiled


def test_counts_and_examples():
    profile = profiled(["$1.50", None, " ", "$1.50", " $2"], header="Price")
    assert (profile.header, profile.rows, profile.filled) == ("Price", 5, 3)
    assert profile.examples == ("$1.50", " $2")
    assert (profile.sketch.kind, profile.sketch.values) == ("decimal", ("1.5", "1.5", "2"))


def test_the_last_cell_counts():
    profile = profiled([*map(str, range(5000)), "TBD"])
    assert (profile.type, profile.sketch.kind) == (TEXT, "long")
    assert fit(profile, LONG, UNKNOWN).invalid_examples == ("TBD",)


def test_a_sketch_is_spread_over_the_file_whatever_the_chunks():
    cells = list(map(str, range(20_000)))
    sketch = profiled(cells, chunk=150).sketch
    assert sketch == profiled(cells, chunk=7000).sketch
    assert len(sketch.values) == SKETCH_VALUES
    assert {int(value) // 1000 for value in sketch.values} == set(range(20))
    assert {int(value) % 8 for value in sketch.values} == set(range(8))


def test_a_sketch_is_bounded_and_takes_a_likely_reading():
    assert profiled(["x" * 10_000]).sketch.values == ("x" * SKETCH_VALUE_LENGTH,)
    assert profiled(["03/04/2025", "1/2/55"]).sketch.values == ("2025-04-03", "2055-02-01")


def test_numbers_among_free_text_are_counted_exactly():
    chance = random.Random(1)
    cells = [str(n) if n % 10 == 0 else f"{chance.getrandbits(40):x} note" for n in range(3000)]
    assert fit(profiled(cells), LONG, UNKNOWN).invalid_values == 2700
